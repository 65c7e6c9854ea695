"""Background work: erasing deleted text, redoing old parses, listing text to embed, and pruning history."""
