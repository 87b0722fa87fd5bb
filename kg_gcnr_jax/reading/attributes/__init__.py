"""Attribute columns of items and users, as facts."""
