"""Record, browse and cite the episodes of reinforcement-learning agents."""
