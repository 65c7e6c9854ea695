"""The index as Whoosh files in the data directory."""
