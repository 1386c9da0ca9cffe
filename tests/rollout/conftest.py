import contextlib
import sys
import time

import pytest

from rollreel.core.episode import Episode, new_id
from rollreel.core.trace import Trace
from rollreel.recording.filming import VideoRecorder
from rollreel.recording.writer import SpoolWriter
from rollreel.rollout.checkpoints import Checkpoint
from rollreel.rollout.graphics import prepare_rendering
from rollreel.rollout.loading import policy_of, setup_of
from rollreel.rollout.replay import film_replay
from rollreel.rollout.runner import EpisodeRunner
from rollreel.rollout.spec import JobSpec
from tests.recording.conftest import no_script, small_heap, small_registry, storing_in_this_process  # noqa: F401


class SpecPlayer:
    """Plays specs as a worker's child does, and keeps the frames that are filmed."""

    def __init__(self, spool_writer):
        self.spool_writer, self.frames = spool_writer, []

    def play_all(self, seeds, *, live=False, path=None, **fields):
        spec = JobSpec.parse({"run": "a"} | fields)
        checkpoint = Checkpoint(path=path and str(path))
        setup = setup_of(spec, checkpoint)
        setup.check(film=live)
        policy = policy_of(spec, checkpoint, setup)
        for seed in seeds:
            self.frames = []
            blank = Episode(id=new_id(), run="a", origin="job", created_at=time.time(), seed=seed)
            played = EpisodeRunner(setup, self.spool_writer).play(
                blank, policy, film=live, options=spec.list_options()[0]
            )
            if played.video_recorder:
                played.video_recorder.finish(blank.id)
                assert played.video_recorder.failure is None
                played.video_recorder.discard()
            assert played.episode.error is None, played.episode.error
            yield played

    def play(self, seed=0, **fields):
        (played,) = self.play_all([seed], **fields)
        return played

    def replay(self, episode, trace):
        """Returns the failure, if any."""
        self.frames = []
        stored = Trace.from_bytes(trace.to_bytes())
        return film_replay(self.spool_writer, episode.id, episode.recipe, stored)


@pytest.fixture
def player(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path])
    prepare_rendering()
    add = VideoRecorder._add

    def add_and_keep(video_recorder, frame):
        player.frames.append(frame.copy())
        add(video_recorder, frame)

    monkeypatch.setattr(VideoRecorder, "_add", add_and_keep)
    with contextlib.closing(SpoolWriter(tmp_path / "home")) as spool_writer:
        player = SpecPlayer(spool_writer)
        yield player
