"""Statistics of episodes, as pure functions."""
