"""Batches from a graph: walks, subgraphs, interest sets and rounds."""
