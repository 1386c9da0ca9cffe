"""Folders of videos that other tools wrote, as episodes."""
