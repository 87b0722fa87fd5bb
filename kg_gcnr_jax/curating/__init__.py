"""What the keeper of a graph asks: doubtful facts, missing facts, relations and rules."""
