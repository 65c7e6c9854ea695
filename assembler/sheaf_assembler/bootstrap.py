"""Puts the assembler together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from sheaf.cache.protocol import Cache
from sheaf.rpc.channel import Channel
from sheaf_assembler.paging.signer import Signer
from sheaf_assembler.rpc.assembler_service import AssemblerServicer
from sheaf_assembler.rpc.session_service import SessionServicer
from sheaf_assembler.rpc.user_service import UserServicer
from sheaf_assembler.users import Users


@contextmanager
def assembler_servicers(
    indexer: Channel, cache: Cache, signing_keys: Sequence[str] = ()
) -> Iterator[dict[str, object]]:
    signer = Signer(indexer, signing_keys)
    assembler = AssemblerServicer(indexer, cache, signer)
    with closing(SessionServicer(indexer, signer)) as sessions:
        yield {
            "sheaf.v1.AssemblerService": assembler,
            "sheaf.internal.v1.ExplainService": assembler,
            "sheaf.v1.SessionService": sessions,
            "sheaf.v1.UserService": UserServicer(Users(indexer, signer)),
        }
