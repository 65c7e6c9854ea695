"""The rules that protos cannot state: limits, checks, JSON forms, cursors and the memory note's format."""
