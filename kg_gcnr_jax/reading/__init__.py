"""From tables to a `Dataset`: roles, ratings, events, attributes and updates."""
