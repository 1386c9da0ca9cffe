"""Running jobs: conductors cut them into batches, and crews of child processes play those."""
