import gc
import os
import random
import sys
import threading
from functools import partial

import gymnasium as gym
import numpy as np
import psutil
import pytest

import rollreel
from rollreel.rollout.environments import closing
from rollreel.rollout.graphics import prepare_rendering
from tests.support.drawing import (
    PENDULUM,
    VIEW,
    Negative,
    pendulum,
    pixel_cartpole,
    pixel_pendulum,
    randomised_pendulum,
    watch,
)
from tests.support.loops import filmed, frames, painted, play
from tests.support.painted import PaintedEnv, decode

slow = pytest.mark.slow
pytestmark = pytest.mark.usefixtures("small_registry")


def push(observation):
    return np.ones(1, np.float32)


def layers(env):
    return [env, *layers(env.env)] if isinstance(env, gym.Wrapper) else [env]


def distance(video, pictures):
    """The mean difference in brightness, which encoding keeps below 5."""
    zoom = len(video[0]) // len(pictures[0])
    shrunk = np.stack(video[: len(pictures)])[:, ::zoom, ::zoom]
    return np.abs(shrunk - pictures.astype(float)).mean()


@pytest.fixture
def gl(monkeypatch):
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path])
    prepare_rendering()
    gc.collect()
    yield
    gc.collect()


@pytest.fixture
def trainer(gl, request):
    """Gives its pictures, and checks afterwards that it still draws the same."""
    with getattr(request, "param", pixel_pendulum)() as env:
        pictures = watch(env)
        assert pictures.std() > 5
        yield pictures
        gc.collect()
        assert np.array_equal(watch(env), pictures)


@slow
@pytest.mark.parametrize("film", ["all", {"any": 1}])
@pytest.mark.parametrize("make", [lambda: PENDULUM, pendulum], ids=["id", "object"])
def test_mujoco_is_filmed_beside_a_trainer_that_draws(trainer, make, film):
    rollreel.evaluate(make(), push, run="a", seeds=1, film=film, env_args=VIEW)
    assert distance(decode(filmed()[0].video_path()), trainer) < 5


@slow
@pytest.mark.parametrize(
    ("trainer", "make"),
    [(pixel_pendulum, pixel_pendulum), (pixel_cartpole, pixel_cartpole)],
    indirect=["trainer"],
)
def test_a_policy_gets_its_pictures_beside_a_trainer_that_draws(trainer, make):
    seen = []
    rollreel.evaluate(make, lambda picture: seen.append(picture) or push(0), run="a", seeds=1)
    assert np.array_equal(seen[:4], trainer)
    assert distance(decode(filmed()[0].video_path()), trainer) < 5


@slow
def test_dm_control_is_filmed_beside_gymnasiums_mujoco(trainer):
    rollreel.evaluate("dm_control/cartpole-balance-v0", push, run="a", seeds=1, max_steps=2)
    assert decode(filmed()[0].video_path())[0].std() > 5


@slow
def test_what_cannot_be_replayed_is_filmed_live_beside_the_trainer(trainer):
    class Local(Negative):
        pass

    gym.register("Local-v0", lambda render_mode: Local(randomised_pendulum()))
    try:
        make = partial(gym.make, "Local-v0", render_mode="rgb_array")
        rollreel.evaluate(make, push, run="a", seeds=1, film={"any": 1})
    finally:
        del gym.registry["Local-v0"]
    assert distance(decode(filmed()[0].video_path()), 255 - trainer[:1]) < 5


@slow
def test_an_object_that_cannot_be_replayed_is_not_drawn_beside_the_trainer(trainer):
    with pytest.warns(rollreel.RollreelWarning, match="Give a function that makes"):
        result = rollreel.evaluate(randomised_pendulum(), push, run="a", seeds=1)
    assert (result.errors, filmed()) == (0, [])


@slow
def test_set_ups_that_would_harm_the_trainer_are_refused_with_the_cure(trainer):
    space = gym.spaces.Box(0, 255, (64, 64, 3), np.uint8)
    unopened = pendulum()
    lazy = gym.wrappers.TransformObservation(unopened, lambda _: unopened.render(), space)
    lock = threading.Lock()
    for env, cure in [
        (lazy, "Give a function that makes"),
        (lambda: unopened, "already made.*the environment itself"),
        (lambda: lock and pendulum(), "cannot pickle.*plain values"),
    ]:
        with pytest.raises(rollreel.RollreelError, match=cure):
            rollreel.evaluate(env, push, run="a", seeds=1)


