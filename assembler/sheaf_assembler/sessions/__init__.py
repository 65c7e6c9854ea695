"""Sessions on the assembler's side: the log's calls, views and summaries."""
