"""Whether the line that matters survives when a tool's result is cut to a twentieth."""

from __future__ import annotations

import bisect
from pathlib import Path
from statistics import fmean

from benchmarks.processes import Served
from benchmarks.recall.prompting import SESSION_ID, Session, new_collection
from benchmarks.recall.tool_outputs import SOURCES, Case, cases_of
from benchmarks.reporting import against, print_table, progress
from sheaf import v1
from sheaf_assembler.budget.tokenizers import DEFAULT_TOKENIZER, counter

_SHARE, _TARGET = 20, 0.95


def _without_middle(text: str, max_tokens: int) -> str:
    def ends(chars: int) -> str:
        return f"{text[:chars]}\n…\n{text[len(text) - chars :]}"

    count = counter(DEFAULT_TOKENIZER)
    return ends(bisect.bisect(range(1, len(text) // 2), max_tokens, key=lambda chars: count(ends(chars))))


def sheafs_cut(served: Served, case: Case, max_tokens: int) -> str:
    """The whole view has to fit, with the question and the call."""
    events = [
        v1.Event(role="user", content=case.question),
        v1.Event(role="assistant", tool_calls=[v1.ToolCall(id="call", name="run", arguments="{}")]),
        v1.Event(role="tool", tool_call_id="call", content=case.output),
    ]
    with new_collection(served) as name:
        request = v1.AppendEventsRequest(collection=name, session_id=SESSION_ID, events=events)
        served.assembler.call(request, v1.AppendEventsResponse)
        return Session(served, name).prompt(max_tokens).partition("tool (call): ")[2]


def print_cutting(served: Served, data: Path) -> None:
    # By source: each case's tokens, and whether its line survives either cut.
    found: dict[str, list[tuple[int, bool, bool]]] = {}
    for name in SOURCES:
        progress(f"Measuring cuts of {name}")
        found[name] = []
        for case in cases_of(name, data):
            tokens = counter(DEFAULT_TOKENIZER)(case.output)
            middle, own = (
                _without_middle(case.output, tokens // _SHARE),
                sheafs_cut(served, case, tokens // _SHARE),
            )
            found[name].append((tokens, case.line in middle, case.line in own))
    found["All"] = [case for cases in found.values() for case in cases]
    rows = []
    for name, cases in found.items():
        tokens, middle, own = map(fmean, zip(*cases, strict=True))
        rows.append(
            [
                name,
                str(len(cases)),
                f"{tokens:,.0f}",
                f"{middle:.3f}",
                against(own, _TARGET if name == "All" else None),
            ]
        )
    print("How often the line that matters survives a cut to a twentieth\n")
    print_table(["Output", "Cases", "Tokens", "Cutting the middle", "Sheaf"], rows)
