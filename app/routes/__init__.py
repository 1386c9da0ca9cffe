"""Each resource's pages and their JSON twins under /api.

Every APIRouter in these modules is served, and every endpoint says with `allow` who may use it.
"""
