"""Requests to the cluster. Anything short of a whole answer is an error."""

from __future__ import annotations

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

import opensearchpy

from sheaf.errors import Reason, SheafError
from sheaf.rpc.calls import stop_if_abandoned, waiting
from sheaf_indexer.index.opensearch import OpenSearchSettings
from sheaf_indexer.index.protocol import IndexDamagedError

Json = dict[str, Any]

_TIMEOUT_SECONDS = 60
_BACK_OFF_SECONDS = (0.1, 0.3, 1.0, 2.0, 4.0, 8.0)
_NOT_FOUND, _CONFLICT, _TOO_MANY = 404, 409, 429

# The client logs each failure with its body, which holds terms of documents.
logging.getLogger("opensearch").setLevel(logging.CRITICAL)


class AlreadyExistsError(Exception):
    pass


class _FailedReplyError(SheafError):
    """The cluster was reached, and could not do all that it was asked."""


def _unavailable(cause: object, kind: type[SheafError] = _FailedReplyError) -> SheafError:
    return kind(Reason.UNAVAILABLE, f"OpenSearch cannot answer ({cause}); try again")


def _node(url: str) -> Json:
    try:
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError
        secure = parts.scheme == "https"
        node: Json = {
            "host": parts.hostname,
            "port": parts.port or (443 if secure else 9200),
            "use_ssl": secure,
        }
    except ValueError:
        # The URL may hold a password, so it is not repeated.
        problem = "the OpenSearch URL is not valid; it looks like https://user:password@host:9200"
        raise SheafError(Reason.INVALID_ARGUMENT, problem) from None
    login = {"http_auth": (unquote(parts.username), unquote(parts.password or ""))} if parts.username else {}
    return node | login | {"url_prefix": parts.path.rstrip("/")}


def _patiently() -> Iterator[None]:
    """Yields once for each attempt, waiting longer each time."""
    yield
    for pause in _BACK_OFF_SECONDS:
        stop_if_abandoned()
        with waiting():
            time.sleep(pause)
        yield
    raise _unavailable("it keeps refusing, as with 429, too many requests", SheafError)


class Cluster:
    def __init__(self, settings: OpenSearchSettings) -> None:
        nodes = [_node(url) for url in settings.url.split(",")]
        # Every request here may be repeated, since each write carries its version.
        self._transport = opensearchpy.Transport(
            nodes,
            ca_certs=settings.ca or None,
            verify_certs=True,
            timeout=_TIMEOUT_SECONDS,
            max_retries=len(nodes) - 1,
            dead_timeout=2,
            timeout_cutoff=2,
            pool_maxsize=16,
            # Shuffling would draw on the random numbers of a program that embeds Sheaf.
            randomize_hosts=False,
        )

    def request(
        self, verb: str, path: str, body: Any = None, *, absent_is_fine: bool = False, **options: Any
    ) -> Json:
        # In the URL, since the client would take a `timeout` among its parameters for its own.
        url = f"{path}?{urlencode(options)}" if options else path
        ignore = {"ignore": _NOT_FOUND} if absent_is_fine else {}
        for _ in _patiently():
            try:
                with waiting():
                    reply: Json = self._transport.perform_request(verb, url, params=dict(ignore), body=body)
                break
            except opensearchpy.SSLError:
                advice = "check the URL's scheme and host, and that --opensearch-ca signed its certificate"
                raise SheafError(Reason.UNAVAILABLE, f"TLS with OpenSearch failed; {advice}") from None
            except opensearchpy.ConnectionError as error:
                raise _unavailable(type(error.info).__name__, SheafError) from None
            except opensearchpy.TransportError as error:
                if error.status_code != _TOO_MANY:
                    raise _explained(error.status_code, str(error.error)[:80]) from None
        if reply.get("timed_out") or reply.get("_shards", {}).get("failed") or reply.get("failures"):
            raise _unavailable("some shards failed or timed out")
        return reply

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
            if reply["_shards"]["successful"] < reply["_shards"]["total"]:
                raise _unavailable("some shards did not answer")
        return reply

    def put(self, alias: str, version: int, documents: dict[str, str]) -> None:
        """Stores JSON documents by id, each unless the cluster already has a newer version of it."""
        for _ in _patiently():
            action = {"version": version, "version_type": "external_gte"}
            lines = [
                f"{json.dumps({'index': {'_id': id, **action}})}\n{source}\n"
                for id, source in documents.items()
            ]
            # Without `require_alias`, writing to an index that has been deleted would create a wrong one.
            reply = self.request(
                "POST", f"/{alias}/_bulk", "".join(lines), require_alias="true", timeout="10s"
            )
            results = [item["index"] for item in reply["items"]]
            if len(results) != len(documents):
                raise _unavailable("a bulk reply left items out")
            for result in results:
                if result["status"] >= 300 and result["status"] not in (_CONFLICT, _TOO_MANY):
                    raise _explained(result["status"], result["error"]["type"])
            again = [result["_id"] for result in results if result["status"] == _TOO_MANY]
            # A deletion also has a version, which refuses older ones until the cluster forgets it.
            again += self._absent(alias, [r["_id"] for r in results if r["status"] == _CONFLICT])
            if not (documents := {id: documents[id] for id in again}):
                return

    def _absent(self, alias: str, ids: list[str]) -> list[str]:
        found = self.request("POST", f"/{alias}/_mget", {"ids": ids})["docs"] if ids else []
        return [document["_id"] for document in found if not document.get("found")]

    def close(self) -> None:
        self._transport.close()


def _explained(status: int, kind: str) -> Exception:
    if status == _NOT_FOUND:
        return IndexDamagedError("the OpenSearch index has been deleted or replaced")
    if kind == "resource_already_exists_exception":
        return AlreadyExistsError()
    if status in (401, 403) and kind != "cluster_block_exception":
        return SheafError(
            Reason.STORE_UNUSABLE, f"OpenSearch refuses ({status}); check the user and password in its URL"
        )
    return _unavailable(f"{status} {kind}")
