"""Fits the ranking model on the question sets, and measures each set with weights that were fitted without it."""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks.fit.examples import (
    CONFIDENCE_STAGES,
    CONVERSATION_STAGES,
    SENTENCE_STAGES,
    Gathered,
    confidence_examples,
    conversation_examples,
    gathered_for,
    sentence_examples,
)
from benchmarks.fit.logit import Example, fit
from benchmarks.fit.weights_file import with_fitted
from benchmarks.processes import BenchmarkError, Served, serve
from benchmarks.recall import confidence, report
from benchmarks.recall.conversation_sets import CONVERSATION_SETS
from benchmarks.recall.document_sets import DOCUMENT_SETS, family
from benchmarks.reporting import print_table, progress
from sheaf import SheafError
from sheaf.cache.local import LocalCache
from sheaf.ranking.model import MODEL, WEIGHTS_FILE, Weights
from sheaf_indexer.bootstrap import open_engine

# By the stages that they fit, and then by family.
Examples = dict[tuple[str, ...], dict[str, list[Example]]]

_DECIMALS = 1
_JUDGED_QUESTIONS = 120


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make fit", description=__doc__)
    report.add_arguments(parser)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the weights differ")
    parser.add_argument("--no-recall", action="store_true", help="only fit")
    return parser.parse_args()


def _examples(data: Path) -> tuple[Examples, dict[str, list[Gathered]]]:
    """Also, by family, the questions for confidence. Its examples depend on the sentence weights."""
    examples: Examples = {SENTENCE_STAGES: defaultdict(list), CONVERSATION_STAGES: defaultdict(list)}
    judged: dict[str, list[Gathered]] = defaultdict(list)
    with (
        tempfile.TemporaryDirectory(prefix="sheaf-fit-") as data_dir,
        serve(Path(data_dir)) as served,
        closing(open_engine(Path(data_dir), LocalCache())) as engine,
    ):
        for name, source in DOCUMENT_SETS.items():
            progress(f"Computing the features of {name}")
            documents = source.load(data)
            whole = list(gathered_for(served, documents, source.max_tokens))
            examples[SENTENCE_STAGES][family(name)] += sentence_examples(whole)
            judged[family(name)] += whole[:: -(-len(whole) // _JUDGED_QUESTIONS)]
            for part in (confidence.halved(documents), *confidence.small_collections(documents)):
                judged[family(name)] += gathered_for(served, part, source.max_tokens)
        for name, conversations in CONVERSATION_SETS.items():
            progress(f"Computing the features of {name}")
            examples[CONVERSATION_STAGES][family(name)] += conversation_examples(
                served, engine, conversations.load(data)
            )
    return examples, judged


def _fitted(examples: Examples, judged: dict[str, list[Gathered]], left_out: str = "") -> Weights:
    progress(f"Fitting without {left_out}" if left_out else "Fitting")
    fitted: dict[str, dict[str, float]] = {}

    def fit_together(stages: tuple[str, ...], groups: list[list[Example]]) -> None:
        values = iter(fit(groups).tolist())
        for stage in stages:
            # Adding zero turns -0.0 into 0.0.
            fitted[stage] = {name: round(next(values), _DECIMALS) + 0.0 for name in MODEL.fitted[stage]}

    for stages, families in examples.items():
        fit_together(stages, [group for name, group in families.items() if name != left_out])
    groups = [list(confidence_examples(group, fitted)) for name, group in judged.items() if name != left_out]
    fit_together(CONFIDENCE_STAGES, groups)
    return fitted


def _print_weights(fitted: Weights, held_out: dict[str, Weights]) -> None:
    columns = [MODEL.fitted, fitted, *held_out.values()]
    rows = [
        [f"{stage}.{name}", *(str(column[stage][name]) for column in columns)]
        for stage, weights in fitted.items()
        for name in weights
    ]
    print_table(["Weight", "Committed", "Fitted", *(f"Without {name}" for name in held_out)], rows)


@contextmanager
def _serve_with(fitted: Weights) -> Iterator[Served]:
    with tempfile.TemporaryDirectory(prefix="sheaf-fit-") as folder:
        file = Path(folder, "weights.toml")
        file.write_text(with_fitted(WEIGHTS_FILE.read_text("utf-8"), fitted), "utf-8")
        program = (sys.executable, "-m", "benchmarks.fit.with_weights", file)
        with serve(Path(folder, "data"), program=program) as served:
            yield served


def main() -> None:
    arguments = _arguments()
    try:
        examples, judged = _examples(arguments.data)
        fitted = _fitted(examples, judged)
        left_out = () if arguments.no_recall else dict.fromkeys(map(family, arguments.sets))
        held_out = {name: _fitted(examples, judged, name) for name in left_out}
        _print_weights(fitted, held_out)
        if not arguments.check:
            WEIGHTS_FILE.write_text(with_fitted(WEIGHTS_FILE.read_text("utf-8"), fitted), "utf-8")
        elif fitted != MODEL.fitted:
            raise BenchmarkError(f"the fit does not give the weights in {WEIGHTS_FILE.name}")
        if not arguments.no_recall:
            report.print_all(lambda name: _serve_with(held_out[family(name)]), arguments, peers=False)
    except (BenchmarkError, SheafError, OSError, ValueError) as error:
        sys.exit(f"fit: {error}")


if __name__ == "__main__":
    main()
