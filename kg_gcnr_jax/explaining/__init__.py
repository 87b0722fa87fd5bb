"""The paths behind an answer, and their wording."""
