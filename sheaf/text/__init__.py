"""Text analysis, shared by both services so that they agree on terms and sentences."""
