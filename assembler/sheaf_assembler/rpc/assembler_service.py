"""`AssemblerService` and `ExplainService`."""

from __future__ import annotations

from collections.abc import Iterator

from sheaf import v1
from sheaf.cache.protocol import Cache
from sheaf.internal.v1 import ExplainRequest, ExplainResponse
from sheaf.rpc.channel import Channel
from sheaf_assembler.browse import Browser
from sheaf_assembler.collect.stream import BatchStreamer
from sheaf_assembler.memory import note_client
from sheaf_assembler.paging.signer import Signer
from sheaf_assembler.retrieve import retrieve


class AssemblerServicer:
    def __init__(self, indexer: Channel, cache: Cache, signer: Signer) -> None:
        self._indexer = indexer
        self._streamer = BatchStreamer(indexer, cache, signer)
        self._browser = Browser(indexer, signer)

    def CollectContext(self, request: v1.CollectContextRequest) -> Iterator[v1.CollectContextResponse]:
        return self._streamer.walk(request)

    def Explain(self, request: ExplainRequest) -> ExplainResponse:
        return self._streamer.explain(request)

    def LoadMemory(self, request: v1.LoadMemoryRequest) -> v1.LoadMemoryResponse:
        return note_client.load(self._indexer, request)

    def ReadDocument(self, request: v1.ReadDocumentRequest) -> v1.ReadDocumentResponse:
        return self._browser.read(request)

    def SearchText(self, request: v1.SearchTextRequest) -> v1.SearchTextResponse:
        return self._browser.search(request)

    def GetStatus(self, request: v1.GetStatusRequest) -> v1.GetStatusResponse:
        return self._browser.status(request)

    def Validate(self, request: v1.ValidateRequest) -> v1.ValidateResponse:
        return self._browser.validate(request)

    def Retrieve(self, request: v1.RetrieveRequest) -> v1.RetrieveResponse:
        return retrieve(self._indexer, request)
