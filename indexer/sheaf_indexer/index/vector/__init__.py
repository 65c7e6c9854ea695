"""Finds the vectors nearest to a query. Each index is derived from the vectors in the store."""
