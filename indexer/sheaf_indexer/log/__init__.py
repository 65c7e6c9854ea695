"""Sessions on the indexer's side: keeping, recalling and searching their events."""
