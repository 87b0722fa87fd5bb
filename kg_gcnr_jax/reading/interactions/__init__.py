"""Rows of users and items: events, ratings, order lines and lists."""
