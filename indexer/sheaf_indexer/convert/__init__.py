"""Turns PDF, Office and other formats into Markdown. Only `detection` works without the `documents` extra."""
