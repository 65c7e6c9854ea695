"""The physical indexes of one store, and the aliases that say what each is for.

The live one has the store's alias, and one of its own, so that work begun on it never ends on another.
One that is being built has a building alias. One with no alias is retired, and anyone may delete it.
"""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sheaf.errors import Reason, SheafError
from sheaf_indexer.index.opensearch import OpenSearchSettings, mapping
from sheaf_indexer.index.opensearch.transport import AlreadyExistsError, Json, Transport
from sheaf_indexer.index.protocol import IndexDamagedError

# OpenSearch lets only one index be an alias's write index, so two can never be live.
_SOLE = {"is_write_index": True}


class Aliases:
    def __init__(self, transport: Transport, settings: OpenSearchSettings, store: str) -> None:
        self._transport, self._settings = transport, settings
        self.alias = f"sheaf-{store}-{mapping.LAYOUT}"
        self._own_prefix, self._building_prefix = f"{self.alias}-as-", f"{self.alias}-building-"
        self._name_prefix = f"{self.alias}-gen-"
        self.last_live = ""

    def live(self) -> str:
        """The live index's own alias. An empty index is made if there is none."""
        if not (found := self._aliased()):
            # Indexers that start together choose the same name, so only one creates it. It may be left over.
            self.delete_retired()
            try:
                self._create(f"{self.alias}-0", {self.alias: _SOLE, _unique(self._own_prefix): {}})
            except SheafError:
                if not self._aliased():  # or else a reindex went live first
                    raise
            found = self._aliased()
        own = [alias for aliases in found.values() for alias in aliases if alias.startswith(self._own_prefix)]
        if len(own) != 1:
            raise SheafError(
                Reason.UNAVAILABLE, f"the OpenSearch alias {self.alias} was changed; run `sheaf reindex`"
            )
        if own[0] != self.last_live:
            # Another indexer may have created it this moment, and be waiting for its shards.
            with suppress(SheafError):
                path = f"/_cluster/health/{own[0]}"
                self._transport.request("GET", path, wait_for_no_initializing_shards="true", timeout="5s")
        self.last_live = own[0]
        return own[0]

    @contextmanager
    def building(self) -> Iterator[str]:
        """Yields the alias of an empty index, which goes live when the block ends well."""
        # A build that was killed looks like one that is still running, so the newest takes over from both.
        self._abandon(self._building_prefix)
        name, building = _unique(self._name_prefix), _unique(self._building_prefix)
        try:
            self._create(name, {building: {}})
            yield building
            self._switch_to(name, building)
        except BaseException as error:
            with suppress(SheafError):
                self._abandon(building)
            if isinstance(error, IndexDamagedError):
                problem = "another reindex took over, or the new index was deleted"
                raise SheafError(Reason.SUPERSEDED, problem) from None
            raise

    def delete_retired(self) -> None:
        for name, aliases in self._all().items():
            if not aliases:
                self._transport.request("DELETE", f"/{name}", absent_is_fine=True)

    def _switch_to(self, name: str, building: str) -> None:
        """The old index loses all its aliases before it is deleted, so a call that fails on it can tell why."""
        actions = [
            *(_removal(old, alias) for old, aliases in self._aliased().items() for alias in aliases),
            _removal(name, building),
            {"add": {"index": name, "alias": self.alias, **_SOLE}},
            {"add": {"index": name, "alias": _unique(self._own_prefix)}},
        ]
        try:
            self._transport.request("POST", "/_aliases", {"actions": actions})
        except (IndexDamagedError, SheafError):
            if name not in self._aliased():  # or else only the reply was lost
                raise

    def _abandon(self, prefix: str) -> None:
        """Removes building aliases first, so that a switch still on its way cannot make a doomed index live."""
        for name, aliases in self._all().items():
            for alias in aliases:
                if alias.startswith(prefix):
                    self._transport.request("DELETE", f"/{name}/_alias/{alias}", absent_is_fine=True)
        self.delete_retired()

    def _all(self) -> dict[str, list[str]]:
        """Only indexes that Sheaf named: an operator's copy may well begin the same way."""
        found = _aliases_by_index(self._transport.request("GET", f"/{self.alias}-*/_alias"))
        ours = re.compile(rf"{re.escape(self.alias)}-0|{re.escape(self._name_prefix)}[0-9a-f]{{16}}")
        return {name: aliases for name, aliases in found.items() if ours.fullmatch(name)}

    def _described(self, part: str) -> Json:
        """That part of the live index, by its name. Empty if there is none."""
        found = self._transport.request("GET", f"/{self.alias}/{part}", absent_is_fine=True)
        return {} if "error" in found else found

    def _aliased(self) -> dict[str, list[str]]:
        return _aliases_by_index(self._described("_alias"))

    def _shape(self) -> tuple[int, int]:
        """The shards and replicas of a new index."""
        found = self._described("_settings")
        old = next(iter(found.values()))["settings"]["index"] if found else {}
        shards, replicas = self._settings.shards, self._settings.replicas
        return (
            int(old.get("number_of_shards", 1)) if shards is None else shards,
            int(old.get("number_of_replicas", 1)) if replicas is None else replicas,
        )

    def _create(self, name: str, aliases: Json) -> None:
        definition = mapping.index_definition(*self._shape())
        # Another indexer may have been first, or this very request, if it was repeated on another node.
        with suppress(AlreadyExistsError):
            self._transport.request("PUT", f"/{name}", definition | {"aliases": aliases})


def _unique(prefix: str) -> str:
    return prefix + secrets.token_hex(8)


def _removal(index: str, alias: str) -> Json:
    return {"remove": {"index": index, "alias": alias, "must_exist": True}}


def _aliases_by_index(reply: Json) -> dict[str, list[str]]:
    return {name: list(entry["aliases"]) for name, entry in reply.items()}
