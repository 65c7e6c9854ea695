"""Memory packets, and the writing and loading of the notes in which they accumulate."""
