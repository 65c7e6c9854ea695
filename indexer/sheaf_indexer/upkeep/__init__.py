"""Work that no call waits for: erasing deleted text, redoing old parses, and pruning."""
