"""Reorders the best matches by what BM25 cannot see: links between them, and how alike they are."""
