"""Playing a recorded episode again, and proving that it came out the same."""

import contextlib
import copy
import dataclasses
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from rollreel.core.episode import Observations, StoredRecipe
from rollreel.core.trace import WRAPPED, Trace, fit_trace
from rollreel.core.values import clean_text
from rollreel.errors import RollreelError, user_traceback
from rollreel.recording.columns import restore
from rollreel.recording.filming import VideoRecorder
from rollreel.recording.fingerprint import Fingerprint, Fingerprinter, list_differences
from rollreel.recording.keeping import Keeping
from rollreel.recording.log_wrapper import Env, LogWrapper, insert_log_wrapper
from rollreel.recording.observation_log import ObservationLog, find_form
from rollreel.recording.posters import PosterRecorder
from rollreel.recording.recipes import EnvRecipe, read_video_options
from rollreel.recording.replay_log import ReplayLog
from rollreel.recording.writer import SpoolWriter
from rollreel.rollout.environments import build_env, check_render_mode, closing
from rollreel.rollout.graphics import uses_gl
from rollreel.rollout.policies import seed_globals

_UNSEEDED = (
    "The environment has randomness or state that its seed and actions do not capture, or it has "
    "changed since."
)
MISMATCH = (
    f"The replay differs from what was recorded, so no footage is kept. {_UNSEEDED} "
    "Film it live instead."
)
_KEEP_THEM = "Record with keep_observations=True instead."
_WRAPPED = f"A wrapper made its observations, and a replay gives the environment's. {_KEEP_THEM}"
# By a table, since the name may come from an upload.
_GENERATORS: dict[str, Any] = {
    name: getattr(np.random, name) for name in ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")
}
_LUNAR_LANDER = "gymnasium.envs.box2d.lunar_lander"
_WATCHED_FRAMES = 50
_COMPARED_BUILDS = 6


class ReplayError(RollreelError):
    pass


def replay(
    recipe: StoredRecipe,
    trace: Trace,
    video_recorder: VideoRecorder | PosterRecorder | None = None,
    on_step: Callable[[], None] = lambda: None,
) -> Trace:
    """Returns the trace with every observation that it can. Raises unless it is the same episode,
    and looks the same."""
    player = _Player(recipe, trace, on_step)
    player.check_builds_are_alike()
    player.verify(video_recorder, MISMATCH)
    player.check_undrawn(player.changed)
    if trace.lacks_observations:
        with contextlib.suppress(ReplayError):
            return player.complete()
    return trace


def replay_poster(
    recipe: StoredRecipe, trace: Trace, on_step: Callable[[], None] = lambda: None
) -> bytes | None:
    """From a few frames, where the picture allows it. Raises as `replay` does."""
    options, last = read_video_options(recipe), len(trace.rewards)
    few = PosterRecorder(options, last)
    player = _Player(recipe, trace, on_step, skips_frames=True)
    player.check_builds_are_alike()
    # Drawing may age particles, scroll, or take the environment's random numbers. Then the episode
    # or its last picture depends on what was drawn before, and only drawing it all will do.
    try:
        player.verify(few, MISMATCH)
        may_skip = (player.is_bare and player.is_lunar_lander) or player.draws_state_alone(few)
    except Exception:
        may_skip = False
    if may_skip:
        player.check_undrawn(player.changed)
        return few.finish()
    replay(recipe, trace, every := PosterRecorder(options, last, draws_all=True), on_step)
    return every.finish()


def replay_observations(
    recipe: StoredRecipe, trace: Trace, on_step: Callable[[], None] = lambda: None
) -> Trace:
    """The trace with every observation, or else a ReplayError."""
    player = _Player(recipe, trace, on_step)
    player.verify(None, f"The replay differs from what was recorded. {_UNSEEDED} {_KEEP_THEM}")
    fuller = player.complete()
    # What only the picture shows cannot matter, where the checksum is of these very observations.
    if not (player.is_bare and _ends_alike(fuller, trace)):
        player.check_builds_are_alike()
        player.check_undrawn(player.changed)
    return fuller


def replays_exactly(
    recipe: StoredRecipe | None,
    trace: Trace,
    on_step: Callable[[], None] = lambda: None,
    *,
    draws: bool = False,
) -> bool:
    """If it `draws` a few frames, that shows whether drawing changes the episode."""
    if recipe is None:
        return False
    try:
        few = PosterRecorder(read_video_options(recipe), len(trace.rewards)) if draws else None
        replay(recipe, trace, few, on_step)
    except Exception:
        return False
    return True


