"""Stands before the real OpenSearch, to add what it will not do on demand: faults, delays, TLS and a login."""

import json
import ssl
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Request(NamedTuple):
    verb: str
    path: str
    body: bytes
    authorization: str


def refusal(status, kind):
    return lambda _: (status, {"error": {"type": kind, "root_cause": [{"type": kind, "reason": ""}]}})


def meanwhile(proxy, fragment, action):
    def act(_):
        action()

    proxy.on(fragment, act)


class _Rule(NamedTuple):
    fragment: str
    answer: Callable[[Request], tuple[int, dict] | None]
    lasting: bool = False


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, body, self.headers.get("Authorization", ""))
        status, reply = self.server.answer(request)
        content = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PUT = do_POST = do_DELETE = _relay

    def log_message(self, *_):
        pass


class Proxy(ThreadingHTTPServer):
    def __init__(self, opensearch, identity=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self._opensearch, self._rules, self._lock = opensearch, [], threading.Lock()
        self.url = f"{'https' if identity else 'http'}://127.0.0.1:{self.server_port}"
        self.requests = []
        if identity:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*identity)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def on(self, fragment, answer, times=1):
        """`answer` takes the next requests with `fragment` in their path or body. Its None lets one through."""
        self._rules += [_Rule(fragment, answer)] * times

    def always(self, fragment, answer):
        """Until `heal`, since background checks would use up any number of times."""
        self._rules.append(_Rule(fragment, answer, lasting=True))

    @property
    def is_spent(self):
        return not self._rules

    def heal(self):
        self._rules = []

    def forward(self, request):
        status, reply = self._opensearch.send(request.verb, request.path, request.body)
        return status, json.loads(reply)

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            text = request.path + request.body.decode()
            rule = next((rule for rule in self._rules if rule.fragment in text), None)
            if rule and not rule.lasting:
                self._rules.remove(rule)
        return (rule and rule.answer(request)) or self.forward(request)
