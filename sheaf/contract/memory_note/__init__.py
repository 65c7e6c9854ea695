"""What every part needs to know about memory notes."""

DEFAULT_PATH = "memory/context_memory_snapshot.v1.md"
# The front matter key by which a note is told from a person's file. Its value is the note's format.
MARKER_KEY = "sheaf_memory_note"
# A batch leaves this much space for the reason why its note was not written.
MAX_REASON_CHARS = 24
