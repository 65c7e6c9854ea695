"""`CollectContext`: from a request to a stream of capped batches."""
