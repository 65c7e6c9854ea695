"""Cuts a tool's result down to what matters in it."""
