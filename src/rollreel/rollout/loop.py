"""The episode loop."""

import contextlib
import sys
from collections.abc import Callable

from rollreel import limits
from rollreel.episodes.episode import Episode
from rollreel.episodes.outcomes import Rule, function_rule, parse_rule
from rollreel.episodes.values import clean_text, from_tensor
from rollreel.errors import InputError
from rollreel.recording.camera import Camera, Lens
from rollreel.recording.env_take import EnvTake
from rollreel.recording.outbox import Outbox
from rollreel.recording.take import Take
from rollreel.recording.tape import Env, tap_base
from rollreel.rollout.checkpoints import Checkpoint
from rollreel.rollout.environments import find_env, make_env
from rollreel.rollout.headless import GL_CURE
from rollreel.rollout.policies import Actor, Decision, Policy, as_policy, load_policy
from rollreel.rollout.seeding import derive_seeds, seed_globals
from rollreel.rollout.spec import JobSpec
from rollreel.rollout.usercode import UserCodeError, is_reference, load_object, user_traceback
from rollreel.video import find_ffmpeg, frame_rate


class Stage:
    """Plays a job's episodes, each in a new environment, as some keep state across resets."""

    def __init__(self, spec: JobSpec, outbox: Outbox, on_step: Callable[[], None]) -> None:
        self._spec, self.outbox, self._on_step = spec, outbox, on_step
        self._env_spec = find_env(spec.env)
        self._rule = _load_rule(spec.success)
        self._own_limit = spec.max_steps or self._env_spec.max_episode_steps

    @property
    def env_id(self) -> str:
        return self._env_spec.id

    def make_env(self, *, for_filming: bool) -> Env:
        max_steps = self._own_limit or limits.DEFAULT_MAX_STEPS
        return make_env(
            self._env_spec, self._spec.env_args, max_steps=max_steps, for_filming=for_filming
        )

    def load_policy(self, checkpoint: Checkpoint) -> Policy:
        if self._spec.load is None:
            return load_policy(self._spec.policy)
        loader = load_object(self._spec.load, "loader")
        return as_policy(loader(checkpoint.path, self.make_env(for_filming=False)))

    def rehearse(self, *, film: bool) -> None:
        """Raise now what would otherwise fail every episode."""
        env = self.make_env(for_filming=film)
        try:
            if film:
                find_ffmpeg()
                _try_rendering(env)
        finally:
            _close_quietly(env)

    def play(self, episode: Episode, policy: Policy, *, film: bool) -> Episode:
        """Send one episode to the outbox. An error in the user's code costs only this episode."""
        take = Take(episode, self._rule, keep_observations=film)
        take.amend(env=self.env_id)
        shot = None
        with contextlib.ExitStack() as cleanup:
            try:
                shot, actor, env = self._begin(take, policy, film, cleanup)
                self._run(shot, actor, env)
            except (Exception, SystemExit) as error:
                take.amend(error=clean_text(user_traceback(error), 20_000))
            episode, trace = (shot or take).finish("error" if take.episode.error else None)
            # Footage goes first: if the process dies between the two, the seed is played again.
            if shot and shot.camera:
                footage, files = shot.camera.finish(episode.id)
                if footage.failure:
                    self.outbox.check_space()
                self.outbox.send(footage, files)
            self.outbox.send(episode, [trace.to_bytes()])
        return episode

    def _begin(
        self, take: Take, policy: Policy, film: bool, cleanup: contextlib.ExitStack
    ) -> tuple[EnvTake, Actor, Env]:
        seed = take.episode.seed
        assert seed is not None
        seed_globals(seed)
        env, tap = tap_base(self.make_env(for_filming=film))
        cleanup.callback(_close_quietly, env)
        env.action_space.seed(derive_seeds(seed)["actions"])
        start = env.reset(seed=seed)
        actor = policy(env)
        camera = None
        if film:
            lens = Lens(frame_rate(self._spec.fps, env.metadata.get("render_fps")))
            camera = Camera(self.outbox.workspace, lens)
            cleanup.callback(camera.discard)
        assert tap.tape
        return EnvTake(env, take, start, tap.tape, tap.tape, camera), actor, env

    def _run(self, shot: EnvTake, actor: Actor, env: Env) -> None:
        take = shot.take
        while not (take.terminated or take.truncated):
            self._on_step()
            action = actor(take.observation)
            if isinstance(action, Decision):
                take.annotate(action.signals)
                action = action.action
            action = from_tensor(action)
            shot.step(action, env.step(action))
        if not self._own_limit and take.length == limits.DEFAULT_MAX_STEPS:
            take.warn(
                f"Stopped at the default cap of {take.length:,} steps. Set --max-steps for more."
            )
        shot.judge()


def _load_rule(success: str | None) -> Rule | None:
    if success is None or not is_reference(success):
        return None if success is None else parse_rule(success)
    function = load_object(success, "success rule")
    if not callable(function):
        raise InputError(f"The success rule {success} is not a function.")
    return function_rule(function, success)


def _try_rendering(env: Env) -> None:
    try:
        env.reset(seed=0)
    except Exception:
        return  # It may be this seed alone; the episodes will tell.
    try:
        env.render()
    except Exception as error:
        cure = f"{GL_CURE} Or record" if "mujoco" in sys.modules else "Record"
        raise InputError(
            f"{UserCodeError('Rendering', error)}\n\n{cure} with --film none."
        ) from None


def _close_quietly(env: Env) -> None:
    # The episode is whole by now, and a failing close must not cost it.
    with contextlib.suppress(Exception):
        env.close()
