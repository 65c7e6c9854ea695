"""Filters as facets: strings that an entry has, which the store and the index match alike."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from unicodedata import normalize

from sheaf.contract.arguments import checked_path, microseconds
from sheaf.contract.path_patterns import OR_INSIDE, Rules, translate_given
from sheaf.errors import Reason, SheafError
from sheaf.text.strings import fold
from sheaf.v1 import Filter


@dataclass(frozen=True, slots=True)
class FacetFilter:
    facets: tuple[str, ...] = ()
    # In microseconds. The first is inclusive.
    after: int | None = None
    before: int | None = None
    # An entry must have one of these, if there are any.
    any_facets: tuple[str, ...] = ()
    # Patterns, which no back end can match itself: see `path_test`.
    paths: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.facets or self.any_facets or self.paths) or (self.after, self.before) != (None, None)


@lru_cache(maxsize=64)
def path_test(given: tuple[str, ...]) -> Callable[[bytes], bool]:
    """Whether a path in UTF-8 passes the patterns. If all of them exclude, the rest passes."""
    patterns = [pattern for pattern in map(translate_given, map(_as_pattern, given)) if pattern]
    verdict, otherwise = Rules(patterns, OR_INSIDE).verdict, all(pattern.negated for pattern in patterns)

    def passes(path: bytes) -> bool:
        found = verdict(normalize("NFC", path.decode()))
        return otherwise if found is None else found

    return passes


def _as_pattern(text: str) -> str:
    """A filter has no comments or blank lines, which would quietly let everything pass."""
    if not text.strip():
        raise SheafError(Reason.INVALID_ARGUMENT, "filter.paths has an empty pattern; leave it out")
    return "*" if text in (".", "./") else "\\" * text.startswith("#") + text


def facet(kind: str, *values: str) -> str:
    """Hashed, so that any value is short and safe in every back end."""
    return kind + hashlib.blake2b("\0".join(values).encode(), digest_size=10).hexdigest()


def _prefixes(path: str) -> list[str]:
    return list(accumulate(path.split("/"), lambda above, name: f"{above}/{name}"))


def document_facets(path: str, tags: list[str], fields: dict[str, list[str]]) -> list[str]:
    return sorted(
        {
            *(facet("p", prefix) for prefix in _prefixes(normalize("NFC", path))),
            *(facet("t", prefix) for tag in tags for prefix in _prefixes(fold(tag))),
            *(facet("f", key, fold(value)) for key, values in fields.items() for value in values),
        }
    )


def _tag_facets(tags: Iterable[str]) -> set[str]:
    return {facet("t", fold(tag).strip().lstrip("#")) for tag in tags}


def compile_filter(filter: Filter) -> FacetFilter:
    facets = _tag_facets(filter.tags)
    facets |= {facet("f", fold(key).strip(), fold(value).strip()) for key, value in filter.fields.items()}
    if (prefix := filter.path_prefix.removeprefix("./").removesuffix("/")) not in ("", "."):
        facets.add(facet("p", normalize("NFC", checked_path(prefix, "filter.path_prefix"))))
    after, before = (
        microseconds(f"filter.{name}", getattr(filter, name)) if filter.HasField(name) else None
        for name in ("modified_after", "modified_before")
    )
    paths = tuple(filter.paths)
    path_test(paths)  # a bad pattern is an error even where there is no path to test
    return FacetFilter(
        tuple(sorted(facets)), after, before, tuple(sorted(_tag_facets(filter.any_tags))), paths
    )
