"""Requests to the cluster. Anything short of a whole answer is an error."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode

import opensearchpy

from sheaf.batches import batches
from sheaf.cancellation import blocked
from sheaf.errors import Reason, SheafError
from sheaf.retry import RetryPolicy
from sheaf_indexer.index.opensearch import OpenSearchSettings
from sheaf_indexer.index.opensearch.nodes import Nodes
from sheaf_indexer.index.protocol import IndexDamagedError

Json = dict[str, Any]
Item = TypeVar("Item")

_BACK_OFF_SECONDS = (0.1, 0.3, 1.0, 2.0, 4.0, 8.0)
_NOT_FOUND, _CONFLICT, _TOO_LARGE, _TOO_MANY = 404, 409, 413, 429
# Small managed clusters refuse a request of over 10 MiB. One larger item goes alone.
_BATCH_BYTES = 4 << 20
_BATCH_ITEMS = 1000
_FIRST_HITS = 1000


class Action(NamedTuple):
    """One item of a bulk request."""

    id: str
    lines: bytes

    @classmethod
    def put(cls, id: str, version: int, source: bytes) -> Action:
        """Has no effect if the cluster already has a newer version."""
        header = {"index": {"_id": id, "version": version, "version_type": "external_gte"}}
        return cls(id, _line(header) + source + b"\n")

    @classmethod
    def delete(cls, hit: Json) -> Action:
        """Has no effect if the document has been written since it was found."""
        unchanged = {"if_seq_no": hit["_seq_no"], "if_primary_term": hit["_primary_term"]}
        return cls(hit["_id"], _line({"delete": {"_id": hit["_id"], **unchanged}}))


class AlreadyExistsError(Exception):
    pass


class _ThrottledError(Exception):
    """The cluster refused a request, or some items of a bulk request, and may take them later."""


class _FailedReplyError(SheafError):
    """The cluster was reached, and could not do all that it was asked."""


def _unavailable(cause: object, kind: type[SheafError] = _FailedReplyError) -> SheafError:
    return kind(Reason.UNAVAILABLE, f"OpenSearch cannot answer ({cause}); try again")


def _line(value: Json) -> bytes:
    return json.dumps(value).encode() + b"\n"


def _batches(items: Iterable[Item], bytes_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    return batches(items, bytes_of, _BATCH_BYTES, _BATCH_ITEMS)


def _with_back_off(attempt: Callable[[], Item]) -> Item:
    try:
        return RetryPolicy(lambda error: isinstance(error, _ThrottledError), _BACK_OFF_SECONDS).run(attempt)
    except _ThrottledError:
        raise _unavailable("it keeps refusing, as with 429, too many requests", SheafError) from None


class Transport:
    def __init__(self, settings: OpenSearchSettings) -> None:
        # Every request here may be repeated, or arrive late, since each write carries its version.
        self._nodes = Nodes(settings)

    def request(
        self, verb: str, path: str, body: Any = None, *, absent_is_fine: bool = False, **options: Any
    ) -> Json:
        return _with_back_off(lambda: self._send(verb, path, body, absent_is_fine=absent_is_fine, **options))

    @contextmanager
    def noticing_replacement(self, alias: str) -> Iterator[None]:
        """An index that is deleted under a request fails it as an outage would. Its alias tells them apart."""
        try:
            yield
        except _FailedReplyError:
            self.request("GET", f"/{alias}/_alias")  # raises IndexDamagedError if it has gone
            raise

    def search(self, alias: str, body: Json) -> Json:
        with self.noticing_replacement(alias):
            reply = self.request("POST", f"/{alias}/_search", body, allow_partial_search_results="false")
            return _from_all_shards(reply)

    def every_hit(self, alias: str, body: Json) -> list[Json]:
        """For searches that usually find few."""
        size = _FIRST_HITS
        while len(hits := self.search(alias, body | {"size": size})["hits"]["hits"]) == size:
            size *= 10
        return list(hits)

    def search_each(self, alias: str, bodies: list[Json]) -> list[Json]:
        replies = []
        with self.noticing_replacement(alias):
            for batch in _batches((b"{}\n" + _line(body) for body in bodies), len):
                replies += self.request("POST", f"/{alias}/_msearch", b"".join(batch))["responses"]
            # Sent alone, one that failed is waited out or explained as any other.
            return [
                self.search(alias, body) if "error" in reply else _from_all_shards(_whole(reply))
                for body, reply in zip(bodies, replies, strict=True)
            ]

    def bulk(self, alias: str, actions: Iterable[Action], *, refresh: bool = False) -> None:
        sent = False
        for batch in _batches(actions, lambda action: len(action.lines)):
            self._apply(alias, batch)
            sent = True
        if sent and refresh:
            self.request("POST", f"/{alias}/_refresh")

    def versions(self, alias: str, ids: list[str]) -> dict[str, int]:
        """Of those documents that exist."""
        found: dict[str, int] = {}
        for batch in _batches(ids, len):
            documents = self.request("POST", f"/{alias}/_mget", {"ids": batch})["docs"]
            found |= {
                document["_id"]: document["_version"] for document in documents if document.get("found")
            }
        return found

    def close(self) -> None:
        self._nodes.close()

    def _send(self, verb: str, path: str, body: Any, *, absent_is_fine: bool = False, **options: Any) -> Json:
        url = f"{path}?{urlencode(options)}" if options else path
        try:
            with blocked():
                return _whole(self._nodes.send(verb, url, body, (_NOT_FOUND,) if absent_is_fine else ()))
        except opensearchpy.SSLError:
            advice = "check the URL's scheme and host, and that --opensearch-ca signed its certificate"
            raise SheafError(Reason.UNAVAILABLE, f"TLS with OpenSearch failed; {advice}") from None
        except opensearchpy.ConnectionError as error:
            raise _unavailable(type(error.info).__name__, SheafError) from None
        except opensearchpy.TransportError as error:
            raise _explained(error.status_code, str(error.error)[:80]) from None

    def _apply(self, alias: str, actions: list[Action]) -> None:
        def attempt() -> None:
            nonlocal actions
            if actions := self._send_bulk(alias, actions):
                raise _ThrottledError

        _with_back_off(attempt)

    def _send_bulk(self, alias: str, actions: list[Action]) -> list[Action]:
        """Returns the actions that have to be sent again."""
        body = b"".join(action.lines for action in actions)
        # Without `require_alias`, writing to an index that has been deleted would create a wrong one.
        items = self._send("POST", f"/{alias}/_bulk", body, require_alias="true", timeout="10s")["items"]
        if len(items) != len(actions):
            raise _unavailable("a bulk reply left items out")
        again, outdated = set(), []
        for verb, result in (pair for item in items for pair in item.items()):
            if result["status"] == _TOO_MANY:
                again.add(result["_id"])
            elif result["status"] == _CONFLICT:
                outdated += [result["_id"]] if verb == "index" else []
            elif "error" in result:
                raise _explained(result["status"], result["error"]["type"])
        # A deletion also has a version, which refuses older ones until the cluster forgets it.
        again |= set(outdated) - self.versions(alias, outdated).keys()
        return [action for action in actions if action.id in again]


def _whole(reply: Json) -> Json:
    if reply.get("timed_out") or reply.get("_shards", {}).get("failed"):
        raise _unavailable("some shards failed or timed out")
    return reply


def _from_all_shards(reply: Json) -> Json:
    if reply["_shards"]["successful"] < reply["_shards"]["total"]:
        raise _unavailable("some shards did not answer")
    return reply


def _explained(status: int, kind: str) -> Exception:
    if status == _TOO_MANY:
        return _ThrottledError()
    if status == _NOT_FOUND:
        return IndexDamagedError("the OpenSearch index has been deleted or replaced")
    if kind == "resource_already_exists_exception":
        return AlreadyExistsError()
    if status in (401, 403) and kind != "cluster_block_exception":
        return SheafError(
            Reason.STORE_UNUSABLE, f"OpenSearch refuses ({status}); check the user and password in its URL"
        )
    if status == _TOO_LARGE:
        problem = "OpenSearch refuses a request as too large; let it, and any proxy before it, take 10 MiB"
        return SheafError(Reason.STORE_UNUSABLE, problem)
    return _unavailable(f"{status} {kind}")