class Proof(NamedTuple):
    """What a replay found, for an episode that is to begin in the same way."""

    states: list[tuple[int, int]]
    """`ReplayLog.state` under all wrappers, at each state that the agent saw."""
    actions: list[list[Any]]
    """Each step's action: as the recipe's wrappers got it, the agent's, and the environment's."""
    changed: set[str]
    """The environment's attributes that no replay restores, and that do no harm."""


def prove(recipe: StoredRecipe, trace: Trace, on_step: Callable[[], None]) -> Proof:
    """Raises unless it is the same episode, in a world that would also go on in the same way."""
    player = _Player(recipe, trace, on_step)
    player.verify(None, f"The replay differs from what was recorded. {_UNSEEDED}")
    proof = Proof(player.states, player.list_actions(), player.changed)
    player.check_unread(player.changed)
    return proof


def film_replay(
    spool_writer: SpoolWriter,
    episode_id: str,
    recipe: StoredRecipe,
    trace: Trace,
    on_step: Callable[[], None] = lambda: None,
) -> str | None:
    """Send an episode's footage to the spool, or else the reason, which is also returned."""
    video = VideoRecorder(spool_writer.workspace, read_video_options(recipe))
    try:
        try:
            trace = replay(recipe, trace, video, on_step)
        except (Exception, SystemExit) as error:
            video.fail(error)
        spool_writer.send_video(episode_id, video, trace)
    finally:
        video.discard()
    return video.failure


def send_observations(
    spool_writer: SpoolWriter,
    result: Observations,
    recipe: StoredRecipe,
    trace: Trace,
    on_step: Callable[[], None],
) -> None:
    """Send the fuller trace to the spool, or else the reason."""
    try:
        parts, left_out = fit_trace(replay_observations(recipe, trace, on_step), for_upload=False)
        failure = "Its observations are too large to store." if left_out else None
    except (Exception, SystemExit) as error:
        cause = error if isinstance(error, RollreelError) else user_traceback(error)
        failure = clean_text(cause, 5000)
    spool_writer.send(dataclasses.replace(result, failure=failure), [] if failure else [parts])


