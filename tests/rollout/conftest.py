import contextlib
import sys
import time

import pytest

from rollreel.episodes.episode import Episode
from rollreel.episodes.ids import new_id
from rollreel.episodes.trace import Trace
from rollreel.recording.camera import Camera
from rollreel.recording.outbox import Outbox
from rollreel.rollout.checkpoints import Checkpoint
from rollreel.rollout.headless import prepare_rendering
from rollreel.rollout.loading import policy_of, scene_of
from rollreel.rollout.loop import Stage
from rollreel.rollout.replay import film_replay
from rollreel.rollout.spec import JobSpec


class Studio:
    """Plays specs as a worker's child does, and keeps the frames that the camera is given."""

    def __init__(self, outbox):
        self.outbox, self.frames = outbox, []

    def play_all(self, seeds, *, live=False, path=None, **fields):
        spec = JobSpec.parse({"run": "a"} | fields)
        scene = scene_of(spec)
        scene.rehearse(film=live)
        policy = policy_of(spec, Checkpoint(path=path and str(path)), scene)
        for seed in seeds:
            self.frames = []
            blank = Episode(id=new_id(), run="a", origin="job", created_at=time.time(), seed=seed)
            played = Stage(scene, self.outbox).play(
                blank, policy, film=live, options=spec.list_options()[0]
            )
            if played.camera:
                played.camera.finish(blank.id)
                assert played.camera.failure is None
                played.camera.discard()
            assert played.episode.error is None, played.episode.error
            yield played

    def play(self, seed=0, **fields):
        (played,) = self.play_all([seed], **fields)
        return played

    def replay(self, episode, trace):
        """Returns the failure, if any."""
        self.frames = []
        stored = Trace.from_bytes(trace.to_bytes())
        return film_replay(self.outbox, episode.id, episode.recipe, stored)


@pytest.fixture
def studio(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path])
    prepare_rendering()
    add = Camera._add

    def add_and_keep(camera, frame):
        studio.frames.append(frame.copy())
        add(camera, frame)

    monkeypatch.setattr(Camera, "_add", add_and_keep)
    with contextlib.closing(Outbox(tmp_path / "home")) as outbox:
        studio = Studio(outbox)
        yield studio
