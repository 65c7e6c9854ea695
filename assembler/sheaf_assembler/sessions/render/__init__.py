"""Writes messages in a model's template, and counts their tokens."""
