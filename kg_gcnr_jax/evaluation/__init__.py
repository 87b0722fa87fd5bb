"""Metrics of a ranker on held-out rows, beside baselines and other tools."""
