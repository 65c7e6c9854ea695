"""Measures the chosen sets, and prints the tables."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from statistics import fmean

from benchmarks.processes import Served
from benchmarks.recall import confidence, conversations
from benchmarks.recall.collecting import MAX_TOKENS, collection_of
from benchmarks.recall.conversation_sets import CONVERSATION_SETS
from benchmarks.recall.document_sets import DOCUMENT_SETS, DocumentSet
from benchmarks.recall.measure import recall
from benchmarks.reporting import ABSENT, print_table, progress, some_of

# From a set's name, the server that measures it.
ServerFor = Callable[[str], AbstractContextManager[Served]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="the folder that holds the question sets")
    sets = [*DOCUMENT_SETS, *CONVERSATION_SETS]
    parser.add_argument(
        "--sets", type=some_of(sets), default=sets, help=f"measure only these: {','.join(sets)}"
    )
    parser.add_argument("--no-confidence", action="store_true", help="leave out the tables of confidence")
    parser.add_argument("--no-compression", action="store_true", help="leave out the table of compression")


def print_all(server_for: ServerFor, arguments: argparse.Namespace, *, peers: bool) -> None:
    if names := [name for name in arguments.sets if name in DOCUMENT_SETS]:
        _print_documents(server_for, names, arguments, peers=peers)
    recalls, compressions = [], []
    for name in (name for name in arguments.sets if name in CONVERSATION_SETS):
        progress(f"Measuring {name}")
        loaded = CONVERSATION_SETS[name].load(arguments.data)
        with server_for(name) as served:
            recalls.append(conversations.recall_row(served, name, loaded, peers=peers))
            if not arguments.no_compression:
                compressions += conversations.compression_rows(served, name, loaded)
    if recalls:
        conversations.print_recall(recalls)
    if compressions:
        conversations.print_compression(compressions)


def _peer_cells(data: DocumentSet) -> list[str]:
    from benchmarks.recall.peers import stock_recall, tuned_recall

    return [f"{peer(data, MAX_TOKENS):.3f}" for peer in (stock_recall, tuned_recall)]


def _print_documents(
    server_for: ServerFor, names: list[str], arguments: argparse.Namespace, *, peers: bool
) -> None:
    rows, recalls, confidences = [], {}, {}
    for name in names:
        progress(f"Measuring {name}")
        source = DOCUMENT_SETS[name]
        data = source.load(arguments.data)
        with server_for(name) as served, collection_of(served, data.documents) as collection:
            recalls[name] = [
                recall(question, collection.prompt(question.text)) for question in data.questions
            ]
            if not arguments.no_confidence:
                foreign = confidence.foreign_questions(name, arguments.data)
                confidences[name] = confidence.measure_confidence(collection, data, foreign)
        beside = _peer_cells(data) if peers else [ABSENT, ABSENT]
        mean = fmean(recalls[name])
        met = "yes" if mean >= source.target else "no"
        rows.append([name, str(len(data.questions)), *beside, f"{mean:.3f}", str(source.target), met])
    print(f"Evidence recall in {MAX_TOKENS} tokens\n")
    print_table(
        ["Set", "Questions", "LlamaIndex, stock", "LlamaIndex, tuned", "Sheaf", "Target", "Met"], rows
    )
    if confidences:
        confidence.print_bands(confidences, recalls)
        confidence.print_coverage(confidences)
