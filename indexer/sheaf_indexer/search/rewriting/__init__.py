"""Turns a question as it was typed into the terms that this collection would use."""
