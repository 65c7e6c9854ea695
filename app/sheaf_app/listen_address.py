"""Where a server listens, and whether that is safe."""

from __future__ import annotations

import ipaddress
import socket

from sheaf.errors import Reason, SheafError
from sheaf_app.settings import Settings


def address_of(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host and host[0] != "[" else f"{host}:{port}"


def is_loopback(host: str) -> bool:
    try:
        found = socket.getaddrinfo(host.strip("[]"), None)
    except (OSError, UnicodeError):
        return False
    return all(ipaddress.ip_address(address[4][0]).is_loopback for address in found)


def check_listen_address(settings: Settings, *, has_keys: bool) -> None:
    if not (has_keys or settings.tls_client_ca or settings.insecure or is_loopback(settings.host)):
        raise SheafError(
            Reason.INVALID_ARGUMENT,
            f"on {settings.host}, anyone who can reach this machine could read and delete everything; "
            "give --api-keys-file or --tls-client-ca, or accept that with --insecure",
        )