@slow
def test_nothing_is_left_behind_that_harms_a_later_trainer(gl):
    with pixel_pendulum() as env:
        expected = watch(env)
    del env
    gc.collect()
    kept = [randomised_pendulum()]
    rollreel.evaluate(kept[0], push, run="a", seeds=1)
    rollreel.evaluate(lambda: kept.append(pendulum()) or kept[-1], push, run="a", seeds=1)
    assert len(filmed()) == 2
    with pixel_pendulum() as env:
        while kept:
            kept.pop().close()
        gc.collect()
        assert np.array_equal(watch(env), expected)


@slow
@pytest.mark.parametrize(("env", "film"), [(PENDULUM, "all"), (pendulum, {"any": 1})])
def test_ids_and_quotas_open_no_context_here_at_all(gl, monkeypatch, env, film):
    monkeypatch.delattr("gymnasium.envs.mujoco.mujoco_rendering.OffScreenViewer")
    rollreel.evaluate(env, push, run="a", seeds=1, film=film)
    assert len(filmed()) == 1


@pytest.fixture
def window():
    """A trainer's, which sends evaluations to another process."""
    import pygame

    pygame.display.init()
    yield pygame.display.set_mode((30, 20))
    pygame.quit()


@slow
def test_the_trainers_window_outlives_an_environment_that_opens_its_own(window):
    class Windowed(PaintedEnv):
        def render(self):
            import pygame

            pygame.display.set_mode((5, 5))
            pygame.quit()
            return super().render()

    window.fill((1, 2, 3))
    rollreel.evaluate(lambda: Windowed(render_mode="rgb_array"), lambda _: 0, run="a", seeds=[3])
    assert (window.get_size(), window.get_at((0, 0))[:3]) == ((30, 20), (1, 2, 3))
    assert frames(filmed()[0]) == [(3, step) for step in range(9)]


def test_the_trainers_font_outlives_an_environment_that_quits_pygame():
    import pygame

    pygame.font.init()
    font = pygame.font.Font(None, 12)
    size = font.render("7", True, "white").get_size()
    rollreel.evaluate("CartPole-v1", lambda _: 0, run="a", seeds=1)
    assert font.render("7", True, "white").get_size() == size
    pygame.quit()
    assert not pygame.font.get_init()


@slow
def test_another_process_plays_the_same_episodes(request):
    def make():
        env = gym.make("CartPole-v1")
        return gym.wrappers.TransformObservation(env, lambda x: x + np.random.normal(), None)

    def wander(observation):
        1 / (observation[1] < 2.5)
        return rollreel.Decision(int(observation[2] + np.random.normal() > 0), v=random.random())

    def stored(run):
        with pytest.warns(rollreel.RollreelWarning, match="in wander"):
            rollreel.evaluate(make, wander, run=run, seeds=8, film="none")
        episodes = sorted(rollreel.find_episodes(run=run), key=lambda each: each.seed)
        return [(each.ended, each.trace.to_json()) for each in episodes]

    with np.errstate(divide="raise"):
        here = stored("here")
        request.getfixturevalue("window")
        assert stored("there") == here


@slow
def test_ctrl_c_stores_the_open_episode_of_another_process_and_ends_it(window):
    def tire(observation):
        if tuple(observation) == (1, 3):
            raise KeyboardInterrupt
        return 0

    with pytest.raises(KeyboardInterrupt):
        rollreel.evaluate(painted, tire, run="a", seeds=3, film="none")
    stored = {(each.ended, each.length) for each in rollreel.find_episodes()}
    assert stored == {("terminated", 5), ("interrupted", 3)}
    assert not [
        each for each in psutil.Process().children() if "env_process" in str(each.cmdline())
    ]


@slow
def test_a_crash_of_the_other_process_is_an_error(window):
    with pytest.raises(rollreel.RollreelError, match="ended with status 7"):
        rollreel.evaluate(lambda: os._exit(7), lambda _: 0, run="a")


