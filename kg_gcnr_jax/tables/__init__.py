"""Files and data frames to columns of text, and back."""
