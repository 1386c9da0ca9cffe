"""Turning steps and frames into bundles, in the process that produces them."""
