"""Filters as facets: strings that an entry has, which the store and the index match alike."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from itertools import accumulate
from unicodedata import normalize

from sheaf.contract.arguments import checked_path, microseconds
from sheaf.text.strings import fold
from sheaf.v1 import Filter


@dataclass(frozen=True, slots=True)
class FacetFilter:
    facets: tuple[str, ...] = ()
    # In microseconds. The first is inclusive.
    after: int | None = None
    before: int | None = None

    def __bool__(self) -> bool:
        return bool(self.facets) or self.after is not None or self.before is not None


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


def compile_filter(filter: Filter) -> FacetFilter:
    facets = {facet("t", fold(tag).strip().lstrip("#")) for tag in filter.tags}
    facets |= {facet("f", fold(key).strip(), fold(value).strip()) for key, value in filter.fields.items()}
    if (prefix := filter.path_prefix.removeprefix("./").removesuffix("/")) not in ("", "."):
        facets.add(facet("p", normalize("NFC", checked_path(prefix, "filter.path_prefix"))))
    after, before = (
        microseconds(f"filter.{name}", getattr(filter, name)) if filter.HasField(name) else None
        for name in ("modified_after", "modified_before")
    )
    return FacetFilter(tuple(sorted(facets)), after, before)
