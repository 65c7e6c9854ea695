"""Notes whose questions share no word with them, and a server for real models whose faults a test can set."""

import json
import threading
import time
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sheaf_indexer.inference.catalog import Choice, open_embedder, open_reranker
from tests.support.processes import eventually

NOTES = {
    "home/car.md": "# Automobile\n\nIf the engine refuses to turn over, the battery is flat. Use jump leads.\n",
    "home/bread.md": "# Loaves\n\nKnead the dough well, let the yeast work overnight, then use a hot oven.\n",
    "home/plants.md": "# Ferns\n\nKeep the soil moist and the pot away from direct sun, or the fronds turn brown.\n",
    "work/pay.md": "# Salary\n\nWages reach your bank account on the twenty-fifth of each month.\n",
    "work/leave.md": "# Holidays\n\nEach employee has thirty days of paid leave a year, agreed with a manager.\n",
    "work/login.md": "# Credentials\n\nA forgotten password is reset by the service desk if you show a badge.\n",
}
QUESTIONS = {
    "my car will not start": "home/car.md",
    "baking sourdough": "home/bread.md",
    "vacation allowance": "work/leave.md",
    "locked out, cannot sign in": "work/login.md",
}
CAR = "vehicle will not start"


def embedded(sheaf):
    """Waits until nothing is pending, and gives the status."""
    eventually(lambda: not sheaf.call("GetStatus").embedding.pending, 90)
    return sheaf.call("GetStatus").embedding


@cache
def embedder(name="english"):
    return open_embedder(Choice(name), "", 1)


@cache
def reranker(name="english"):
    return open_reranker(Choice(name), "")


class ModelServer(ThreadingHTTPServer):
    """OpenAI's embeddings route and a rerank route. `before` may wait, or return a status and headers to fail with."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.settings = {"embedding_model": "small", "embedding_url": self.url}
        self.before = lambda inputs: None
        self.vectors = lambda inputs: embedder().queries(inputs, 60)
        # The time, the inputs and the authorization of each request, and the inputs that were answered.
        self.requests, self.answered = [], []

    def __enter__(self):
        embedder()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A caller that has stopped waiting closes its connection."""

    def passages(self):
        """A passage is embedded under its heading, and no query or probe has a line end."""
        return [text for text in self.answered if "\n" in text]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        inputs = body.get("input") or body["documents"]
        server.requests.append((time.monotonic(), inputs, self.headers["Authorization"]))
        status, headers = server.before(inputs) or (
            200 if self.path in ("/v1/embeddings", "/v1/rerank") else 404,
            {},
        )
        reply = {"error": {"message": f"refused {inputs}"}}
        if status == 200 and "input" in body:
            results = [
                {"index": n, "embedding": row.tolist()} for n, row in enumerate(server.vectors(inputs))
            ]
            reply = {"data": results[::-1]}
            server.answered += inputs
        elif status == 200:
            logits = reranker().logits(body["query"], inputs, 60).tolist()
            reply = {
                "results": [
                    {"index": n, "relevance_score": 1 / (1 + 2.718**-x)} for n, x in enumerate(logits)
                ]
            }
        data = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
