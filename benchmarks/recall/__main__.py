"""Measures evidence recall through the real services, beside LlamaIndex."""

from __future__ import annotations

import argparse
import shlex
import sys
import tempfile
from pathlib import Path
from statistics import fmean

from benchmarks.processes import BenchmarkError, Served, serve
from benchmarks.recall import confidence, conversations
from benchmarks.recall.collecting import MAX_TOKENS, collection_of
from benchmarks.recall.conversation_sets import CONVERSATION_SETS
from benchmarks.recall.document_sets import DOCUMENT_SETS, DocumentSet
from benchmarks.recall.measure import recall
from benchmarks.reporting import ABSENT, print_table, progress, some_of
from sheaf import SheafError


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make eval", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the question sets")
    sets = [*DOCUMENT_SETS, *CONVERSATION_SETS]
    parser.add_argument("--sets", type=some_of(sets), default=sets, help=",".join(sets))
    parser.add_argument("--no-peers", action="store_true", help="measure Sheaf alone")
    parser.add_argument("--no-confidence", action="store_true", help="leave out the tables of confidence")
    parser.add_argument("--no-compression", action="store_true", help="leave out the table of compression")
    parser.add_argument(
        "--serve", type=shlex.split, default=[], metavar="OPTIONS", help="as in --serve='--redis-url URL'"
    )
    return parser.parse_args()


def _peer_cells(data: DocumentSet) -> list[str]:
    from benchmarks.recall.peers import stock_recall, tuned_recall

    return [f"{peer(data, MAX_TOKENS):.3f}" for peer in (stock_recall, tuned_recall)]


def _evaluate_documents(served: Served, names: list[str], arguments: argparse.Namespace) -> None:
    rows, recalls, confidences = [], {}, {}
    for name in names:
        progress(f"Measuring {name}")
        source = DOCUMENT_SETS[name]
        data = source.load(arguments.data)
        with collection_of(served, data.documents) as collection:
            recalls[name] = [
                recall(question, collection.prompt(question.text)) for question in data.questions
            ]
            if not arguments.no_confidence:
                foreign = confidence.foreign_questions(name, arguments.data)
                confidences[name] = confidence.measure_confidence(collection, data, foreign)
        peers = [ABSENT, ABSENT] if arguments.no_peers else _peer_cells(data)
        mean = fmean(recalls[name])
        met = "yes" if mean >= source.target else "no"
        rows.append([name, str(len(data.questions)), *peers, f"{mean:.3f}", str(source.target), met])
    print(f"Evidence recall in {MAX_TOKENS} tokens\n")
    print_table(
        ["Set", "Questions", "LlamaIndex, stock", "LlamaIndex, tuned", "Sheaf", "Target", "Met"], rows
    )
    if confidences:
        confidence.print_bands(confidences, recalls)
        confidence.print_coverage(confidences)


def _evaluate_conversations(served: Served, names: list[str], arguments: argparse.Namespace) -> None:
    sets = {name: CONVERSATION_SETS[name].load(arguments.data) for name in names}
    conversations.print_recall(served, sets, peers=not arguments.no_peers)
    if not arguments.no_compression:
        conversations.print_compression(served, sets)


def main() -> None:
    arguments = _arguments()
    try:
        with (
            tempfile.TemporaryDirectory(prefix="sheaf-eval-") as data_dir,
            serve(Path(data_dir), *arguments.serve) as served,
        ):
            if names := [name for name in arguments.sets if name in DOCUMENT_SETS]:
                _evaluate_documents(served, names, arguments)
            if names := [name for name in arguments.sets if name in CONVERSATION_SETS]:
                _evaluate_conversations(served, names, arguments)
    except (BenchmarkError, SheafError, OSError) as error:
        sys.exit(f"eval: {error}")


if __name__ == "__main__":
    main()
