"""Sessions on the assembler's side: the log's calls, context windows and summaries."""
