"""Each resource's pages and their JSON twins under /api.

Every `Router` in these modules is served, in the order in which they are made, and says who may
use its routes.
"""
