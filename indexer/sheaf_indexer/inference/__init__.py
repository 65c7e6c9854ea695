"""Embedding models and rerankers, in this process or behind a URL. Most modules here need the `semantic` extra."""
