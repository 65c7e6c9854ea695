"""What the indexer needs of a full-text index, and what an index may ask of the store."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from sheaf.errors import Reason, SheafError
from sheaf.text.query import QueryTerm
from sheaf_indexer.model.filter import FacetFilter

Ids = NDArray[np.int64]
Scores = NDArray[np.float32]
Result = TypeVar("Result")
_STARTS = 3


class Namespace(NamedTuple):
    """One collection's entries of one kind. Each has its own index, revision and change log."""

    collection: int
    kind: int


class EntryKey(NamedTuple):
    """What identifies and orders an entry, without its text."""

    id: int
    # Orders entries, and breaks ties between equal scores.
    key: bytes
    time: int
    # Equal only if the indexed text is.
    fingerprint: bytes


class Entry(NamedTuple):
    """The indexed text of a document, an event or a note."""

    fingerprint: bytes
    passages: list[str]
    facets: list[str]
    # Text that a literal search must find, but that does not rank.
    unranked: str = ""
    # Whether the words of its passages join the namespace's vocabulary.
    adds_words: bool = False


class ChangeFeed(Protocol):
    """One consistent snapshot of a namespace in the store."""

    @property
    def revision(self) -> int: ...

    def had(self, revision: int) -> bool:
        """False for a revision that has been pruned, or is of another history, as after a store is put back."""

    def changes(self, since: int) -> tuple[list[int], list[EntryKey]]:
        """The ids of all entries that changed or went, and the keys of those that exist."""

    def entries(self, entry_keys: Sequence[EntryKey]) -> Iterator[Entry]: ...


OpenFeed = Callable[[Namespace], AbstractContextManager[ChangeFeed]]
ListNamespaces = Callable[[], Sequence[Namespace]]


class Scored(Protocol):
    @property
    def total(self) -> int: ...

    @property
    def idfs(self) -> Sequence[tuple[float, bool]]:
        """For each term, its inverse document frequency and whether any entry has it."""

    def best(self, limit: int) -> tuple[Ids, Scores]:
        """Best first, ties by key."""

    def among(self, ids: Sequence[int]) -> set[int]: ...

    def passage_scores(self, ids: Sequence[int]) -> dict[int, tuple[Scores, float]]:
        """For each entry, the scores of its passages and of its text as a whole."""


class Matches(Scored, Protocol):
    def in_key_order(self, after: bytes, limit: int) -> tuple[list[int], bytes]:
        """The next ids, and the key of the last of them."""


class Vocabulary(Protocol):
    """A namespace's words as they are spelt, in lower case. It may still hold some that no entry has any more."""

    def near(self, word: str, edits: int) -> set[str]:
        """Those within 1 or 2 edits, of which a swap of neighbours is one. With 2, the first letter is kept."""

    def around(self, starts: Sequence[str], ends: Sequence[str]) -> set[str]:
        """Those with any of these starts or ends."""


class Searcher(Protocol):
    @property
    def revision(self) -> int: ...

    @property
    def vocabulary(self) -> Vocabulary: ...

    def idfs(self, terms: Sequence[QueryTerm]) -> Sequence[tuple[float, bool]]:
        """As in `Matches`, without the search."""

    def search(
        self,
        terms: Sequence[QueryTerm],
        facet_filter: FacetFilter,
        only: Ids | None = None,
        *,
        alone: bool = False,
    ) -> Matches:
        """With `alone`, BM25 statistics count only the entries that pass the filter."""

    def containing(self, terms: Iterable[str], facet_filter: FacetFilter) -> Ids:
        """The selected entries that have every one of `terms`, in key order."""


class Index(Protocol):
    def current(self, namespace: Namespace, revision: int) -> Searcher | None:
        """A searcher at `revision` or later, if one is at hand without waiting."""

    def catch_up(self, namespace: Namespace) -> Searcher:
        """A searcher that holds all that the store had when this was called."""

    @property
    def prebuild(self) -> Callable[[Sequence[Entry]], Any]:
        """Does ahead of a write what work it can, so that no read waits for it. It may run in another process."""

    def expecting(self, prebuilt: Any) -> AbstractContextManager[None]:
        """Keeps what `prebuild` made while its entries are committed and indexed."""

    def expunge(self, namespace: Namespace) -> None:
        """Catches up, and removes the terms of deleted entries from the disk. Raises if it must be tried again."""

    def rebuild(self, stored: ListNamespaces) -> None:
        """Builds the whole index anew from the store, whose namespaces may come and go meanwhile."""

    def check(self) -> None:
        """Raises if the index cannot answer."""

    def discard(self, namespace: Namespace) -> None:
        """Throws a namespace's index away. It is rebuilt if it is asked for again."""

    def close(self) -> None: ...


class IndexDamagedError(Exception):
    """The searcher cannot be trusted. The next `catch_up` rebuilds it."""


def retry_if_damaged(work: Callable[[], Result]) -> Result:
    """Repeats `work` when the index is lost or replaced under it."""
    for _ in range(_STARTS):
        try:
            return work()
        except IndexDamagedError as error:
            cause = error
    raise SheafError(Reason.UNAVAILABLE, f"the index keeps failing under this call ({cause}); try again")


@contextmanager
def skipping_deleted() -> Iterator[None]:
    """Ends the block quietly if its collection has left the store."""
    try:
        yield
    except SheafError as error:
        if error.reason != Reason.COLLECTION_NOT_FOUND:
            raise
