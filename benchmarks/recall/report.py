"""Measures the chosen sets, and prints the tables."""

from __future__ import annotations

import argparse
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from statistics import fmean

from benchmarks.processes import Served
from benchmarks.recall import confidence, conversations
from benchmarks.recall.collecting import Answer, collection_of
from benchmarks.recall.conversation_sets import CONVERSATION_SETS
from benchmarks.recall.document_sets import DOCUMENT_SETS, DocumentSet, DocumentSource
from benchmarks.reporting import ABSENT, against, no_less_than, print_table, progress, some_of
from sheaf import v1

# From a set's name, the server that measures it.
ServerFor = Callable[[str], AbstractContextManager[Served]]

_WORDS, _HYBRID, _RERANKED = "Sheaf, words", "Sheaf, hybrid", "Sheaf, reranked"
_MODES = {_WORDS: v1.RETRIEVAL_WORDS, _HYBRID: v1.RETRIEVAL_HYBRID, _RERANKED: v1.RETRIEVAL_RERANKED}
_STOCK, _TUNED, _PEER_HYBRID = "LlamaIndex, stock", "LlamaIndex, tuned", "LlamaIndex, hybrid"
_COLUMNS = (_STOCK, _TUNED, _WORDS, _PEER_HYBRID, _HYBRID, _RERANKED)
_WORDS_TARGETS = {
    "helpdesk": 0.54,
    "helpdesk: typo": 0.85,
    "helpdesk: steps": 0.85,
    "helpdesk: table": 0.95,
    "helpdesk: followup": 0.7,
    "mtrag": 0.76,
    "hotpotqa": 0.85,
    "code": 0.5,
    # These may not fall more than 0.01 under what release 0.1 finds.
    "clapnq": 0.932,
    "chunking": 0.828,
    "korquad": 0.967,
    "xquad-zh": 0.974,
    "xquad-de": 0.958,
    "xquad-th": 0.905,
}
_TARGETS = {
    _WORDS: _WORDS_TARGETS,
    _HYBRID: {"helpdesk": 0.62, "clapnq": 0.975},
    _RERANKED: {"helpdesk": 0.65},
}


def add_arguments(parser: argparse.ArgumentParser, *more_sets: str) -> None:
    parser.add_argument("data", type=Path, help="the folder that holds the question sets")
    sets = [*DOCUMENT_SETS, *CONVERSATION_SETS, *more_sets]
    parser.add_argument(
        "--sets", type=some_of(sets), default=sets, help=f"measure only these: {','.join(sets)}"
    )
    parser.add_argument("--no-models", action="store_true", help="measure words alone")
    parser.add_argument(
        "--rerank",
        type=some_of(list(DOCUMENT_SETS)),
        default=["helpdesk-en", "helpdesk-ko"],
        help="also rerank these sets, at about half a second a question (default: helpdesk's)",
    )
    parser.add_argument("--no-confidence", action="store_true", help="leave out the tables of confidence")
    parser.add_argument("--no-compression", action="store_true", help="leave out the table of compression")


def print_all(server_for: ServerFor, arguments: argparse.Namespace, *, peers: bool) -> None:
    if names := [name for name in arguments.sets if name in DOCUMENT_SETS]:
        _print_documents(server_for, names, arguments, peers=peers)
    recalls: list[list[str]] = []
    compressions: list[list[str]] = []
    for name in (name for name in arguments.sets if name in CONVERSATION_SETS):
        progress(f"Measuring {name}")
        loaded = CONVERSATION_SETS[name].load(arguments.data)
        with server_for(name) as served:
            recalls += conversations.recall_rows(
                served, name, loaded, peers=peers, models=not arguments.no_models
            )
            if not arguments.no_compression:
                compressions += conversations.compression_rows(served, name, loaded)
    if recalls:
        conversations.print_recall(recalls)
    if compressions:
        conversations.print_compression(compressions)


def _peer_recalls(data: DocumentSet, source: DocumentSource, *, models: bool) -> dict[str, list[float]]:
    from benchmarks.recall.peers import hybrid_recalls, stock_recalls, tuned_recalls

    found = {_STOCK: stock_recalls(data, source.max_tokens), _TUNED: tuned_recalls(data, source.max_tokens)}
    return found | ({_PEER_HYBRID: hybrid_recalls(data, source.max_tokens, source.model)} if models else {})


def _print_documents(
    server_for: ServerFor, names: list[str], arguments: argparse.Namespace, *, peers: bool
) -> None:
    # By column, and then by row.
    whole, half = ({mode: defaultdict[str, list[Answer]](list) for mode in _MODES} for _ in range(2))
    # By row, and then by column.
    recalls: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for name in names:
        progress(f"Measuring {name}")
        source = DOCUMENT_SETS[name]
        data, row = source.load(arguments.data), source.part_of or name
        modes = list(_MODES)[: 1 if arguments.no_models else 2 + (name in arguments.rerank)]
        with server_for(name) as served:
            answers = _answers(served, data, source.max_tokens, modes)
            halved = (
                {}
                if arguments.no_confidence
                else _answers(served, confidence.halved(data), source.max_tokens, modes)
            )
        for mode, some in halved.items():
            whole[mode][row] += answers[mode]
            half[mode][row] += some
        columns = {mode: [answer.recall for answer in some] for mode, some in answers.items()}
        columns |= _peer_recalls(data, source, models=not arguments.no_models) if peers else {}
        for number, question in enumerate(data.questions):
            kind = question.kind and f"{row}: {question.kind}"
            for each in filter(None, dict.fromkeys([row, name, kind]) if question.evidence else ()):
                for column, values in columns.items():
                    recalls[each][column].append(values[number])
    print("Evidence recall in 500 tokens, in 1,000 for code, and in 2,000 for mtrag\n")
    print_table(["Set", "Questions", *_COLUMNS], [_recall_row(name, each) for name, each in recalls.items()])
    for mode in _MODES:
        if half[mode]:
            confidence.print_confidence(mode.removeprefix("Sheaf, "), whole[mode], half[mode])


def _answers(served: Served, data: DocumentSet, max_tokens: int, modes: list[str]) -> dict[str, list[Answer]]:
    with collection_of(served, data.documents) as collection:
        return {
            mode: [collection.answer(q, max_tokens, _MODES[mode]) for q in data.questions] for mode in modes
        }


def _recall_row(name: str, recalls: dict[str, list[float]]) -> list[str]:
    count = len(recalls[_WORDS])
    means = {column: fmean(values) for column, values in recalls.items() if len(values) == count}

    def cell(column: str) -> str:
        no_less = no_less_than(means[_WORDS]) if column == _HYBRID and name in DOCUMENT_SETS else None
        return (
            against(means[column], _TARGETS.get(column, {}).get(name, no_less)) if column in means else ABSENT
        )

    return [name, str(count), *map(cell, _COLUMNS)]
