"""What a document and a query cost on each store and index."""
