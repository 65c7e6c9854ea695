"""Logs, metrics and traces. None of them ever holds a document's text, a query or a secret."""
