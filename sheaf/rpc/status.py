"""Converts between `SheafError` and a gRPC status with `ErrorInfo` details."""

from __future__ import annotations

from typing import cast

import grpc

from sheaf.errors import SheafError

_DOMAIN = "sheaf"
_DETAILS_KEY = "grpc-status-details-bin"
# A status travels in HTTP/2 trailers, which clients cap at 8 KiB.
_MAX_MESSAGE_BYTES = 1200


def set_status(
    context: grpc.ServicerContext, error: SheafError, trailers: tuple[tuple[str, str], ...]
) -> None:
    from google.rpc import error_details_pb2, status_pb2

    message = error.message.encode(errors="replace")[:_MAX_MESSAGE_BYTES].decode(errors="ignore")
    status = status_pb2.Status(code=error.code.value[0], message=message)
    info = error_details_pb2.ErrorInfo(reason=error.reason, domain=_DOMAIN, metadata=error.metadata)
    status.details.add().Pack(info)
    context.set_trailing_metadata(((_DETAILS_KEY, status.SerializeToString()), *trailers))
    context.set_details(message)
    context.set_code(error.code)


def from_rpc_error(error: grpc.RpcError) -> SheafError:
    """A status without details, such as a missed deadline, takes its code's name as its reason."""
    from google.rpc import error_details_pb2, status_pb2

    code, message = error.code(), error.details() or ""
    for key, value in cast("tuple[tuple[str, bytes], ...]", error.trailing_metadata() or ()):
        if key == _DETAILS_KEY:
            info = error_details_pb2.ErrorInfo()
            if any(detail.Unpack(info) for detail in status_pb2.Status.FromString(value).details):
                return SheafError(info.reason, message, dict(info.metadata), code)
    return SheafError(code.name, message, code=code)
