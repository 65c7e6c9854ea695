"""Splits passages into sentences, ranks them and cites them. It does no I/O."""
