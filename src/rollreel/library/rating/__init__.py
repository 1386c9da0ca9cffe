"""Reviews: a team rates a fixed sample of episodes, by a rubric or in blind pairs."""
