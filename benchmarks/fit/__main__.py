"""Fits the ranking model on the question sets, and measures each set with weights that were fitted without it."""

from __future__ import annotations

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from benchmarks.fit.examples import (
    Gathered,
    Labelled,
    gathered_for,
    labelled_batches,
    labelled_messages,
    labelled_sentences,
)
from benchmarks.fit.logit import fit
from benchmarks.fit.weights_file import with_fitted
from benchmarks.processes import BenchmarkError
from benchmarks.recall import confidence, report
from benchmarks.recall.conversation_sets import CONVERSATION_SETS
from benchmarks.recall.document_sets import DOCUMENT_SETS, family
from benchmarks.recall.servers import serve_for
from benchmarks.reporting import print_table, progress
from sheaf import SheafError, v1
from sheaf.ranking.model import MODEL, WEIGHTS_FILE, RankingModel, Weights

_DECIMALS = 1
_JUDGED_QUESTIONS = 120
# For each mode, the stages that its sentences, its messages and its batches fit. The words' weights come first, and
# are then held, so a model changes nothing for those who have none.
_STAGES = {
    v1.RETRIEVAL_WORDS: (("sentence",), ("event", "recall"), ("confidence",)),
    v1.RETRIEVAL_HYBRID: (("sentence_meaning",), ("event_meaning",), ("confidence_meaning",)),
}


@dataclass
class _Training:
    """One mode's, each by family."""

    sentences: dict[str, list[Labelled]] = field(default_factory=lambda: defaultdict(list))
    messages: dict[str, list[Labelled]] = field(default_factory=lambda: defaultdict(list))
    # The questions for confidence. Its examples depend on the sentence weights.
    judged: dict[str, list[Gathered]] = field(default_factory=lambda: defaultdict(list))


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make fit", description=__doc__)
    report.add_arguments(parser)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the weights differ")
    parser.add_argument("--no-recall", action="store_true", help="only fit")
    return parser.parse_args()


def _training(arguments: argparse.Namespace) -> list[_Training]:
    modes = list(_STAGES)[: 1 if arguments.no_models else 2]
    trainings = [_Training() for _ in modes]
    # The weights for documents and those for conversations are apart, so a kind that `--sets` leaves out keeps its own.
    of_documents, of_conversations = (
        sets if sets.keys() & set(arguments.sets) else {} for sets in (DOCUMENT_SETS, CONVERSATION_SETS)
    )
    for name in (name for name in of_documents if DOCUMENT_SETS[name].is_fitted_on):
        source = DOCUMENT_SETS[name]
        progress(f"Computing the features of {name}")
        documents = source.load(arguments.data)
        with serve_for(name, arguments) as served:
            parts = (documents, confidence.halved(documents), *confidence.small_collections(documents))
            gathered = [gathered_for(served, part, source.max_tokens, modes) for part in parts]
        for training, whole, *smaller in zip(trainings, *gathered, strict=True):
            training.sentences[family(name)] += labelled_sentences(whole)
            for part in (whole[:: -(-len(whole) // _JUDGED_QUESTIONS)], *smaller):
                training.judged[family(name)] += part
    for name in of_conversations:
        progress(f"Computing the features of {name}")
        skipped = 0 if CONVERSATION_SETS[name].fits_words else 1
        with serve_for(name, arguments) as served:
            found = labelled_messages(served, CONVERSATION_SETS[name].load(arguments.data), modes[skipped:])
        for training, labelled in zip(trainings[skipped:], found, strict=True):
            training.messages[family(name)] += labelled
    return trainings


def _fitted(trainings: list[_Training], left_out: str = "") -> Weights:
    progress(f"Fitting without {left_out}" if left_out else "Fitting")
    fitted = dict(MODEL.fitted)

    def fit_together(stages: tuple[str, ...], families: Mapping[str, Iterable[Labelled]]) -> None:
        if not families:
            return
        model = RankingModel(fitted, MODEL.fixed)
        groups = [
            [each.example(stages, model) for each in group if stages[0] in each.stages]
            for name, group in families.items()
            if name != left_out
        ]
        values = iter(fit(list(filter(None, groups))).tolist())
        for stage in stages:
            # Adding zero turns -0.0 into 0.0.
            fitted[stage] = {name: round(next(values), _DECIMALS) + 0.0 for name in MODEL.fitted[stage]}

    for training, (of_sentences, of_messages, of_batches) in zip(trainings, _STAGES.values(), strict=False):
        fit_together(of_sentences, training.sentences)
        fit_together(of_messages, training.messages)
        packing = RankingModel(dict(fitted), MODEL.fixed)
        fit_together(
            of_batches, {name: labelled_batches(some, packing) for name, some in training.judged.items()}
        )
    return fitted


def _print_weights(fitted: Weights, held_out: dict[str, Weights]) -> None:
    columns = [MODEL.fitted, fitted, *held_out.values()]
    rows = [
        [f"{stage}.{name}", *(str(column[stage][name]) for column in columns)]
        for stage, weights in fitted.items()
        for name in weights
    ]
    print_table(["Weight", "Committed", "Fitted", *(f"Without {name}" for name in held_out)], rows)


def _as_text(fitted: Weights) -> str:
    return with_fitted(WEIGHTS_FILE.read_text("utf-8"), fitted)


def main() -> None:
    arguments = _arguments()
    try:
        trainings = _training(arguments)
        fitted = _fitted(trainings)
        left_out = () if arguments.no_recall else dict.fromkeys(map(family, arguments.sets))
        held_out = {name: _fitted(trainings, name) for name in left_out}
        _print_weights(fitted, held_out)
        if not arguments.check:
            WEIGHTS_FILE.write_text(_as_text(fitted), "utf-8")
        elif fitted != MODEL.fitted:
            raise BenchmarkError(f"the fit does not give the weights in {WEIGHTS_FILE.name}")
        if not arguments.no_recall:
            report.print_all(
                lambda name: serve_for(name, arguments, weights=_as_text(held_out[family(name)])),
                arguments,
                peers=False,
            )
    except (BenchmarkError, SheafError, OSError, ValueError) as error:
        sys.exit(f"fit: {error}")


if __name__ == "__main__":
    main()
