"""Memory packets, and the note in which they accumulate."""
