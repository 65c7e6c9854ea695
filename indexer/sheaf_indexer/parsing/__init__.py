"""Turns a file's bytes into a document. Plain functions over plain data."""
