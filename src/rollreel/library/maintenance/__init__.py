"""Keeping a library in order: runs, pruning, backups and checks."""
