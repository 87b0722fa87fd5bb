"""From questions in row numbers to ranked lists and probabilities."""
