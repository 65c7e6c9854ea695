"""Turns a file's bytes into a parsed document. It does no I/O."""
