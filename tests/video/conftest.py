import pytest

from rollreel.video.writer import Clip, VideoWriter


@pytest.fixture
def write_video(tmp_path):
    """Film some frames from start to finish."""

    def write_video(frames, fps=30, max_size=None) -> Clip:
        video = VideoWriter(tmp_path / "clip.mp4", fps, max_size)
        for frame in frames:
            video.add(frame)
        return video.finish()

    return write_video
