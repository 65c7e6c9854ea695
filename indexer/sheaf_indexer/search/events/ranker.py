"""The event stage of ranking: how likely each event of a timeline is to be evidence for a question.

An answer often follows the message that has the question's words, and a discussion keeps to its subject for many
turns. So an event's features are its own BM25 score and those of the events around it in its session, each divided by
the best score. With a model, the same goes for their nearness in meaning. Only events within reach of a match get
features, and a few that count without one, so the work grows with the matches and not with the timeline.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sheaf.ranking.model import MODEL, Features, Floats
from sheaf.text.statements import Cue
from sheaf_indexer.model.timeline import Rows, Timeline
from sheaf_indexer.search.events.question import Question

_REACH = 24
_WINDOW = MODEL["event_window"]


@dataclass(frozen=True, slots=True)
class Signals:
    """What is known of a timeline's events for one question, by their rows."""

    # BM25's.
    scores: dict[int, float]
    # About what an event scores that has all of the query's words.
    query_weight: float = 1.0
    # Of those that are among the nearest in meaning, and the trust in the model.
    nearness: dict[int, float] = field(default_factory=dict)
    trust: float = 0.0
    # Features that make an event a candidate without a match, by name.
    reasons: dict[str, list[int]] = field(default_factory=dict)
    # As in `statements.py`. They are candidates whatever their features.
    newest_words: list[int] = field(default_factory=list)
    possible_updates: list[int] = field(default_factory=list)


class EventFeatures(NamedTuple):
    # In order.
    rows: Rows
    stages: dict[str, Features]


def event_features(timeline: Timeline, question: Question, signals: Signals) -> EventFeatures | None:
    """None if there is no candidate."""
    seeds = {*signals.scores, *signals.nearness, *signals.newest_words}.union(*signals.reasons.values())
    if not seeds:
        return None
    strip = _Strip(timeline, np.array(sorted(seeds)))
    bm25, nearness = strip.column(signals.scores), strip.column(signals.nearness)
    own = bm25 / max(signals.scores.values(), default=1.0)
    nearby, around = _nearby(own), _nearby(nearness)
    coverage = np.minimum(bm25 / signals.query_weight, 1)
    rows, chat = strip.rows, _chat(timeline)
    # In a chat with an assistant the facts are the user's, unless the question is about what the assistant said, or
    # repeats one that it answered.
    asked_before = np.roll(timeline.is_users[rows] * ~timeline.has(Cue.STATES, rows) * coverage**2, 1)
    replies = timeline.is_reply[rows] * float(not question.is_about_a_reply) * (1 - asked_before)
    length = np.log(np.maximum(timeline.tokens[rows] / _WINDOW["long_reply_tokens"], 1))
    reasons = {name: strip.marks(signals.reasons.get(name, [])) for name in MODEL["event_reason"]}
    stages = {
        "event": {
            "own_score": own,
            "nearby_scores": nearby,
            "score_two_before": np.roll(own, 2),
            "score_before": np.roll(own, 1),
            "score_after": np.roll(own, -1),
            "in_period": question.period.closeness(timeline.times[rows]) if question.period else 0 * own,
            "long_reply": replies * np.minimum(length, 2),
            "chat_reply": chat * replies,
            "chat_full_match": chat * coverage**3,
        },
        "event_reason": reasons,
    }
    if signals.nearness:
        unmatched = (1 - coverage.max()) ** 2
        added = {
            "nearness": nearness,
            "nearby_nearness": around,
            # The less of the query any event has, the less its words say.
            "unmatched_nearness": unmatched * nearness,
            "chat_users_nearness": chat * nearness * timeline.is_users[rows],
            "chat_own_score": chat * own,
            "chat_full_match": chat * coverage**3,
            "chat_nearness": chat * nearness,
            # A subject lasts for few turns there.
            "chat_nearby_nearness": chat * around,
            "muted_nearby_scores": min(chat + 2 * unmatched, 1.0) * nearby,
        }
        stages["event_meaning"] = {name: signals.trust * values for name, values in added.items()}
    counts = nearby + around + sum(reasons.values()) + strip.marks(signals.newest_words) > 0
    kept = np.flatnonzero(strip.is_event & counts)
    return EventFeatures(
        rows[kept],
        {
            stage: {name: values.take(kept) for name, values in features.items()}
            for stage, features in stages.items()
        },
    )


class _Strip:
    """The places within reach of some rows, side by side. No feature spans the gap between two sessions."""

    def __init__(self, timeline: Timeline, seeds: Rows) -> None:
        self._seeds, sessions = seeds, timeline.sessions[seeds]
        apart = np.where(np.diff(sessions), 2 * _REACH + 1, np.minimum(np.diff(seeds), 2 * _REACH + 1))
        self._places = _REACH + np.append(0, np.cumsum(apart))
        every_place = np.arange(self._places[-1] + _REACH + 1)
        ends = (self._places[1:] + self._places[:-1]) // 2 + 1
        nearest = np.arange(len(seeds)).repeat(np.diff(ends, prepend=0, append=len(every_place)))
        rows = seeds[nearest] + every_place - self._places[nearest]
        self.rows: Rows = np.clip(rows, 0, len(timeline) - 1)
        self.is_event = (rows == self.rows) & (timeline.sessions[self.rows] == sessions[nearest])

    def column(self, values: Mapping[int, float]) -> Floats:
        spread = np.zeros(len(self.rows))
        spread[self._places[self._seeds.searchsorted(list(values))]] = list(values.values())
        return spread

    def marks(self, rows: list[int]) -> Floats:
        return self.column(dict.fromkeys(rows, 1.0))


def _nearby(own: Floats) -> Floats:
    if not own.any():
        return own
    decay = np.exp(-np.abs(np.arange(-_REACH, _REACH + 1)) / _WINDOW["decay_events"])
    nearby = np.convolve(own**2, decay, "same")
    return nearby / (nearby.max() or 1.0)


def _chat(timeline: Timeline) -> float:
    """1 for long replies to a user, and 0 for people who talk among themselves or in short turns."""
    length = np.interp(timeline.average_tokens, (_WINDOW["short_tokens"], _WINDOW["long_tokens"]), (0, 1))
    return float(length) * min(2 * (1 - timeline.users_share), 1.0)
