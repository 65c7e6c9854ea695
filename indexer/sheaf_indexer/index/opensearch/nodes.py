"""Spreads requests over the nodes that answer, and passes over those that do not."""

from __future__ import annotations

import logging
import threading
import time
from concurrent.futures import Future, wait
from itertools import count
from typing import Any
from urllib.parse import unquote, urlsplit

import opensearchpy

from sheaf.cancellation import raise_if_cancelled
from sheaf.errors import Reason, SheafError
from sheaf_indexer.index.opensearch import OpenSearchSettings

_log = logging.getLogger(__name__)
_TIMEOUT_SECONDS = 60
# A request that is this late has its node probed, and the probe has as long again.
_PROBE_SECONDS = 1.5
_REST_SECONDS = 2
# A node that answers probes but lets a request time out would otherwise be back at once.
_LONG_REST_SECONDS = 300
_GATEWAY_ERRORS = (502, 503, 504)

# The client logs each failure with its body, which holds terms of documents.
logging.getLogger("opensearch").setLevel(logging.CRITICAL)


def _address(url: str) -> dict[str, Any]:
    try:
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError
        secure = parts.scheme == "https"
        address = {"host": parts.hostname, "port": parts.port or (443 if secure else 9200), "use_ssl": secure}
    except ValueError:
        # The URL may hold a password, so it is not repeated.
        problem = "the OpenSearch URL is not valid; it looks like https://user:password@host:9200"
        raise SheafError(Reason.INVALID_ARGUMENT, problem) from None
    login = {"http_auth": (unquote(parts.username), unquote(parts.password or ""))} if parts.username else {}
    return address | login | {"url_prefix": parts.path.rstrip("/")}


def _blames_the_node(error: Any) -> bool:
    return isinstance(error, opensearchpy.ConnectionError) or error.status_code in _GATEWAY_ERRORS


class _Node:
    def __init__(self, url: str, ca: str) -> None:
        address = _address(url)
        self.name = f"{address['host']}:{address['port']}"
        self.transport = opensearchpy.Transport(
            [address],
            ca_certs=ca or None,
            verify_certs=True,
            timeout=_TIMEOUT_SECONDS,
            max_retries=0,
            pool_maxsize=16,
        )
        self.is_up = True
        self._next_probe, self._probing = 0.0, threading.Lock()

    def answers(self) -> bool:
        """A busy node still answers this at once, since it waits in no queue and touches no shard."""
        try:
            self.transport.perform_request("GET", "/", timeout=_PROBE_SECONDS)
        except opensearchpy.TransportError as error:
            return not _blames_the_node(error)
        except opensearchpy.SerializationError:
            pass  # a gateway may have a page of its own there
        return True

    def start(self, *request: Any, **options: Any) -> Future[Any]:
        """On a thread that can be left behind. An executor's would hold up the process's exit."""
        reply: Future[Any] = Future()

        def send() -> None:
            try:
                reply.set_result(self.transport.perform_request(*request, **options))
            except BaseException as error:
                reply.set_exception(error)

        threading.Thread(target=send, name="opensearch", daemon=True).start()
        return reply

    def rest(self, seconds: float) -> None:
        if self.is_up:
            _log.warning("the OpenSearch node %s does not answer; passing it over", self.name)
        self._next_probe, self.is_up = time.monotonic() + seconds, False

    def probe_if_due(self) -> None:
        """In the background, so that no call pays to learn that the node is still away."""
        if not self.is_up and time.monotonic() >= self._next_probe and self._probing.acquire(blocking=False):
            threading.Thread(target=self._probe, name="opensearch-probe", daemon=True).start()

    def revive(self) -> None:
        if not self.is_up:
            self.is_up = True
            _log.info("the OpenSearch node %s answers again", self.name)

    def _probe(self) -> None:
        try:
            if self.answers():
                self.revive()
        finally:
            self._next_probe = time.monotonic() + _REST_SECONDS
            self._probing.release()


class Nodes:
    """The client's own pool knows only a timeout, which cannot tell a hung node from a long request."""

    def __init__(self, settings: OpenSearchSettings) -> None:
        self._nodes = [_Node(url, settings.ca) for url in settings.url.split(",")]
        self._turns = count()

    def send(self, verb: str, url: str, body: Any, ignore: tuple[int, ...]) -> Any:
        """The request may reach several nodes, and one that hung may carry it out much later."""
        if len(self._nodes) == 1:
            return self._nodes[0].transport.perform_request(verb, url, body=body, ignore=ignore)
        for node in self._nodes:
            node.probe_if_due()
        up = [node for node in self._nodes if node.is_up]
        first = next(self._turns) % max(len(up), 1)
        untried = [*up[first:], *up[:first], *(node for node in self._nodes if node not in up)]
        while True:
            node = min(untried, key=lambda node: not node.is_up)
            untried.remove(node)
            reply = node.start(verb, url, body=body, ignore=ignore)
            if not _is_given_up(reply, node, untried):
                try:
                    answer = reply.result()
                except opensearchpy.TransportError as error:
                    if not _blames_the_node(error):
                        raise
                    timed_out = isinstance(error, opensearchpy.ConnectionTimeout)
                    node.rest(_LONG_REST_SECONDS if timed_out and node.answers() else _REST_SECONDS)
                    if not untried:
                        raise
                else:
                    node.revive()
                    return answer
            raise_if_cancelled()

    def close(self) -> None:
        for node in self._nodes:
            node.transport.close()


def _is_given_up(reply: Future[Any], node: _Node, others: list[_Node]) -> bool:
    """Waits for the reply, unless its node has hung and there is another to ask."""
    while not wait([reply], _PROBE_SECONDS).done:
        if not node.answers() and not reply.done():
            node.rest(_REST_SECONDS)
            for other in others:
                other.probe_if_due()
            if any(other.is_up for other in others):
                return True
    return False
