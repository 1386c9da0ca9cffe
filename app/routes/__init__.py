"""Each resource's pages and their JSON twins under /api."""
