"""API keys, and what each may do."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sheaf.contract.arguments import collection_name
from sheaf.errors import Reason, SheafError, quoted
from sheaf.rpc import method_policy

ANY_COLLECTION = "*"
# A gateway calls with a key of its own, and passes its caller's rights in this header.
DELEGATION_HEADER = "x-sheaf-caller"
_MIN_KEY_CHARS = 16
_FIELDS = {"name", "key", "key_sha256", "collections", "access"}
# The command calls these internal services from users' machines, so they check keys as the public ones do.
_FOR_THE_COMMAND = ("MirrorService", "ExplainService")


def is_for_services(service: Any) -> bool:
    return ".internal." in service.full_name and service.name not in _FOR_THE_COMMAND


@dataclass(frozen=True, slots=True)
class Caller:
    name: str
    collections: frozenset[str]
    may_write: bool
    # The assembler, which checks its own callers.
    is_service: bool = False

    def sees(self, collection: str) -> bool:
        return ANY_COLLECTION in self.collections or collection in self.collections

    def to_header(self) -> str:
        return json.dumps([self.name, sorted(self.collections), self.may_write], separators=(",", ":"))

    @classmethod
    def from_header(cls, header: str) -> Caller:
        try:
            name, collections, may_write = json.loads(header)
            return cls(str(name), frozenset(map(str, collections)), may_write is True)
        except (ValueError, TypeError, RecursionError):
            return NOBODY

    def within(self, other: Caller) -> Caller:
        """The intersection of both callers' rights. It cannot add any, so anyone may send the header."""
        shared = {
            name for name in self.collections | other.collections if self.sees(name) and other.sees(name)
        }
        return Caller(self.name, frozenset(shared), self.may_write and other.may_write)

    def check_service(self, service: Any) -> None:
        if is_for_services(service) and not self.is_service:
            raise SheafError(
                Reason.PERMISSION_DENIED, "only the assembler makes this call, with the service key"
            )

    def check(self, request: Any) -> None:
        """A request with only a token names no collection. `admit_resumed` checks it once it is decoded."""
        if self.is_service:
            return
        if not self.may_write and method_policy.writes(request):
            raise SheafError(
                Reason.PERMISSION_DENIED, f"the key {quoted(self.name)} may only read, and this call writes"
            )
        if (name := method_policy.collection_of(request)) and not self.sees(collection_name(name)):
            problem = f"the key {quoted(self.name)} is not for the collection {quoted(name)}"
            raise SheafError(Reason.PERMISSION_DENIED, problem)


NOBODY = Caller("", frozenset(), may_write=False)
ANYONE = Caller("", frozenset([ANY_COLLECTION]), may_write=True, is_service=True)
_SERVICE = Caller("service", frozenset([ANY_COLLECTION]), may_write=True, is_service=True)


class Keys:
    """With no keys at all, anyone may do anything."""

    def __init__(self, listed: Sequence[Any] = (), service_keys: Sequence[str] = ()) -> None:
        # Looked up by hash, so that timing reveals nothing about a key.
        self._callers = {_hashed(_checked_key(key, "the service key")): _SERVICE for key in service_keys}
        for number, entry in enumerate(listed, 1):
            digest, caller = _read_entry(entry, f"API key {number}")
            if self._callers.setdefault(digest, caller) is not caller:
                raise SheafError(Reason.INVALID_ARGUMENT, f"API key {number} repeats another key")

    def __bool__(self) -> bool:
        return bool(self._callers)

    def caller(self, authorization: str) -> Caller:
        if not self._callers:
            return ANYONE
        scheme, _, key = authorization.partition(" ")
        if scheme.lower() == "bearer" and (caller := self._callers.get(_hashed(key.strip()))):
            return caller
        problem = "this server does not know the API key" if authorization else "this server needs an API key"
        raise SheafError(
            Reason.UNAUTHENTICATED, f"{problem}; send `authorization: Bearer KEY`, or pass --api-key"
        )


def _hashed(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def _checked_key(key: Any, which: str) -> str:
    if not (isinstance(key, str) and len(key) >= _MIN_KEY_CHARS and re.fullmatch(r"[!-~]+", key)):
        raise SheafError(
            Reason.INVALID_ARGUMENT,
            f"{which} must be {_MIN_KEY_CHARS} or more ASCII characters, without spaces",
        )
    return key


def _read_entry(entry: Any, which: str) -> tuple[str, Caller]:
    if not isinstance(entry, dict) or entry.keys() - _FIELDS or ("key" in entry) == ("key_sha256" in entry):
        problem = "must have `key` or `key_sha256`, `collections` and `access`, and may have `name`"
    elif entry.get("access") not in ("read", "write"):
        problem = "must have `access: read` or `access: write`"
    elif not (
        isinstance(names := entry.get("collections"), list)
        and names
        and all(isinstance(n, str) for n in names)
    ):
        problem = f'must list its `collections`; "{ANY_COLLECTION}" stands for all'
    elif "key" not in entry and not re.fullmatch("[0-9a-fA-F]{64}", str(entry["key_sha256"])):
        problem = "must have 64 hex digits as its `key_sha256`"
    else:
        digest = (
            _hashed(_checked_key(entry["key"], which)) if "key" in entry else str(entry["key_sha256"]).lower()
        )
        return digest, Caller(str(entry.get("name", which)), frozenset(names), entry["access"] == "write")
    raise SheafError(Reason.INVALID_ARGUMENT, f"{which} {problem}")
