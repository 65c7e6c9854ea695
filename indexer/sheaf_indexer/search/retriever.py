"""The first stage of ranking: which documents match a query, and how well."""

from __future__ import annotations

from typing import Protocol

from sheaf.text.query import Query
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.model.filter import FacetFilter
from sheaf_indexer.search.reranking.ranking import Ranking


class Retriever(Protocol):
    """Every call that ranks documents goes through the one that `bootstrap.py` makes."""

    def retrieve(self, snapshot: Snapshot, query: Query, facet_filter: FacetFilter) -> Ranking:
        """Only documents that pass the filter and hold each of the query's quoted phrases."""
