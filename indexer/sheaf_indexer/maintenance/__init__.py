"""Background work: erasing deleted text, redoing old parses, and pruning history."""
