"""Sheaf as a LlamaIndex retriever. It needs `llama-index-core`.

Run `python examples/llamaindex_retriever.py examples/notes "how do we rotate keys?"`.
"""

import sys

from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode

import sheaf_app
from sheaf import Client


class SheafRetriever(BaseRetriever):
    """Returns the passages of one batch. Each scores the reciprocal of its document's rank."""

    def __init__(self, client: Client, max_tokens: int = 2000) -> None:
        super().__init__()
        self._client, self._max_tokens = client, max_tokens

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        batch = next(self._client.collect(query_bundle.query_str, max_tokens=self._max_tokens))
        nodes = []
        for rank, document in enumerate(batch.documents, 1):
            for passage in document.passages:
                place = {
                    "source": document.path,
                    "start_line": passage.start_line,
                    "end_line": passage.end_line,
                }
                node = TextNode(
                    id_=f"{document.path}#{passage.start_offset}", text=passage.text, extra_info=place
                )
                nodes.append(NodeWithScore(node=node, score=1 / rank))
        return nodes


if __name__ == "__main__":
    with sheaf_app.open(sys.argv[1]) as sheaf:
        for found in SheafRetriever(sheaf).retrieve(sys.argv[2]):
            print(found.metadata, found.text, sep="\n", end="\n\n")
