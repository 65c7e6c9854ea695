"""A session's extractive summaries."""
