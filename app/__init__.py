"""The web app: pages for people, and their JSON twins under /api."""

from rollreel.app.factory import create_app

__all__ = ["create_app"]
