"""The assembler's gRPC services. They only translate."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from sheaf import v1
from sheaf.cache import Cache
from sheaf.rpc.link import Link
from sheaf_assembler.browsing import Browser
from sheaf_assembler.collect.walking import Walker
from sheaf_assembler.memory import keeping
from sheaf_assembler.retrieving import retrieve
from sheaf_assembler.sessions.compacting import Compactor
from sheaf_assembler.sessions.servicer import SessionServicer
from sheaf_assembler.signing import Signer


class AssemblerServicer:
    def __init__(self, indexer: Link, cache: Cache, signer: Signer) -> None:
        self._indexer = indexer
        self._walker = Walker(indexer, cache, signer)
        self._browser = Browser(indexer, signer)

    def CollectContext(self, request: v1.CollectContextRequest) -> Iterator[v1.CollectContextResponse]:
        return self._walker.walk(request)

    def LoadMemory(self, request: v1.LoadMemoryRequest) -> v1.LoadMemoryResponse:
        return keeping.load(self._indexer, request)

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


@contextmanager
def assembler_servicers(
    indexer: Link, cache: Cache, signing_keys: Sequence[str] = ()
) -> Iterator[dict[str, object]]:
    signer = Signer(indexer, signing_keys)
    with closing(Compactor(indexer)) as compactor:
        yield {
            "sheaf.v1.AssemblerService": AssemblerServicer(indexer, cache, signer),
            "sheaf.v1.SessionService": SessionServicer(indexer, signer, compactor),
        }
