"""Counts, summaries and comparisons of selections."""
