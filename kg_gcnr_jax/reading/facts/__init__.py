"""Facts as graph tools write them: layouts, denials and literals."""
