"""Words, vectors and facts as features, and the candidates that they make alike."""