def test_a_quota_shows_what_wrappers_draw():
    rollreel.evaluate(lambda: Negative(painted()), lambda _: 0, run="a", seeds=1, film={"any": 1})
    assert frames(filmed()[0])[1] == (0xFFFF, 0xFFFE)


def test_an_object_whose_renderer_is_broken_is_played_with_a_warning():
    env = painted()
    env.render = lambda: 1 / 0
    with pytest.warns(rollreel.RollreelWarning, match="Seed 0 was not filmed. ZeroDivisionError"):
        assert rollreel.evaluate(env, lambda _: 0, run="a", seeds=1).mean_length == 5


def test_the_callers_environment_keeps_its_wrappers_generators_and_statistics():
    def train(interlude):
        env = gym.wrappers.NormalizeObservation(gym.make("CartPole-v1"))
        env.reset(seed=1), env.action_space.seed(2)
        before = layers(env)
        interlude(env)
        assert layers(env) == before
        return env.reset()[0].tolist(), [env.action_space.sample() for _ in range(30)]

    assert train(partial(rollreel.evaluate, policy="random", run="a", film="none")) == train(id)


def test_a_space_that_environments_share_keeps_its_generator():
    shared, twin = (gym.spaces.Tuple([gym.spaces.Discrete(1000)], seed=1) for _ in range(2))
    make = lambda: gym.wrappers.TransformAction(painted(), lambda _: 0, shared)  # noqa: E731
    rollreel.evaluate(make, "random", run="a", seeds=1, film="none")
    assert shared.sample() == twin.sample()


@pytest.mark.parametrize("is_made", [True, False])
def test_a_recorder_in_the_environment_records_nothing_of_an_evaluation(is_made):
    def make():
        return rollreel.RecordEpisodes(painted(), run="training", film="none")

    with make() as env:
        play(env, [4])
        rollreel.evaluate(env if is_made else make, lambda _: 0, run="a", seeds=2)
        play(env, [5])
    stored = sorted((e.run, int(e.seed), e.length, e.return_) for e in rollreel.find_episodes())
    assert stored == [
        ("a", 0, 5, 5),
        ("a", 1, 6, 6),
        ("training", 4, 9, 9),
        ("training", 5, 10, 10),
    ]
    assert frames(filmed()[1]) == [(1, step) for step in range(7)]


def test_the_processs_environment_is_left_alone(monkeypatch):
    for name in "SDL_VIDEODRIVER", "SDL_NO_SIGNAL_HANDLERS", "DISPLAY", "WAYLAND_DISPLAY":
        monkeypatch.delenv(name, raising=False)
    before = dict(os.environ)
    rollreel.evaluate(painted, lambda _: 0, run="a", seeds=1)
    assert os.environ == before


@slow
def test_a_network_keeps_its_modes_and_batch_statistics():
    import torch

    class Network(torch.nn.Sequential):
        def forward(self, observation):
            self[1].train()
            return super().forward(torch.tensor(observation).repeat(2, 1))[0].argmax()

    network = Network(torch.nn.BatchNorm1d(2), torch.nn.Dropout().eval())
    rollreel.evaluate(painted, network, run="a", seeds=1, film="none")
    assert [each.training for each in network] == [True, False]
    assert network[0].running_mean.tolist() == [0, 0]


@slow
def test_a_gpu_that_the_evaluation_starts_keeps_the_trainers_seed(monkeypatch):
    import torch

    gpu = torch.Generator().manual_seed(5)

    def policy(_):
        monkeypatch.setattr(torch.cuda, "default_generators", (gpu,))
        return torch.randint(2, (), generator=gpu)

    rollreel.evaluate(painted, policy, run="a", seeds=2, film="none")
    assert torch.equal(gpu.get_state(), torch.Generator().manual_seed(5).get_state())


@slow
def test_collecting_an_earlier_episodes_context_spoils_no_later_picture(gl):
    with closing(pixel_pendulum()) as earlier:
        pictures = watch(earlier)
    with closing(pixel_pendulum()) as env:
        vars(earlier.unwrapped.mujoco_renderer).clear()  # as when it is collected
        gc.collect()
        assert np.array_equal(watch(env), pictures)
