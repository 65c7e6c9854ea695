"""The read path: retrieves and ranks documents, passages and events."""
