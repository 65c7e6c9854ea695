"""Models behind a URL: OpenAI's `/v1/embeddings`, and the `/v1/rerank` of Cohere, Jina, vLLM and llama.cpp.

A request is made once. The background worker tries again after a pause, and a query does without the model.
No error repeats a server's words, which may quote a key or another caller's text.
"""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx2
import numpy as np

from sheaf.errors import Reason, SheafError
from sheaf_indexer.inference.protocol import Floats, ModelError, Prefixes

Result = TypeVar("Result")
_BACKGROUND_SECONDS = 120.0
_LONGEST_PAUSE_SECONDS = 3600.0
_SHORTEST_CHARS = 32
_REFUSALS = (400, 413, 422)
# llama.cpp and Ollama answer 500 to an input that is too long.
_TOO_LONG = re.compile(r"too (?:large|long)|context (?:length|size)", re.IGNORECASE)
_ADVICE = dict.fromkeys((401, 403), "; check --model-key") | {404: "; check its URL and the model's name"}


class _RefusedError(ModelError):
    """Fewer or shorter inputs may pass."""


class _Route:
    def __init__(self, url: str, route: str, model: str, key: str) -> None:
        """`url` may end in the route, in its version, or in neither."""
        given = httpx2.URL(url)
        path = given.path.rstrip("/").removesuffix(f"/{route}") if given.path.strip("/") else "/v1"
        self._url, self._model = given.copy_with(path=f"{path}/{route}"), model
        self._name = f"the {route} server at {given.netloc.decode()}"
        if not (key.isascii() and key.isprintable()):
            raise SheafError(
                Reason.INVALID_ARGUMENT, "--model-key has characters that no HTTP header can hold"
            )
        self._client = httpx2.Client(headers={"Authorization": f"Bearer {key}"} if key else {})
        self.close = self._client.close

    def post(self, body: dict[str, Any], seconds: float, read: Callable[[Any], Result]) -> Result:
        answered: Future[httpx2.Response] = Future()

        def send() -> None:
            try:
                answered.set_result(
                    self._client.post(self._url, json={"model": self._model, **body}, timeout=seconds)
                )
            except Exception as error:
                answered.set_exception(error)

        # httpx limits each read, and not the whole request.
        if seconds > 0:
            threading.Thread(target=send, name="model request", daemon=True).start()
        try:
            response = answered.result(max(seconds, 0))
        except (TimeoutError, httpx2.TimeoutException):
            raise ModelError(f"{self._name} does not answer in time", timed_out=True) from None
        except httpx2.HTTPError as error:
            raise ModelError(f"{self._name} cannot be reached ({error})") from None
        if not response.is_success:
            status = response.status_code
            problem = f"{self._name} answers {status} {httpx2.codes.get_reason_phrase(status)}{_ADVICE.get(status, '')}"
            if status in _REFUSALS or (status == 500 and _TOO_LONG.search(response.text)):
                raise _RefusedError(problem)
            raise ModelError(problem, _pause(response.headers.get("Retry-After", "")))
        try:
            return read(response.json())
        except (ValueError, LookupError, TypeError):
            raise ModelError(f"{self._name} sends no usable result for each input; check its URL") from None


class RemoteEmbedder:
    def __init__(self, url: str, model: str, key: str) -> None:
        self._route, self._prefixes = _Route(url, "embeddings", model, key), Prefixes.by_name(model)
        self.fingerprint = f"remote {model}"
        # Lowered when the server refuses a batch whose parts it then takes.
        self._most_inputs = 64

    def queries(self, texts: Sequence[str], seconds: float) -> Floats:
        end = time.monotonic() + seconds
        return np.stack(
            self._fitted([self._prefixes.query + text for text in texts], lambda: end - time.monotonic())
        )

    def in_background(self, texts: Sequence[str], *, as_queries: bool = False) -> Floats:
        inputs = [(self._prefixes.query if as_queries else self._prefixes.passage) + text for text in texts]
        try:
            return np.stack(self._fitted(inputs, lambda: _BACKGROUND_SECONDS))
        except _RefusedError:
            # One text that is always refused must not hold up the rest. This raises if all are.
            blank = 0 * self.queries(["text"], _BACKGROUND_SECONDS)[0]
        vectors = [blank] * len(inputs)
        for number, text in enumerate(inputs):
            with suppress(_RefusedError):
                (vectors[number],) = self._fitted([text], lambda: _BACKGROUND_SECONDS)
        return np.stack(vectors)

    def close(self) -> None:
        self._route.close()

    def _fitted(self, inputs: list[str], seconds: Callable[[], float]) -> list[Floats]:
        """No route states a server's limits, so a refused batch is halved, and then a refused text."""
        if len(inputs) > (most := self._most_inputs):
            return self._fitted(inputs[:most], seconds) + self._fitted(inputs[most:], seconds)
        try:
            return self._posted(inputs, seconds())
        except _RefusedError:
            if len(inputs) == 1:
                if len(inputs[0]) <= _SHORTEST_CHARS:
                    raise
                return self._fitted([inputs[0][: len(inputs[0]) * 2 // 3]], seconds)
        half, vectors, each_passes = (len(inputs) + 1) // 2, [], True
        for part in (inputs[:half], inputs[half:]):
            try:
                vectors += self._posted(part, seconds())
            except _RefusedError:
                vectors, each_passes = vectors + self._fitted(part, seconds), False
        if each_passes:
            self._most_inputs = min(half, self._most_inputs)
        return vectors

    def _posted(self, inputs: list[str], seconds: float) -> list[Floats]:
        def read(reply: Any) -> list[Floats]:
            return list(_in_order(reply["data"], "embedding", len(inputs), dimensions=2))

        return self._route.post({"input": inputs}, seconds, read)


class RemoteReranker:
    def __init__(self, url: str, model: str, key: str) -> None:
        self._route, self.fingerprint = _Route(url, "rerank", model, key), f"{url} {model}"

    def logits(self, query: str, passages: Sequence[str], seconds: float) -> Floats:
        def read(reply: Any) -> Floats:
            return _in_order(
                reply.get("results") or reply["data"], "relevance_score", len(passages), dimensions=1
            )

        end, chars = time.monotonic() + seconds, max(map(len, passages))
        while True:
            body = {
                "query": query[:chars],
                "documents": [text[:chars] for text in passages],
                "top_n": len(passages),
            }
            try:
                scores = self._route.post(body, end - time.monotonic(), lambda reply: read(dict(reply)))
                break
            except _RefusedError:
                if (chars := chars // 2) < 4 * _SHORTEST_CHARS:
                    raise
        if scores.min() < 0 or scores.max() > 1:
            return scores
        chances = scores.clip(1e-6, 1 - 1e-6)
        return np.log(chances / (1 - chances), dtype=np.float32)  # type: ignore[no-any-return]

    def close(self) -> None:
        self._route.close()


def _in_order(results: Any, field: str, count: int, *, dimensions: int) -> Floats:
    by_index = {dict(result).get("index", at): result[field] for at, result in enumerate(results)}
    values = np.array([by_index[index] for index in range(count)], np.float32)
    if values.ndim != dimensions or not values.size or not np.isfinite(values).all():
        raise ValueError(field)
    return values


def _pause(retry_after: str) -> float:
    """The header gives seconds or a date."""
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        is_date = ":" in retry_after
        seconds = (
            parsedate_to_datetime(retry_after).timestamp() - time.time() if is_date else float(retry_after)
        )
    return min(seconds, _LONGEST_PAUSE_SECONDS) if seconds > 0 else 0.0
