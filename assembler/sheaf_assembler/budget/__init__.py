"""Caps on a reply, and the tokenizers that measure it."""
