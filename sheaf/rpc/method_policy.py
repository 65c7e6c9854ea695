"""Facts about each RPC: its path, whether it writes, and whether it is safe to retry."""

from __future__ import annotations

from typing import Any

from google.protobuf.message import Message

from sheaf import v1
from sheaf.contract.arguments import DEFAULT_COLLECTION
from sheaf.v1 import assembler_pb2, indexer_pb2, session_pb2, user_pb2

# An RPC that is not listed counts as a write, and is not retried.
_READS = frozenset(
    """FindCandidates ListCollections CollectContext LoadMemory ReadDocument SearchText GetStatus Validate Retrieve
    ListEvents ReadEvent BuildPrompt DescribeContext ListSessions GetSession ListFacts
    Gather GetSigningKey GetSettings GetNote ReadText ListItems ScanLog GatherSession ScanSessions FederatedSearch
    ScanFacts Ping Explain""".split()  # noqa: SIM905
)
# These are idempotent, and a late duplicate cannot undo another caller's write.
_REPEATABLE_WRITES = frozenset(("PutSettings", "PutNote", "PutSummaryTree", "CompactSession"))
# See backpressure.py. Folder sync is exempt, since it has at most three writes in flight.
THROTTLED = frozenset(("WriteDocuments",))
# Delegated calls use this path prefix, so that a server too old to check the delegation header rejects them.
DELEGATED = "/delegated."
# Internal RPCs as release 0.1 names them. They are served under both names and called by these, so that an
# assembler and an indexer of adjacent releases work together. The release after 0.2 may call the new
# names, and the one after that may stop serving these.
_FORMER_NAMES = {
    "DeleteLog": "Forget",
    "FederatedSearch": "FindLeads",
    "PutSummaryTree": "PutDigest",
    "UpdateLog": "Configure",
}


def public_services() -> list[Any]:
    modules = (indexer_pb2, assembler_pb2, session_pb2, user_pb2)
    return [service for module in modules for service in module.DESCRIPTOR.services_by_name.values()]


def method_of(request_type: type[Message]) -> Any:
    """Each RPC has a request message of its own, so the message names the RPC."""
    wanted = request_type.DESCRIPTOR
    services = [*wanted.file.services_by_name.values(), *public_services()]
    return next(method for service in services for method in service.methods if method.input_type is wanted)


def method_path(method: Any) -> str:
    """The path at which the method is called."""
    return served_paths(method)[-1]


def served_paths(method: Any) -> list[str]:
    names = filter(None, [method.name, _FORMER_NAMES.get(method.name)])
    return [f"/{method.containing_service.full_name}/{name}" for name in names]


def name_of(request: Message) -> str:
    return str(request.DESCRIPTOR.name).removesuffix("Request")


def collection_of(request: Any) -> str:
    """Empty if the request is not about one collection, or if only its token names the collection."""
    if not hasattr(request, "collection") or request.collection:
        return getattr(request, "collection", "")
    lists_collections = isinstance(request, v1.ListCollectionsRequest) or (
        isinstance(request, v1.GetStatusRequest) and request.view == v1.STATUS_VIEW_COLLECTIONS
    )
    resumes = getattr(request, "continuation_token", "") or getattr(request, "cursor", "")
    return "" if lists_collections or resumes else DEFAULT_COLLECTION


def writes(request: Message) -> bool:
    if isinstance(request, v1.CollectContextRequest):
        return request.memory_mode in (v1.MEMORY_MODE_VAULT_NOTE, v1.MEMORY_MODE_BOTH)
    return name_of(request) not in _READS


def is_repeatable(request: Any) -> bool:
    name = name_of(request)
    if name in ("Append", "AppendEvents"):
        return all(getattr(item, "event", item).event_id for item in request.events)
    # Retrying a health check would hide the failure that it looks for.
    return name != "Ping" and (name in _READS or name in _REPEATABLE_WRITES)


def is_repeatable_after_shedding(request: Any) -> bool:
    # These go straight to the indexer, which sheds before any work. An assembler's write may be half done.
    return name_of(request) in THROTTLED or is_repeatable(request)
