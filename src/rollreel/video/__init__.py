"""Frames in; an mp4 and its poster out."""

from rollreel.video.ffmpeg import VideoError, find_ffmpeg
from rollreel.video.film import Clip, Film, frame_rate
from rollreel.video.refilm import refilm

__all__ = ["Clip", "Film", "VideoError", "find_ffmpeg", "frame_rate", "refilm"]
