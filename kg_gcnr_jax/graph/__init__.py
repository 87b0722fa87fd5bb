"""Neighbour lists, the overlay on them, and what is counted from them."""
