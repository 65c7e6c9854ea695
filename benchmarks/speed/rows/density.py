"""How much of a full batch is source text."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import fmean

from benchmarks.processes import (
    BenchmarkError,
)
from benchmarks.speed.results import Result, Target
from benchmarks.speed.timing import (
    timed_batches,
)
from benchmarks.speed.workbench import Workbench
from sheaf import v1
from sheaf.contract.json_form import json_form
from sheaf.text.encoding import decode
from sheaf.text.strings import char_count


def _structured_sizes(reply: v1.CollectContextResponse) -> tuple[int, int]:
    text = sum(char_count(passage.text) for document in reply.documents for passage in document.passages)
    return text, char_count(json_form(reply))


def _prompt_sizes(prompt: str, texts: dict[str, str]) -> tuple[int, int]:
    """A line is source text if a cited document holds it, whatever labels look like. Blank lines are not."""
    cited = [text for path, text in texts.items() if path in prompt]
    lines = [line for line in prompt.split("\n") if line.strip() and any(line in text for text in cited)]
    return char_count("\n".join(lines)), char_count(prompt)


def density(bench: Workbench) -> Iterator[Result]:
    texts = {path: decode(content).text for path, content in bench.corpus.files.items()}
    with bench.serving() as served:

        def full_batches(format: v1.Format.ValueType) -> list[v1.CollectContextResponse]:
            """Those that had to leave matches for the next."""
            requests = (
                v1.CollectContextRequest(topic=query, format=format) for query in bench.corpus.queries
            )
            return [
                reply for reply in timed_batches(served.assembler, requests).replies if reply.batch.has_more
            ]

        structured = [_structured_sizes(reply) for reply in full_batches(v1.FORMAT_STRUCTURED)]
        prompts = [_prompt_sizes(reply.prompt, texts) for reply in full_batches(v1.FORMAT_PROMPT)]
    for name, sizes, share in (("structured batch", structured, 0.4), ("prompt", prompts, 0.75)):
        if not sizes:
            raise BenchmarkError(f"no query fills a {name}")
        text, whole = map(fmean, zip(*sizes, strict=True))
        yield Result(
            f"Passage text in a full {name}, mean",
            text,
            "all of it",
            whole,
            "chars",
            Target("at least", share),
        )
