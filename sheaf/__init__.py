"""Sheaf: verbatim, cited evidence for AI agents, inside a budget that is never exceeded."""

from sheaf.errors import SheafError

__all__ = ["SheafError"]
