"""A process that takes a peer from files to an index on disk, as `sheaf index` does: PEER FOLDER OUTPUT."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path

from benchmarks.speed.corpus import passages_of, read_files


def _whoosh(files: Mapping[str, bytes], output: Path) -> None:
    from whoosh import analysis, fields, index

    schema = fields.Schema(body=fields.TEXT(analyzer=analysis.StemmingAnalyzer()))
    with index.create_in(str(output), schema).writer() as writer:
        for passage in passages_of(files):
            writer.add_document(body=passage)


def _llamaindex(files: Mapping[str, bytes], output: Path) -> None:
    from llama_index.core import Document
    from llama_index.core.node_parser import SentenceSplitter
    from llama_index.retrievers.bm25 import BM25Retriever

    documents = [Document(id_=path, text=content.decode(errors="replace")) for path, content in files.items()]
    nodes = SentenceSplitter(chunk_size=256, chunk_overlap=0).get_nodes_from_documents(documents)
    BM25Retriever.from_defaults(nodes=nodes).persist(str(output), show_progress=False)


def _llamaindex_on_passages(files: Mapping[str, bytes], output: Path) -> None:
    from llama_index.core.schema import TextNode
    from llama_index.retrievers.bm25 import BM25Retriever

    nodes = [TextNode(text=text) for text in passages_of(files)]
    BM25Retriever.from_defaults(nodes=nodes).persist(str(output), show_progress=False)


_PEERS = {"whoosh": _whoosh, "llamaindex": _llamaindex, "llamaindex-on-passages": _llamaindex_on_passages}

if __name__ == "__main__":
    _PEERS[sys.argv[1]](read_files(Path(sys.argv[2])), Path(sys.argv[3]))
