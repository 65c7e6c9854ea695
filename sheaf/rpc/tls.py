"""TLS for both ends of a connection, from PEM files."""

from __future__ import annotations

import ssl
from dataclasses import dataclass
from pathlib import Path

import grpc

from sheaf.errors import Reason, SheafError


@dataclass(frozen=True, slots=True)
class Tls:
    # This process's own certificate, as a server and as a client.
    cert: str = ""
    key: str = ""
    # The CA for servers' certificates. Empty: the public CAs.
    ca: str = ""
    # The CA for clients' certificates. Empty: clients need no certificate.
    client_ca: str = ""
    server_name: str = ""

    def __post_init__(self) -> None:
        """Checks the files, since gRPC would report a bad one only as a port that cannot be opened."""
        if bool(self.cert) != bool(self.key) or (self.client_ca and not self.cert):
            raise SheafError(
                Reason.INVALID_ARGUMENT, "TLS needs both a certificate and its key: --tls-cert, --tls-key"
            )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        for files in ((self.cert, self.key), (self.ca,), (self.client_ca,)):
            try:
                if files[0] and len(files) == 2:
                    context.load_cert_chain(*files, password="")
                elif files[0]:
                    context.load_verify_locations(files[0])
            except OSError as error:
                problem = f"cannot use {' with '.join(files)} for TLS: {error.strerror}"
                raise SheafError(
                    Reason.INVALID_ARGUMENT, f"{problem}; give PEM files, the key unencrypted"
                ) from None

    def for_server(self) -> grpc.ServerCredentials:
        identity = (Path(self.key).read_bytes(), Path(self.cert).read_bytes())
        return grpc.ssl_server_credentials([identity], _read(self.client_ca), bool(self.client_ca))

    def for_channel(self) -> grpc.ChannelCredentials:
        return grpc.ssl_channel_credentials(_read(self.ca), _read(self.key), _read(self.cert))


def _read(path: str) -> bytes | None:
    return Path(path).read_bytes() if path else None
