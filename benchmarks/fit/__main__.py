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
    CONVERSATION_STAGES,
    DOCUMENT_STAGES,
    conversation_examples,
    document_examples,
)
from benchmarks.fit.logit import Example, fit
from benchmarks.fit.weights_file import with_fitted
from benchmarks.processes import BenchmarkError, Served, serve
from benchmarks.recall import report
from benchmarks.recall.conversation_sets import CONVERSATION_SETS
from benchmarks.recall.document_sets import DOCUMENT_SETS
from benchmarks.reporting import print_table, progress
from sheaf import SheafError
from sheaf.cache.local import LocalCache
from sheaf.ranking.model import MODEL, WEIGHTS_FILE, Weights
from sheaf_indexer.bootstrap import open_engine

# By the stages that they fit, and then by family.
Examples = dict[tuple[str, ...], dict[str, list[Example]]]

_DECIMALS = 1


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make fit", description=__doc__)
    report.add_arguments(parser)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the weights differ")
    parser.add_argument("--no-recall", action="store_true", help="only fit")
    return parser.parse_args()


def _family(name: str) -> str:
    """The translations of one set have the same questions, so they are left out together."""
    return name.partition("-")[0]


def _examples(data: Path) -> Examples:
    examples: Examples = {DOCUMENT_STAGES: defaultdict(list), CONVERSATION_STAGES: defaultdict(list)}
    with (
        tempfile.TemporaryDirectory(prefix="sheaf-fit-") as data_dir,
        serve(Path(data_dir)) as served,
        closing(open_engine(Path(data_dir), LocalCache())) as engine,
    ):
        for name, documents in DOCUMENT_SETS.items():
            progress(f"Computing the features of {name}")
            examples[DOCUMENT_STAGES][_family(name)] += document_examples(served, documents.load(data))
        for name, conversations in CONVERSATION_SETS.items():
            progress(f"Computing the features of {name}")
            found = conversation_examples(served, engine, conversations.load(data))
            examples[CONVERSATION_STAGES][_family(name)] += found
    return examples


def _fitted(examples: Examples, left_out: str = "") -> Weights:
    fitted = {}
    for stages, families in examples.items():
        values = iter(fit([group for family, group in families.items() if family != left_out]).tolist())
        for stage in stages:
            # Adding zero turns -0.0 into 0.0.
            fitted[stage] = {name: round(next(values), _DECIMALS) + 0.0 for name in MODEL.fitted[stage]}
    return fitted


def _print_weights(fitted: Weights, held_out: dict[str, Weights]) -> None:
    columns = [MODEL.fitted, fitted, *held_out.values()]
    rows = [
        [f"{stage}.{name}", *(str(column[stage][name]) for column in columns)]
        for stage, weights in fitted.items()
        for name in weights
    ]
    print_table(["Weight", "Committed", "Fitted", *(f"Without {family}" for family in held_out)], rows)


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
        examples = _examples(arguments.data)
        fitted = _fitted(examples)
        held_out = {
            family: _fitted(examples, family) for families in examples.values() for family in families
        }
        _print_weights(fitted, held_out)
        if not arguments.check:
            WEIGHTS_FILE.write_text(with_fitted(WEIGHTS_FILE.read_text("utf-8"), fitted), "utf-8")
        elif fitted != MODEL.fitted:
            raise BenchmarkError(f"the fit does not give the weights in {WEIGHTS_FILE.name}")
        if not arguments.no_recall:
            report.print_all(lambda name: _serve_with(held_out[_family(name)]), arguments, peers=False)
    except (BenchmarkError, SheafError, OSError, ValueError) as error:
        sys.exit(f"fit: {error}")


if __name__ == "__main__":
    main()
