"""The indexer: keeps the store and the index, and ranks."""
