"""What the HTTP and MCP gateways share: the web server, its Host, Origin and key checks, and error bodies."""

from __future__ import annotations

import ipaddress
import socket
import ssl
import threading
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from sheaf.errors import Reason, SheafError, cannot_listen, quoted
from sheaf.rpc.auth import Keys
from sheaf_app.listen_address import address_of, is_loopback
from sheaf_app.settings import Settings, listed

_STATUSES = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "UNIMPLEMENTED": 404,
    "ABORTED": 409,
    "ALREADY_EXISTS": 409,
    "RESOURCE_EXHAUSTED": 429,
    "CANCELLED": 499,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}


def error_form(error: SheafError) -> dict[str, Any]:
    described = {
        "status": error.code.name,
        "reason": error.reason,
        "message": error.message,
        "metadata": error.metadata,
    }
    return {"error": {"code": _STATUSES.get(error.code.name, 500), **described}}


def error_response(error: SheafError) -> JSONResponse:
    form = error_form(error)
    challenge = {"WWW-Authenticate": "Bearer"} if error.reason == Reason.UNAUTHENTICATED else None
    return JSONResponse(form, form["error"]["code"], challenge)


class _Guard:
    """Rejects cross-site requests from browsers, and checks the API key before any body is read."""

    def __init__(self, app: ASGIApp, settings: Settings, keys: Keys) -> None:
        self._app, self._keys = app, keys
        self._hosts = {"localhost", settings.host.lower(), *map(str.lower, listed(settings.http_hosts))}
        self._origins = set(listed(settings.http_origins))
        self._is_local = is_loopback(settings.host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["type"] != "lifespan":
                self._check(Headers(scope=scope))
        except SheafError as error:
            return await error_response(error)(scope, receive, send)
        return await self._app(scope, receive, send)

    def _check(self, headers: Headers) -> None:
        if not self._is_ours(host := headers.get("host", "")):
            raise SheafError(Reason.PERMISSION_DENIED, f"the Host {quoted(host)} is not in --http-hosts")
        # A plain GET, such as for an image, has no Origin, but browsers still send Sec-Fetch-Site.
        origin = headers.get("origin")
        if origin not in self._origins and (
            origin is not None or headers.get("sec-fetch-site", "none") != "none"
        ):
            raise SheafError(
                Reason.PERMISSION_DENIED, "a web page may call only if its Origin is in --http-origins"
            )
        self._keys.caller(headers.get("authorization", ""))

    def _is_ours(self, host: str) -> bool:
        """Guards against DNS rebinding, which works with a host name but not with an IP address."""
        try:
            name = "" if "@" in host else urlsplit(f"//{host}").hostname or ""
            return name in self._hosts or ipaddress.ip_address(name).is_loopback or not self._is_local
        except ValueError:
            return False


class WebServer:
    def __init__(self, app: ASGIApp, settings: Settings, keys: Keys) -> None:
        host, port = settings.host.strip("[]"), settings.http_port or 0
        app = _Guard(app, settings, keys)
        if origins := listed(settings.http_origins):
            app = CORSMiddleware(app, origins, allow_methods=["*"], allow_headers=["*"])
        tls = settings.tls_files
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=max(int(settings.drain_timeout), 1),
            ssl_certfile=(tls and tls.cert) or None,
            ssl_keyfile=(tls and tls.key) or None,
            ssl_ca_certs=settings.tls_client_ca or None,
            ssl_cert_reqs=ssl.CERT_REQUIRED if settings.tls_client_ca else ssl.CERT_NONE,
        )
        try:
            listener = socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            )
        except OSError:
            raise cannot_listen(address_of(host, port)) from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.address = address_of(host, listener.getsockname()[1])
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), name="http", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join()
