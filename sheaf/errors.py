"""The one error type, and its form on the wire."""

from __future__ import annotations

from enum import StrEnum, auto

import grpc


class Reason(StrEnum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        return name

    TOPIC_REQUIRED = auto()
    BUDGET_TOO_SMALL = auto()
    LIMIT_EXCEEDED = auto()
    INVALID_PATH = auto()
    INVALID_ARGUMENT = auto()
    NOT_TEXT = auto()
    MEMORY_NOTE = auto()
    UNREADABLE = auto()
    UNWRITABLE = auto()
    TOKEN_INVALID = auto()
    TOKEN_STALE = auto()
    SUPERSEDED = auto()
    NOTHING_FOUND = auto()
    COLLECTION_NOT_FOUND = auto()
    DOCUMENT_NOT_FOUND = auto()
    SESSION_NOT_FOUND = auto()
    EVENT_NOT_FOUND = auto()
    FACT_NOT_FOUND = auto()
    EVENT_CONFLICT = auto()
    OWNER_MISMATCH = auto()
    FOLDER_MISMATCH = auto()
    NOT_A_MEMORY_NOTE = auto()
    MODEL_REQUIRED = auto()
    MODEL_UNAVAILABLE = auto()
    STORE_UNUSABLE = auto()
    DISK_FULL = auto()
    UNAUTHENTICATED = auto()
    PERMISSION_DENIED = auto()
    OVERLOADED = auto()
    UNAVAILABLE = auto()
    INTERNAL = auto()


_CODES: dict[str, grpc.StatusCode] = {
    Reason.TOKEN_STALE: grpc.StatusCode.ABORTED,
    Reason.SUPERSEDED: grpc.StatusCode.ABORTED,
    Reason.COLLECTION_NOT_FOUND: grpc.StatusCode.NOT_FOUND,
    Reason.DOCUMENT_NOT_FOUND: grpc.StatusCode.NOT_FOUND,
    Reason.SESSION_NOT_FOUND: grpc.StatusCode.NOT_FOUND,
    Reason.EVENT_NOT_FOUND: grpc.StatusCode.NOT_FOUND,
    Reason.FACT_NOT_FOUND: grpc.StatusCode.NOT_FOUND,
    Reason.OWNER_MISMATCH: grpc.StatusCode.FAILED_PRECONDITION,
    Reason.EVENT_CONFLICT: grpc.StatusCode.ALREADY_EXISTS,
    Reason.FOLDER_MISMATCH: grpc.StatusCode.FAILED_PRECONDITION,
    Reason.NOT_A_MEMORY_NOTE: grpc.StatusCode.FAILED_PRECONDITION,
    Reason.MODEL_REQUIRED: grpc.StatusCode.FAILED_PRECONDITION,
    Reason.MODEL_UNAVAILABLE: grpc.StatusCode.FAILED_PRECONDITION,
    Reason.STORE_UNUSABLE: grpc.StatusCode.FAILED_PRECONDITION,
    Reason.DISK_FULL: grpc.StatusCode.RESOURCE_EXHAUSTED,
    Reason.UNAUTHENTICATED: grpc.StatusCode.UNAUTHENTICATED,
    Reason.PERMISSION_DENIED: grpc.StatusCode.PERMISSION_DENIED,
    Reason.OVERLOADED: grpc.StatusCode.RESOURCE_EXHAUSTED,
    Reason.UNAVAILABLE: grpc.StatusCode.UNAVAILABLE,
    Reason.INTERNAL: grpc.StatusCode.INTERNAL,
}


class SheafError(Exception):
    """A failed call. Programs branch on `reason`; `message` names the cause and the fix."""

    def __init__(
        self,
        reason: str,
        message: str,
        metadata: dict[str, str] | None = None,
        code: grpc.StatusCode | None = None,
    ) -> None:
        super().__init__(reason, message, metadata, code)
        self.reason = str(reason)
        self.message = message
        self.metadata = metadata or {}
        self.code = code or _CODES.get(reason, grpc.StatusCode.INVALID_ARGUMENT)

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"


def quoted(text: str, limit: int = 120) -> str:
    """A caller's text as it may stand in a message: short, with control characters escaped."""
    return repr(text if len(text) <= limit else text[:limit] + "…")


def cannot_listen(address: str) -> SheafError:
    problem = f"cannot listen on {address}: the port is taken, or the host is not this machine's"
    return SheafError(Reason.UNAVAILABLE, problem)


def install_advice(extra: str) -> str:
    return f"install Sheaf again with it, as `pip install '.[{extra}]'` does in a checkout"


def missing_extra(option: str, extra: str) -> SheafError:
    advice = install_advice(extra)
    return SheafError(Reason.INVALID_ARGUMENT, f"{option} needs the extra sheaf-context[{extra}]; {advice}")
