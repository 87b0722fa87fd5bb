"""What only training samples: rounds, rows of histories, and the nodes of one step."""
