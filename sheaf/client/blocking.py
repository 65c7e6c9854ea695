"""The synchronous client."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Mapping
from typing import Any, Self, Unpack

from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from sheaf import v1
from sheaf.batches import batched_by_size
from sheaf.client import options
from sheaf.client.pieces import send_in_pieces
from sheaf.client.session import Session, request_for
from sheaf.client.user import User
from sheaf.contract.arguments import size
from sheaf.contract.file_formats import MAX_TEXT_BYTES, size_problem
from sheaf.contract.lenient_json import message_from
from sheaf.errors import Reason, SheafError
from sheaf.rpc import method_policy
from sheaf.rpc.channel import Channel, Reply

Documents = Mapping[str, str | bytes] | Iterable[tuple[str, str | bytes] | v1.DocumentWrite]

# Long enough for a server to restart in the middle of a walk.
_RETRY_SECONDS = 30


class Client:
    """Calls a running Sheaf. Threads may share it. A failed call raises `SheafError`."""

    def __init__(self, address: str = "127.0.0.1:7460", **connection: Unpack[options.Connection]) -> None:
        if unknown := connection.keys() - options.Connection.__annotations__.keys():
            raise TypeError(f"Client() got an unexpected keyword argument {min(unknown)!r}")
        tls = None
        if any(value for name, value in connection.items() if name.startswith("tls")):
            from sheaf.rpc.tls import Tls

            files = {
                name[4:]: str(value)
                for name, value in connection.items()
                if name.startswith("tls_") and value
            }
            tls = Tls(**files)
        indexer = connection.get("indexer") or f"{address.rpartition(':')[0] or address}:7461"
        key = connection.get("api_key", "")
        self._channels = {
            role: Channel(where, role, api_key=key, tls=tls)
            for role, where in (("assembler", address), ("indexer", indexer))
        }
        self.collection, self._timeout = connection.get("collection", ""), connection.get("timeout")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for channel in self._channels.values():
            channel.close()

    def write(
        self, documents: Documents, *, metadata: Mapping[str, str] | None = None, convert: bool = False
    ) -> list[v1.WriteResult]:
        """Stores any number of documents, in batches. A rejection is reported in that document's result.

        `metadata` goes to each of them, under any that a `DocumentWrite` has of its own. With `convert`, HTML,
        notebooks, mail and escaped JSON are converted too.
        """
        shared = message_from(v1.DocumentWrite, {"metadata": metadata, "convert": convert})
        results: list[v1.WriteResult] = []
        given = documents.items() if isinstance(documents, Mapping) else documents
        for batch in batched_by_size(_document_write(document, shared) for document in given):
            # A large file is a batch by itself.
            first = batch[0]
            if first.HasField("piece") or first.delete or (length := len(first.content)) <= MAX_TEXT_BYTES:
                results += self._write_batch(batch)
            elif error := size_problem(first.path, length, convert=first.convert):
                outcome, reason = v1.OUTCOME_REJECTED, error.reason
                results.append(
                    v1.WriteResult(path=first.path, outcome=outcome, message=str(error), reason=reason)
                )
            else:
                results.append(send_in_pieces(first, lambda piece: self._write_batch([piece])[0]))
        return results

    def _write_batch(self, writes: list[v1.DocumentWrite]) -> list[v1.WriteResult]:
        """Waits out overload, since failing would leave a long write half done."""
        reply = self._channel("indexer").call(
            v1.WriteDocumentsRequest(collection=self.collection, writes=writes),
            v1.WriteDocumentsResponse,
            timeout=self._timeout,
            retry_seconds=min(self._timeout or _RETRY_SECONDS, _RETRY_SECONDS),
        )
        return list(reply.results)

    def delete(self, *paths: str) -> list[v1.WriteResult]:
        return self.write(v1.DocumentWrite(path=path, delete=True) for path in paths)

    def collect(
        self, topic: str = "", **fields: Unpack[options.Collect]
    ) -> Generator[v1.CollectContextResponse, None, None]:
        """Yields a walk's batches, and resumes from the last token if the connection or the server fails.

        Batches are fetched lazily, so a loop that stops early pays only for the batches that it read, and
        only those reach the memory note.
        """
        request = message_from(
            v1.CollectContextRequest, {"collection": self.collection, "topic": topic, **fields}
        )
        left, request.max_batches = size("max_batches", request.max_batches, 2**31, 2**31), 1
        while left:
            # A stream of one batch is the same on the wire as a unary call.
            batch = self._channel("assembler").call(
                request,
                v1.CollectContextResponse,
                timeout=self._timeout,
                retry_seconds=_RETRY_SECONDS if request.continuation_token else 0,
            )
            request.continuation_token = batch.batch.continuation_token
            left = left - 1 if batch.batch.has_more else 0
            yield self._delivered(batch)

    def find(self, query: str, **fields: Unpack[options.Find]) -> v1.FindCandidatesResponse:
        return self._ask(v1.FindCandidatesResponse, query=query, **fields)

    def load_memory(
        self, memory_path: str = "", **fields: Unpack[options.LoadMemory]
    ) -> v1.LoadMemoryResponse:
        return self._ask(v1.LoadMemoryResponse, memory_path=memory_path, **fields)

    def read(self, path: str = "", **fields: Unpack[options.Read]) -> v1.ReadDocumentResponse:
        return self._ask(v1.ReadDocumentResponse, path=path, **fields)

    def search(self, query: str = "", **fields: Unpack[options.Search]) -> v1.SearchTextResponse:
        return self._ask(v1.SearchTextResponse, query=query, **fields)

    def status(self, **fields: Unpack[options.Status]) -> v1.GetStatusResponse:
        return self._ask(v1.GetStatusResponse, **fields)

    def validate(self, **fields: Unpack[options.Validate]) -> v1.ValidateResponse:
        return self._ask(v1.ValidateResponse, **fields)

    def retrieve(self, query: str, **fields: Unpack[options.Retrieve]) -> v1.RetrieveResponse:
        return self._ask(v1.RetrieveResponse, query=query, **fields)

    def sessions(self, **fields: Unpack[options.Sessions]) -> v1.ListSessionsResponse:
        return self._ask(v1.ListSessionsResponse, **fields)

    def session(self, session_id: str, *, user_id: str = "") -> Session:
        """A handle. The session itself is created by its first event, and `user_id` is then its owner."""
        return Session(self._ask, session_id, user_id)

    def user(self, user_id: str) -> User:
        return User(self._ask, user_id)

    def call(self, request: Message) -> Any:
        """Sends any unary request unchanged. Given a `v1.Call`, it sends the request inside."""
        if isinstance(request, v1.Call):
            request = getattr(request, request.WhichOneof("request") or "")
        method = method_policy.method_of(type(request))
        if method.server_streaming:
            raise SheafError(Reason.INVALID_ARGUMENT, f"{method.name} is a stream; use collect()")
        channel = self._channel(
            "indexer" if method.containing_service.name == "IndexerService" else "assembler"
        )
        return channel.call(request, GetMessageClass(method.output_type), timeout=self._timeout)

    def _channel(self, role: str) -> Channel:
        return self._channels[role]

    def _ask(self, reply_type: type[Reply], **fields: Any) -> Reply:
        reply: Reply = self.call(request_for(reply_type, {"collection": self.collection, **fields}))
        return reply

    def _delivered(self, batch: v1.CollectContextResponse) -> v1.CollectContextResponse:
        """A hook for subclasses, which see each batch before the caller does."""
        return batch


def _document_write(document: Any, shared: v1.DocumentWrite) -> v1.DocumentWrite:
    if isinstance(document, v1.DocumentWrite):
        write = v1.DocumentWrite(metadata=shared.metadata, convert=shared.convert)
        write.MergeFrom(document)
        return write
    path, content = document
    # A lone surrogate is then decoded as U+FFFD, with a warning, as it would in a file.
    data = content.encode(errors="surrogatepass") if isinstance(content, str) else content
    return v1.DocumentWrite(path=path, content=data, metadata=shared.metadata, convert=shared.convert)
