"""Gives passages and messages their vectors, in the background."""
