"""Judging stored episodes again, and giving them metrics."""
