"""Running jobs: a runner cuts them into batches, and pools of child processes play those."""
