"""Real services on loopback, with short ways to call them."""

import uuid

import pytest

from sheaf import SheafError, v1
from sheaf_app.runtime.services import Services
from sheaf_app.settings import Settings


def error_of(call, *arguments, **keywords):
    with pytest.raises(SheafError) as raised:
        call(*arguments, **keywords)
    return raised.value


def reason_of(call, *arguments, **keywords):
    return error_of(call, *arguments, **keywords).reason


class Harness:
    """Calls go to `collection` unless they name another."""

    def __init__(self, services, collection="default"):
        self.services, self.collection = services, collection

    @classmethod
    def start(cls, data_dir, **settings):
        """Given `indexer`, only an assembler is started."""
        services = Services(Settings(data_dir=str(data_dir), **settings), discover=False)
        if "indexer" not in settings:
            services.start_indexer("127.0.0.1:0")
        services.start_assembler("127.0.0.1:0")
        return cls(services)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.services.close()

    def address(self, role):
        return self.services.servers[role].address

    def call(self, method, **fields):
        """Any unary RPC of the public contract, by name."""
        request = getattr(v1, f"{method}Request")(**{"collection": self.collection, **fields})
        on_indexer = method in v1.indexer_pb2.DESCRIPTOR.services_by_name["IndexerService"].methods_by_name
        channel = self.services.indexer if on_indexer else self.services.assembler
        return channel.call(request, getattr(v1, f"{method}Response"))

    def write(self, documents, **fields):
        """`documents` maps paths to text or bytes, or to None for a deletion."""
        writes = [
            v1.DocumentWrite(path=path, delete=True)
            if content is None
            else v1.DocumentWrite(
                path=path, content=content.encode() if isinstance(content, str) else content
            )
            for path, content in documents.items()
        ]
        return self.call("WriteDocuments", writes=writes, **fields)

    def find(self, query, **fields):
        return [candidate.path for candidate in self.call("FindCandidates", query=query, **fields).candidates]

    def ranking(self, query, **fields):
        found = self.call("FindCandidates", query=query, limit=10_000, **fields)
        return [(candidate.path, candidate.score) for candidate in found.candidates]

    def stream(self, topic="", **fields):
        request = v1.CollectContextRequest(**{"collection": self.collection, "topic": topic, **fields})
        return self.services.assembler.stream(request, v1.CollectContextResponse)

    def walk(self, topic="", **fields):
        return list(self.stream(topic, **fields))

    def batch(self, topic="", **fields):
        (batch,) = self.walk(topic, max_batches=1, **fields)
        return batch

    def after(self, batch, **fields):
        """The next batch, asked for with the token alone."""
        return self.batch(
            **{"collection": "", "continuation_token": batch.batch.continuation_token, **fields}
        )


def on_new_collections(shared):
    """A function that makes harnesses on the services of `shared`, each with an empty collection."""
    return lambda: Harness(shared.services, uuid.uuid4().hex[:8])
