"""The truth: documents, events and notes in SQL."""
