"""Sheaf as a LangChain retriever. It needs `langchain-core`.

Run `python examples/langchain_retriever.py examples/notes "how do we rotate keys?"`.
"""

import sys

from langchain_core.callbacks import CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever

import sheaf_app
from sheaf import Client


class SheafRetriever(BaseRetriever):
    """Returns the passages of one batch, the best document's first."""

    client: Client
    max_tokens: int = 2000

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun
    ) -> list[Document]:
        batch = next(self.client.collect(query, max_tokens=self.max_tokens))
        return [
            Document(
                passage.text,
                metadata={
                    "source": document.path,
                    "start_line": passage.start_line,
                    "end_line": passage.end_line,
                },
            )
            for document in batch.documents
            for passage in document.passages
        ]


if __name__ == "__main__":
    with sheaf_app.open(sys.argv[1]) as sheaf:
        for found in SheafRetriever(client=sheaf).invoke(sys.argv[2]):
            print(found.metadata, found.page_content, sep="\n", end="\n\n")
