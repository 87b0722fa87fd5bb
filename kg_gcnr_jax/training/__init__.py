"""The optax loop, its settings, and the run that goes through it."""
