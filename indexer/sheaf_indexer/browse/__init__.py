"""Reads, literal search, status and validation."""
