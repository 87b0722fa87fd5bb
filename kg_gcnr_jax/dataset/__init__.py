"""What was read: vocabularies, edges, the task, the split, and their stored form."""
