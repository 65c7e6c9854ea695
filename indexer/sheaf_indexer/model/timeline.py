"""What ranking needs to know of many events at once, without their text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sheaf.contract.events import Lane
from sheaf.text.statements import Cue

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
_ALL = slice(None)
_COLUMNS = 9
_USER, _ASSISTANT = 1, 2


class Timeline:
    """A row is an event. Each session's rows stand together, in order. It never changes."""

    def __init__(self, columns: NDArray[np.int64] | None = None) -> None:
        self._columns = np.empty((_COLUMNS, 0), np.int64) if columns is None else columns
        self.ids, self.sessions, self.sequences, self.times, self.tokens = self._columns[:5]
        self._cues, self._speakers, self.lanes, roles = self._columns[5:]
        self.is_users: Mask = roles == _USER
        self.is_reply: Mask = roles == _ASSISTANT
        self.size = self._columns.nbytes

    def __len__(self) -> int:
        return len(self.ids)

    def extended(self, rows: Sequence[Sequence[int]]) -> Timeline:
        """`rows` have its columns, and each session's follow those that it has."""
        if not rows:
            return self
        columns = np.ascontiguousarray(np.concatenate([self._columns, np.array(rows, np.int64).T], axis=1))
        if (columns[1, 1:] < columns[1, :-1]).any():
            columns = columns.take(np.argsort(columns[1], kind="stable"), axis=1)
        return Timeline(columns)

    def has(self, cue: Cue, rows: Rows | slice = _ALL) -> Mask:
        found: Mask = (self._cues[rows] & int(cue)) > 0
        return found

    def of_session(self, session: int) -> slice:
        return slice(*self.sessions.searchsorted([session, session + 1]).tolist())

    def rows_of(self, ids: Sequence[int] | NDArray[np.int64]) -> Rows:
        """-1 for an id that it lacks."""
        if not len(self):
            return np.full(len(ids), -1, np.intp)
        (ordered, rows), wanted = self._by_id, np.array(ids, np.int64)
        places = np.minimum(ordered.searchsorted(wanted), len(self) - 1)
        return np.where(ordered[places] == wanted, rows[places], -1)

    def by_row(self, by_id: Mapping[int, float]) -> dict[int, float]:
        """Without the ids that it lacks."""
        rows = self.rows_of(list(by_id)).tolist()
        return {row: value for row, value in zip(rows, by_id.values(), strict=True) if row >= 0}

    def is_after(self, row: int) -> Mask:
        later: Mask = (self.times > self.times[row]) | (
            (self.times == self.times[row]) & (self.ids > self.ids[row])
        )
        return later

    def newest(self, rows: Rows, limit: int) -> list[int]:
        """The newest of them first."""
        return list(rows[np.lexsort((self.ids[rows], self.times[rows]))[: -limit - 1 : -1]].tolist())

    @cached_property
    def is_result(self) -> Mask:
        results: Mask = (self.lanes == int(Lane.CONVERSATION)) & ~(self.is_users | self.is_reply)
        return results

    @cached_property
    def is_of_a_group(self) -> bool:
        """Whether no one speaker says most of what users say, as in a meeting."""
        said = np.bincount(self._speakers[self.is_users], minlength=1)
        return bool(np.count_nonzero(said) > 2 and said.max() < 0.75 * said.sum())

    @cached_property
    def users_share(self) -> float:
        return float(self.is_users.mean()) if len(self) else 0.0

    @cached_property
    def average_tokens(self) -> float:
        return float(self.tokens.mean()) if len(self) else 0.0

    @cached_property
    def _by_id(self) -> tuple[NDArray[np.int64], Rows]:
        rows = np.argsort(self.ids, kind="stable")
        return self.ids[rows], rows
