"""Composes the context window: the messages that fit a budget. It does no I/O."""
