"""Frames in; an mp4 and its poster out."""
