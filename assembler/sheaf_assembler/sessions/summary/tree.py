"""A session's summary tree, which covers a log of any length in a bounded size and grows one turn at a time.

Each finished turn becomes a node. Five turn nodes merge into a group, and old groups merge into one node for the
session. A node holds points, which are quoted sentences with their importance, so a merge keeps the best points
that fit and never summarises a summary's text.

The invariant is that the nodes cover the events from the first without gap or overlap, and that there are at most
five turns, two groups and one session node, each within its share of `max_summary_tokens`. Adding an event never
rereads an earlier one, and the result does not depend on how the events were batched.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from hashlib import blake2b
from itertools import groupby

from cachetools import LRUCache

from sheaf import v1
from sheaf.internal.v1 import Point, SummaryNode, SummaryTree
from sheaf_assembler.sessions.render.quotes import day_of
from sheaf_assembler.sessions.summary.extractive import summarise

TURN_EVENTS = 24
_GROUP_TURNS = 5
_GROUPS_KEPT = 2
_SHARES = {v1.SUMMARY_LEVEL_TURN: 0.3, v1.SUMMARY_LEVEL_GROUP: 0.5, v1.SUMMARY_LEVEL_SESSION: 1.0}
_TOPICS_KEPT, _TOPICS_SHOWN = 40, 8
# Among equally frequent words, one of this length is likeliest a plain noun, in English or in Korean.
_TYPICAL_TOPIC_BYTES = 7
_REPEAT_SHARE = 0.8
# Each view summarises its newest events, and a stable view's summary most of those of the one before.
_HELD_NODES = 4096

_lock = threading.Lock()
_nodes: LRUCache[bytes, SummaryNode] = LRUCache(_HELD_NODES)


def extended(
    summary_tree: SummaryTree,
    events: Sequence[v1.Event],
    settings: v1.SessionSettings,
    *,
    closing: bool,
    between_turns: Callable[[], None] = lambda: None,
) -> SummaryTree:
    """`events` follow what the tree covers. Their last turn may go on, so it waits unless `closing`."""
    nodes = list(summary_tree.parts)
    turns: list[list[v1.Event]] = []
    for event in events:
        spoken = turns and any(earlier.role in ("user", "assistant", "tool") for earlier in turns[-1])
        if not turns or (event.role == "user" and spoken) or len(turns[-1]) >= TURN_EVENTS:
            turns.append([])
        turns[-1].append(event)
    for turn in turns if closing else turns[:-1]:
        between_turns()
        nodes.append(
            _merged(
                v1.SUMMARY_LEVEL_TURN, [node_of(event, settings.summary_method) for event in turn], settings
            )
        )
        if sum(node.level == v1.SUMMARY_LEVEL_TURN for node in nodes) > _GROUP_TURNS:
            nodes[-_GROUP_TURNS - 1 : -1] = [
                _merged(v1.SUMMARY_LEVEL_GROUP, nodes[-_GROUP_TURNS - 1 : -1], settings)
            ]
        if sum(node.level == v1.SUMMARY_LEVEL_GROUP for node in nodes) > _GROUPS_KEPT:
            nodes[: -_GROUPS_KEPT - 1] = [
                _merged(v1.SUMMARY_LEVEL_SESSION, nodes[: -_GROUPS_KEPT - 1], settings)
            ]
    return SummaryTree(parts=nodes)


def node_of(event: v1.Event, method: int) -> SummaryNode:
    """The node is shared, so it must not be changed."""
    parts = (
        event.sequence,
        event.role,
        event.name,
        day_of(event),
        method,
        [c.name for c in event.tool_calls],
    )
    key = blake2b(f"{parts}{event.content}".encode(), digest_size=16).digest()
    with _lock:
        node = _nodes.get(key)
    if node is None:
        points, topics = summarise(event, method)
        # Counting a word once a message keeps one long log from naming the topics.
        once = dict.fromkeys((word for word, _ in topics.most_common(_TOPICS_KEPT)), 1)
        node = SummaryNode(
            first_sequence=event.sequence, last_sequence=event.sequence, points=points, topics=once
        )
        with _lock:
            _nodes[key] = node
    return node


def _merged(
    level: v1.SummaryLevel.ValueType, nodes: Sequence[SummaryNode], settings: v1.SessionSettings
) -> SummaryNode:
    remaining = max(_SHARES[level] * settings.max_summary_tokens, min(settings.max_summary_tokens, 120))
    return SummaryNode(
        level=level,
        first_sequence=nodes[0].first_sequence,
        last_sequence=nodes[-1].last_sequence,
        points=best_points(
            [point for node in nodes for point in node.points], remaining, lambda point: point.tokens
        ),
        topics=dict(_commonest(nodes, _TOPICS_KEPT)),
    )


def best_points(points: Sequence[Point], remaining: float, cost_of: Callable[[Point], float]) -> list[Point]:
    """The most important that fit, in their order, leaving out those that say nothing new."""
    kept: list[int] = []
    said: list[set[str]] = []
    for number in sorted(range(len(points)), key=lambda n: (-points[n].importance, -n)):
        point = points[number]
        if point.tokens <= 2 * remaining and (cost := cost_of(point)) <= remaining:
            words = set(point.text.casefold().split())
            if not any(len(words & other) >= _REPEAT_SHARE * len(words) for other in said):
                kept.append(number)
                said.append(words)
                remaining -= cost
    return [points[number] for number in sorted(kept)]


def text_of(points: Sequence[Point], *, dated: bool = False) -> str:
    """With `dated`, each day's lines stand under its date, without which "last Friday" means nothing."""
    lines, day = [], ""
    for (_, who, said_on), same in groupby(
        points, key=lambda point: (point.sequence, point.speaker, point.day)
    ):
        if dated and said_on != day:
            lines.append(f"[{(day := said_on)}]")
        lines.append(f"{who}: {' '.join(point.text for point in same)}")
    return "\n".join(lines)


def key_topics(nodes: Sequence[SummaryNode]) -> list[str]:
    speakers = {point.speaker.casefold() for node in nodes for point in node.points}
    return [word for word, _ in _commonest(nodes, _TOPICS_KEPT) if word not in speakers][:_TOPICS_SHOWN]


def summaries(summary_tree: SummaryTree) -> list[v1.Summary]:
    return [
        v1.Summary(
            level=node.level,
            first_sequence=node.first_sequence,
            last_sequence=node.last_sequence,
            text=text_of(node.points),
            key_topics=key_topics([node]),
        )
        for node in summary_tree.parts
    ]


def _commonest(nodes: Sequence[SummaryNode], limit: int) -> list[tuple[str, int]]:
    counts: dict[str, int] = {}
    for node in nodes:
        topics = node.topics
        for word in topics:
            counts[word] = counts.get(word, 0) + topics[word]
    ranked = sorted(
        [(-n, abs(len(word.encode()) - _TYPICAL_TOPIC_BYTES), word) for word, n in counts.items()]
    )
    return [(word, -negated) for negated, _, word in ranked[:limit]]