class _Player:
    def __init__(
        self,
        recipe: StoredRecipe,
        trace: Trace,
        on_step: Callable[[], None],
        *,
        skips_frames: bool = False,
    ) -> None:
        if trace.replay is None:
            raise ReplayError("The episode was stored without what a replay needs.")
        self.recipe, self.trace, self.on_step = recipe, trace, on_step
        self._skips_frames = skips_frames
        self.recorded = trace.replay
        """What `ReplayLog.to_replay` wrote."""
        self.changed: set[str] = set()
        """The environment's attributes that came out otherwise than recorded."""
        self.states: list[tuple[int, int]] = []
        self.is_bare = True
        """Whether the recipe puts no wrapper around the environment."""
        self.is_lunar_lander = False
        # Earlier versions had no names from keys.
        names = trace.labels.get("observation", ()) if self.recorded.get("named", True) else ()
        self._keeping = Keeping(names=names)
        self._seen = ObservationLog(self._keeping, keeps_all=True)

    def verify(self, video_recorder: VideoRecorder | PosterRecorder | None, mismatch: str) -> None:
        last = len(self.trace.rewards)
        with self._build(
            self.recorded["start"]["seed"], for_filming=video_recorder is not None
        ) as env:
            self.is_lunar_lander = type(env.unwrapped).__module__ == _LUNAR_LANDER
            render = self._choose_render(env)
            for step, replay_log in self._play(env):
                if not self._skips_frames:
                    self._observe(step, replay_log)
                if video_recorder:
                    video_recorder.add_frame(step, render, is_last=step == last)
        endings = self.recorded.get("endings", replay_log.endings)
        if replay_log.digest != self.recorded["digest"] or replay_log.endings != endings:
            raise ReplayError(mismatch)
        for at, own in self.recorded.get("fingerprints", {}).items():
            self.changed |= list_differences(own, replay_log.fingerprints[at])

    def draws_state_alone(self, drawn: PosterRecorder) -> bool:
        """After `verify`. Whether the last frame is the same with only the first drawn before it,
        and drawing it once more changes neither the picture nor the environment."""
        with self._build(self.recorded["start"]["seed"], for_filming=True) as env:
            render = self._choose_render(env)
            for step, _ in self._play(env):
                if step == 0:  # MuJoCo aims its camera at the first frame
                    render()
            fingerprinter = Fingerprinter(env.unwrapped, is_thorough=True)
            first, again = ((drawn.ends_with(render()), fingerprinter.compute()) for _ in range(2))
        return first[0] and first == again

    def complete(self) -> Trace:
        """After `verify`."""
        trace, names = self.trace, self._keeping.names
        agents = {name: dataclasses.replace(own) for name, own in trace.agents.items()}
        fuller = dataclasses.replace(trace, observations=None, agents=agents)
        self._seen.fill(fuller, is_last=True)
        if trace.labels.get("observed") == WRAPPED:
            raise ReplayError(_WRAPPED)
        if all(own.observations is None for own in (fuller, *agents.values())):
            raise ReplayError("The environment's own observations hold no small array of numbers.")
        # The user's names may be for what a wrapper made, or for keys in another order.
        is_one_array = list(self._keeping.key_ranks) in ([], [()])
        last = fuller.last_observation
        fits = is_one_array and last is not None and len(last) == len(names)
        if names and not fits and not agents and not _ends_alike(fuller, trace):
            raise ReplayError(_WRAPPED)
        fuller.last_form = find_form(self._own_log.observation, fuller, self._keeping)
        return fuller

    def check_builds_are_alike(self) -> None:
        """For an episode without fingerprints: a world that is random at each build is unknown."""
        if "fingerprints" in self.recorded:
            return
        first: dict[int, Fingerprint] = {}
        changed: set[str] = set()
        for number in range(_COMPARED_BUILDS):
            with self._build(number, for_filming=False) as env:
                _, replay_log = next(self._play(env))
            # Where the first observation shows the difference, the digest will.
            fingerprint = replay_log.fingerprints["start"]
            changed |= list_differences(
                first.setdefault(replay_log.digest, fingerprint), fingerprint
            )
        self.check_undrawn(changed)

    def check_undrawn(self, changed: set[str]) -> None:
        """Counters and clocks differ in any replay, and do no harm unless they are drawn."""
        if not changed:
            return
        last = len(self.trace.rewards)
        with self._build(self.recorded["start"]["seed"], for_filming=True) as env:
            watcher = _AttributeWatcher(env)
            for step, _ in self._play(env):
                if step == last or step % (last // _WATCHED_FRAMES + 1) == 0:
                    watcher.draw()
            names = sorted(watcher.list_influential(changed))
        if names:
            raise ReplayError(
                "The replay would show another world, so no footage is kept: the environment's "
                f"{', '.join(names[:5])} cannot be restored from the seed and the actions. Pass it "
                "to gym.make or in reset's options, or film live."
            )

    def check_unread(self, changed: set[str]) -> None:
        """Other actions may bring out what the recorded ones did not."""
        if not changed:
            return
        with self._build(self.recorded["start"]["seed"], for_filming=False) as env:
            watcher = _AttributeWatcher(env)
            deque(self._play(env), maxlen=0)
            names = sorted(watcher.list_consulted(changed))
        if names:
            raise ReplayError(
                f"A branch would play in another world: the environment's {', '.join(names[:5])} "
                "cannot be restored from the seed and the actions. Pass it to gym.make or in "
                "reset's options."
            )

    def list_actions(self) -> list[list[Any]]:
        """After `verify`. Of an action that was held, only the first."""
        recorded, agents, own = self.recorded, self.trace.actions, self._own_log.actions
        given = restore(recorded.get("actions", agents), recorded["native"])
        levels = [
            (given, recorded.get("marks", range(len(given) + 1))),
            (restore(agents, is_native=False), range(len(agents) + 1)),
            (restore(own.series(), own.is_native), [count for count, _ in self.states]),
        ]
        return [[all_[at] for at in marks[:-1] if at < len(all_)] for all_, marks in levels]

    def _choose_render(self, env: Env) -> Callable[[], Any]:
        return _without_exhaust(env) if self._skips_frames and self.is_lunar_lander else env.render

    def _observe(self, step: int, replay_log: ReplayLog) -> None:
        if step == 0:
            self._own_log = self._base.replay_log or replay_log
            self._own_log.copies_each = not self.is_bare
        self.states.append(self._own_log.state)
        if self.trace.agents and isinstance(self._own_log.observation, Mapping):
            self._seen.put_agents(step, self._own_log.observation)
        else:
            self._seen.put(step, self._own_log.observation)

    @contextlib.contextmanager
    def _build(self, seed: int | None, *, for_filming: bool) -> Iterator[LogWrapper]:
        if seed is not None:
            seed_globals(seed)
        try:
            built = build_env(EnvRecipe.from_stored(self.recipe), for_filming=for_filming)
        except RollreelError as error:
            raise ReplayError(
                f"The environment {self.recipe['env']} is missing or broken where the replay ran. "
                f"{error}"
            ) from None
        built, self._base = insert_log_wrapper(built)
        self.is_bare = built is self._base
        env = self._base if self.is_bare else LogWrapper(built)
        with closing(env):
            if for_filming:
                check_render_mode(env)
            env.enable_fingerprints(is_thorough=True)
            yield env

    def _play(self, env: LogWrapper) -> Iterator[tuple[int, ReplayLog]]:
        """Pauses at each state that the agent saw."""
        recorded, resets = self.recorded, set(self.recorded.get("resets", ()))
        actions = restore(recorded.get("actions", self.trace.actions), recorded["native"])
        reset_as(env, recorded["start"])
        replay_log = env.replay_log
        assert replay_log

        def advance(mark: int) -> None:
            for action in actions[replay_log.actions.count : mark]:
                if replay_log.actions.count in resets:
                    env.env.reset()
                env.step(action)

        for step, mark in enumerate(recorded.get("marks", range(len(actions) + 1))):
            self.on_step()
            advance(mark)
            yield step, replay_log
        advance(len(actions))  # those of a reset that ended the game
        replay_log.preserve()


def _without_exhaust(env: Env) -> Callable[[], Any]:
    """A function that renders. LunarLander's particles fade only as they are drawn, so skipping
    frames would litter the ground with them. It makes none while it has no render mode, and the
    rest of its picture follows from its state."""
    base = env.unwrapped
    mode, base.render_mode = base.render_mode, None

    def render() -> Any:
        base.render_mode = mode
        frame: Any = env.render()
        base.render_mode = None
        return frame

    return render


def _ends_alike(first: Trace, second: Trace) -> bool:
    ours, theirs = first.last_observation, second.last_observation
    return ours is not None and theirs is not None and np.array_equal(ours, theirs, equal_nan=True)


def reset_as(env: Env, start: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """`start` is what `ReplayLog.note_reset` kept."""
    start = copy.deepcopy(start)
    if state := start["random_state"]:
        if (kind := _GENERATORS.get(state["bit_generator"])) is None:
            raise ReplayError("The episode's random generator is not one of NumPy's.")
        generator = kind()
        generator.state = state
        env.np_random = np.random.Generator(generator)
    return env.reset(seed=start["seed"], options=start["options"])


class _AttributeWatcher:
    """Notes what the environment reads and assigns. It stays changed, so it must be our own."""

    def __init__(self, env: Env) -> None:
        self._env, self._base = env, env.unwrapped
        self._fingerprinter = Fingerprinter(self._base, is_thorough=True)
        self._read: set[str] = set()
        self._updated: set[str] = set()
        self._drawn: set[str] = set()
        self._changed_by_drawing: set[str] = set()
        fields = vars(self._base).items()
        self._lengths = {name: len(each) for name, each in fields if isinstance(each, list | deque)}
        kind: Any = type(self._base)

        def read(own: Any, name: str) -> Any:
            self._read.add(name)
            return kind.__getattribute__(own, name)

        def assign(own: Any, name: str, value: Any) -> None:
            self._updated |= {name} & self._read
            kind.__setattr__(own, name, value)

        members = {"__getattribute__": read, "__setattr__": assign, "__module__": kind.__module__}
        self._base.__class__ = type(kind)(kind.__name__, (kind,), members | {"__slots__": ()})

    def draw(self) -> None:
        before, in_play = self._fingerprinter.compute(), self._read
        self._read = set()
        self._env.render()
        self._drawn |= self._read
        self._read = in_play
        self._changed_by_drawing |= list_differences(self._fingerprinter.compute(), before)

    def list_influential(self, names: set[str]) -> set[str]:
        """Those of the names that may show in the picture."""
        names = names - self._changed_by_drawing
        if not (uses_gl(self._env) or any(map(self._fingerprinter.is_opaque, self._drawn))):
            return names & self._drawn
        # It draws from a simulator that cannot be compared, and whatever it reads may get there.
        return {name for name in names if name in self._drawn or not self._is_bookkeeping(name)}

    def list_consulted(self, names: set[str]) -> set[str]:
        """Those of the names that may decide what a step does."""
        return {name for name in names & self._read if not self._is_bookkeeping(name)}

    def _is_bookkeeping(self, name: str) -> bool:
        """Unread, or a count or a history that the environment itself keeps up."""
        value = vars(self._base).get(name)
        if name not in self._read:
            return value is None or isinstance(value, int | float | str)
        is_history = isinstance(value, list | deque) and len(value) > self._lengths.get(name, 0)
        return name in self._updated or is_history
