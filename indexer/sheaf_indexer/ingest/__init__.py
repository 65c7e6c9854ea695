"""The write path: parse, commit, index."""
