"""What a training loop can ask of any wrapper."""

from typing import Any

from rollreel import limits
from rollreel.core.values import as_number, check_instruction, check_task, check_whole
from rollreel.errors import InputError
from rollreel.recording.filming import VideoOptions
from rollreel.recording.recorder import Options, Recorder
from rollreel.recording.selector import Quotas
from rollreel.video.writer import frame_rate

FILMABLE_MODES = ("rgb_array", "ansi")


class CheckpointControls:
    _recorder: Recorder

    @property
    def checkpoint(self) -> int | None:
        """The policy's training progress. An episode has the one in force at its first step."""
        return self._recorder.checkpoint

    @checkpoint.setter
    def checkpoint(self, value: int | None) -> None:
        self.set_checkpoint(value)

    def set_checkpoint(self, value: int | None) -> None:
        """The same as assigning `checkpoint`, for a vector's `call` or `env_method`."""
        with self._recorder.boundary:
            self._recorder.checkpoint = value


class Controls(CheckpointControls):
    def set_task(self, task: Any, instruction: Any = None) -> None:
        """Label the episode that takes the next step, and those after it.

        A value that is no label goes to the environment's own `set_task`, if it has one, since
        this method hides that one."""
        try:
            self._label(task, instruction)
        except InputError as error:
            if instruction is None and (own := _find_set_task(getattr(self, "env", None))):
                own(task)
            else:
                self._recorder.boundary.warn_once("task", f"set_task was ignored: {error}")

    def _label(self, task: Any, instruction: Any) -> None:
        facts = check_task(task), check_instruction(instruction)
        with self._recorder.boundary:
            self._recorder.set_task(*facts)

    def start_filming(self) -> None:
        """Film from the current step on, whatever `film` says."""
        with self._recorder.boundary:
            if getattr(self, "render_mode", None) not in FILMABLE_MODES:
                raise InputError(
                    "To film by hand, make the environment with render_mode='rgb_array'."
                )
            self._recorder.film_by_hand(True)

    def stop_filming(self) -> None:
        """End the video at the current step. From the next episode on, `film` decides again."""
        with self._recorder.boundary:
            self._recorder.film_by_hand(False)


def _find_set_task(env: Any) -> Any:
    if hasattr(env, "get_wrapper_attr"):
        return env.get_wrapper_attr("set_task") if env.has_wrapper_attr("set_task") else None
    return getattr(env, "set_task", None)


def choose_video_options(fps: float | None, options: Options, usual: Any = None) -> VideoOptions:
    """`usual` is the rate without `fps`."""
    if fps is not None and not 0 < (as_number(fps) or 0) <= limits.MAX_FPS:
        raise InputError(f"fps must be a number above 0 and up to {limits.MAX_FPS}; got {fps!r}.")
    size = options.get("size")
    return VideoOptions(
        frame_rate(fps, usual),
        check_whole("stride", options.get("stride", 1), 1),
        None if size is None else check_whole("size", size, 2, limits.MAX_FRAME_SIDE),
    )


def check_filmable(env: Any, recorder: Recorder, *, can_replay: bool) -> bool:
    """Whether the environment can be filmed live. Raises if it must be and cannot."""
    mode, plan = getattr(env, "render_mode", None), recorder.plan
    if mode in FILMABLE_MODES:
        return True
    if not can_replay if isinstance(plan, Quotas) else plan.films_live:
        raise InputError(
            f"The environment's render_mode is {mode!r}, so it cannot be filmed. Make it with "
            "render_mode='rgb_array', or pass film='none' to record episodes without videos."
        )
    return False
