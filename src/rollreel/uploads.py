"""Bundles that arrive over HTTP: only what every page and export can handle is stored."""

import dataclasses
import io
import json
import math
import subprocess
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from rollreel import limits
from rollreel.core.bundle import Blob, Receipt, Record, read_bundle
from rollreel.core.episode import ID_PATTERN, Episode, Footage, Run, View, to_stored
from rollreel.core.forms import fits_row
from rollreel.core.spool import Workspace
from rollreel.core.trace import Ending, Trace
from rollreel.core.values import UNSTORABLE, check_group, check_run_name, check_whole
from rollreel.errors import InputError, StorageError
from rollreel.library.ingest import find_uploaders, ingest_records
from rollreel.library.library import Library
from rollreel.video.ffmpeg import VideoError, run_ffmpeg
from rollreel.video.pixels import Size
from rollreel.video.transcode import SAFE_INPUT, DamagedVideoError, probe
from rollreel.video.writer import MIN_FPS

T = TypeVar("T")
_RUN, _EPISODE, _FOOTAGE = TypeAdapter(Run), TypeAdapter(Episode), TypeAdapter(Footage)
_ENDING = TypeAdapter(Ending)
_YEAR_3000 = 32_503_680_000
_LONGEST = 2**31 - 1
_MAX_INDEXED_BYTES = 2000  # Postgres indexes no longer name
_ONLY_H264 = ("-codec_whitelist", "h264", "-max_pixels", str((limits.MAX_FRAME_SIDE + 64) ** 2))
_STOPPED = (-9, -15, 255)  # by SIGKILL or SIGTERM, which says nothing about the video


class UploadedSetup(BaseModel):
    """What decides which code runs, and with what arguments."""

    env: str | None = None
    factory: str | None = None
    args: dict[str, Any] = {}
    wrappers: list[dict[str, dict[str, Any]]] = []
    initial_state: Any = None


class UploadedVideoOptions(BaseModel):
    fps: Annotated[float, Field(gt=0, le=10**9)]
    stride: Annotated[int, Field(ge=1, le=limits.MAX_STEPS)] = 1
    size: Annotated[int | None, Field(ge=1, le=limits.MAX_FRAME_SIDE)] = None


class UploadedRecipe(BaseModel):
    """Kept without its interpreter, folders and class. Nothing in it is imported or called.

    worker/allowed.py only compares it with the operator's list.
    """

    setup: UploadedSetup
    video_options: UploadedVideoOptions = Field(alias="lens")
    is_capped: bool = False


def receive(
    library: Library, bundle: Path, uploader: str, name: str | None, workspace: Workspace
) -> Receipt:
    """Raises InputError, with nothing stored, unless the file is a whole bundle.

    `name` is the uploader's account's, which a server without sign-in does not have.
    """
    _check_whole(bundle)
    receipt = Receipt(0, [])
    mentions: list[tuple[str, str]] = []
    keyed: set[str] = set()

    def fit_records() -> Iterator[Record]:
        for record in read_bundle(bundle):
            try:
                body = _check(record, name, workspace)
            except InputError as error:
                receipt.refused.append(f"{record.title}: {error}")
                continue
            if not isinstance(body, Run):
                mentions.append(
                    (body.id if isinstance(body, Episode) else body.episode, record.title)
                )
            if isinstance(body, Episode) and body.key:
                keyed.add(body.id)
            yield dataclasses.replace(record, body=to_stored(body))

    receipt.stored = ingest_records(library, fit_records(), uploader)
    owners = find_uploaders(library, {id for id, _ in mentions})
    for id, title in mentions:
        # An import that is not there under its id is there under its key.
        if owners.get(id, uploader if id in keyed else None) != uploader:
            receipt.refused.append(f"{title}: The server holds no episode of yours with this id.")
    return receipt


def _check_whole(bundle: Path) -> None:
    try:
        for count, _ in enumerate(read_bundle(bundle, must_be_whole=True), 1):
            if count > limits.MAX_UPLOAD_RECORDS:
                raise InputError(f"it holds more than {limits.MAX_UPLOAD_RECORDS:,} records")
    except InputError as error:
        raise InputError(f"The upload is refused: {error}.") from None


def _check(record: Record, name: str | None, workspace: Workspace) -> Run | Episode | Footage:
    body: Run | Episode | Footage
    if record.kind == "run":
        body, views, most_traces = check_run(record.arguments, name), 0, 0
    elif record.kind == "episode":
        body, views, most_traces = check_episode(record.arguments), 0, 1
        body.recipe = body.recipe if record.blobs else None  # a replay needs the trace
    elif record.kind == "observations":
        raise InputError("Only the server's own replays add observations.")
    else:
        body = _check_footage(record.arguments)
        views, most_traces = len(body.views), int(bool(body.views))
    if not 0 <= len(record.blobs) - 2 * views <= most_traces:
        raise InputError("It comes with the wrong number of files.")
    for trace in record.blobs[2 * views :]:
        check_trace(trace)
    for at, view in enumerate(body.views if isinstance(body, Footage) else ()):
        _check_poster(record.blobs[2 * at + 1])
        _check_video(record.blobs[2 * at], view, workspace)
    return body


def _strip_recipe(recipe: dict[str, Any]) -> dict[str, Any]:
    """From a recipe as recording/recipes.py writes it."""
    made = {"env": recipe.get("env"), "args": recipe.get("given", {}), "is_capped": True}
    setup = recipe.get("blueprint", made)
    is_capped = isinstance(setup, dict) and setup.get("is_capped") is True
    try:
        fields = {"setup": setup, "lens": recipe.get("lens"), "is_capped": is_capped}
        return UploadedRecipe.model_validate(fields).model_dump(by_alias=True)
    except ValidationError:
        raise InputError("Its recipe cannot be read.") from None


def check_run(body: dict[str, Any], uploader: str | None = None) -> Run:
    """Anybody may add a config to any run, so the server says who did, under `uploaded_by`."""
    run = _parse(_RUN, body)
    check_run_name(run.name)
    config, provenance = (
        {name: value for name, value in fields.items() if name != "uploaded_by"}
        for fields in (run.config, run.provenance)
    )
    provenance = ({"uploaded_by": uploader} if uploader else {}) | provenance
    return Run(run.name, config, provenance, check_group(run.group))


def check_episode(body: dict[str, Any]) -> Episode:
    """What only the server may say is replaced: the origin, the job, and code to run."""
    episode = _parse(_EPISODE, body)
    _check_id(episode.id)
    if episode.parent:
        raise InputError("Only the server's own workers make branches.")
    check_run_name(episode.run)
    if not 0 <= episode.created_at < _YEAR_3000:
        raise InputError("Its time is not between the years 1970 and 3000.")
    bounds = {"seed": limits.MAX_SEED, "checkpoint": 2**63 - 1, "length": _LONGEST}
    for name, greatest in bounds.items():
        if (value := getattr(episode, name)) is not None:
            check_whole(f"Its {name}", value, 0, greatest)
    for name in "env", "reason", "rule", "key", "policy", "task", "attempt", "file":
        _check_names(name, [getattr(episode, name) or ""])
    _check_names("instruction", [episode.instruction or ""], limits.MAX_INSTRUCTION)
    episode.task, episode.instruction = (
        (text or "").strip() or None for text in (episode.task, episode.instruction)
    )
    if episode.origin == "job":
        episode.phase = "eval"
    for name in "metrics", "params", "agents":
        _check_names(name, getattr(episode, name))
    _check_names("tags", episode.tags, limits.MAX_TAG_LENGTH)
    _check_count("warnings", episode.warnings)
    recipe = episode.recipe and _strip_recipe(episode.recipe)
    return dataclasses.replace(episode, origin="upload", job=None, recipe=recipe or None)


def _check_footage(body: dict[str, Any]) -> Footage:
    footage = _parse(_FOOTAGE, body)
    _check_id(footage.episode)
    _check_count("warnings", footage.warnings)
    _check_count("views", footage.views, limits.MAX_UPLOADED_VIEWS)
    _check_names("views", names := {view.name for view in footage.views})
    if len(names) < len(footage.views):
        raise InputError("Two of its views have the same name.")
    for view in footage.views:
        _check_view(view)
    return footage


def _check_names(what: str, names: Collection[Any], length: int = limits.MAX_NAME_LENGTH) -> None:
    _check_count(what, names)
    if not all(isinstance(name, str) and len(name) <= length for name in names):
        raise InputError(f"A name in its {what} is not text of at most {length} characters.")
    check_json(list(names))


def check_json(value: Any, depth: int = limits.MAX_NESTING) -> None:
    """Only what JSON holds, and both databases store."""
    if isinstance(value, list | dict):
        if not depth:
            raise InputError(f"Its values are nested more than {limits.MAX_NESTING} deep.")
        for item in _members(value):
            check_json(item, depth - 1)
    elif isinstance(value, str):
        if UNSTORABLE.search(value):
            raise InputError("Its text holds a byte that is not text.")
    elif type(value) is float:
        if not math.isfinite(value):
            raise InputError("It holds a number that is not finite.")
    elif not (value is None or isinstance(value, int)):
        raise InputError(f"It holds a {type(value).__name__} where only JSON values fit.")


def _members(value: list[Any] | dict[Any, Any]) -> Iterable[Any]:
    if isinstance(value, list):
        return value
    if not all(isinstance(key, str) for key in value):
        raise InputError("It holds a name that is not text.")
    return [*value, *value.values()]


def _parse(adapter: TypeAdapter[T], body: dict[str, Any]) -> T:
    check_json(body)
    if len(text := json.dumps(body, ensure_ascii=False)) > limits.MAX_UPLOADED_FIELDS_BYTES:
        raise InputError(f"Its fields take more than {limits.MAX_UPLOADED_FIELDS_BYTES:,} bytes.")
    try:
        # Strictly, or the text "nan" would become a number.
        parsed = adapter.validate_json(text, strict=True)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))[:100]
        raise InputError(f"Its field {place!r} is wrong: {problem['msg']}.") from None
    check_json(json.loads(json.dumps(parsed, default=vars)))  # a long integer may be infinite now
    return parsed


def _check_id(id: str) -> None:
    if not ID_PATTERN.fullmatch(id):
        raise InputError(f"{id[:60]!r} is not an episode id.")


def _check_count(
    what: str, items: Collection[Any], most: int = limits.MAX_UPLOADED_ENTRIES
) -> None:
    if len(items) > most:
        raise InputError(f"It has more than {most:,} {what}.")


def _check_view(view: View) -> None:
    for name in "width", "height":
        check_whole(f"A view's {name}", getattr(view, name), 1, limits.MAX_FRAME_SIDE)
    for name in "frames", "stride":
        check_whole(f"A view's {name}", getattr(view, name), 1, _LONGEST)
    check_whole("A view's first step", view.first_step, 0, _LONGEST)
    reach = min(view.first_step + (view.frames - 1) * view.stride, _LONGEST)
    check_whole("A view's last step", view.last_step, view.first_step, reach)
    if not MIN_FPS <= view.fps <= limits.MAX_FPS:
        raise InputError(f"A view's fps must be from {MIN_FPS} to {limits.MAX_FPS}.")


def check_trace(blob: Blob) -> None:
    if blob.size > limits.MAX_UPLOADED_TRACE_BYTES:
        raise InputError(f"Its trace takes more than {limits.MAX_UPLOADED_TRACE_BYTES >> 20} MiB.")
    trace = _unpack(blob.read())
    _check_steps(trace)
    for agent, own in trace.agents.items():
        _check_steps(own, f"{agent}/")
        _require(not own.agents, "an agent has agents of its own")


def _unpack(packed: bytes) -> Trace:
    try:
        return Trace.from_untrusted(packed)
    except InputError as error:
        raise InputError(f"Its trace is refused: {error}.") from None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise InputError("Its trace cannot be read.") from None


def _check_steps(trace: Trace, prefix: str = "") -> None:
    _require(_is_array(trace.rewards, 1) and trace.rewards.dtype.kind == "f", "its rewards are odd")
    steps = len(trace.rewards)
    _require(_is_series(trace.actions, 0, steps), "its actions do not match its steps")
    for name in "signals", "agents", "labels":
        _require(isinstance(getattr(trace, name), dict), f"its {name} have no names")
        _check_names(name, getattr(trace, name))
    for name, values in trace.signals.items():
        _require(_is_series(values, steps + 1), f"the signal {name!r} does not match its steps")
        _require(len(f"{prefix}{name}".encode()) <= _MAX_INDEXED_BYTES, "a name is too long")
    if (seen := trace.observations) is not None:
        is_fit = _is_array(seen, 2) and len(seen) == steps + 1
        _require(
            is_fit and seen.shape[1] <= limits.MAX_OBSERVATION_SIZE, "its observations are odd"
        )
    for end, row in ("first", trace.first_observation), ("last", trace.last_observation):
        is_fit = row is None or (_is_array(row, 1) and 0 < len(row) <= limits.MAX_OBSERVATION_SIZE)
        _require(is_fit, f"its {end} observation is odd")
    check_json({"form": trace.last_form})
    width = 0 if trace.last_observation is None else len(trace.last_observation)
    _require(fits_row(trace.last_form, width), "the form of its observation is odd")
    _check_labels(trace.labels)
    if trace.ending:
        _parse(_ENDING, vars(trace.ending))
    if trace.replay is not None:
        _require(isinstance(trace.replay, dict), "what it gives for a replay is odd")
        marks = trace.replay.get("marks")
        _require(marks is None or _is_series(marks, steps + 1), "its marks do not match its steps")


def _check_labels(labels: dict[str, Any]) -> None:
    check_json(labels)
    for kind in "action", "observation":
        names = labels.get(kind) or []
        is_texts = isinstance(names, list) and all(isinstance(name, str) for name in names)
        _require(is_texts, f"its {kind} names are not a list of texts")


def _is_array(value: object, dimensions: int) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == dimensions


def _is_series(value: Any, *lengths: int) -> bool:
    has_steps = isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim > 0)
    return has_steps and len(value) in lengths


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise InputError(f"Its trace is refused: {fault}.")


def _check_video(blob: Blob, view: View, workspace: Workspace) -> None:
    if blob.size < 8 or Blob(blob.path, blob.offset + 4, 4).read() != b"ftyp":
        raise InputError("Its video is not an mp4.")
    path = workspace.new_path(".mp4")
    try:
        with path.open("wb") as file:
            file.writelines(blob.chunks())
        _decode(path)
        found = probe(path)
    except DamagedVideoError as error:
        raise InputError(str(error)) from None
    except VideoError as error:  # the server's own ffmpeg is at fault, so the sender must wait
        raise StorageError(str(error)) from None
    finally:
        path.unlink(missing_ok=True)
    if not found.plays_everywhere:
        raise InputError("Its video is not plain H.264 in yuv420p.")
    is_on_time = found.frames == 1 or math.isclose(found.steady_fps or 0, view.fps, rel_tol=0.01)
    if found.frames != view.frames or not is_on_time or not _is_enlarged(view, found.size):
        raise InputError(
            f"Its video is not the {view.frames:,} frames of {view.width}x{view.height} "
            f"at {view.fps:g} fps that its view states."
        )


def _check_poster(blob: Blob) -> None:
    from PIL import JpegImagePlugin  # late, as each `rollreel record` loads this module

    if blob.size > limits.MAX_UPLOADED_POSTER_BYTES:
        raise InputError(
            f"Its poster takes more than {limits.MAX_UPLOADED_POSTER_BYTES >> 20} MiB."
        )
    data = io.BytesIO(blob.read())
    try:
        with JpegImagePlugin.JpegImageFile(data) as image:
            is_fit = max(image.size) <= limits.MAX_FRAME_SIDE and image.load() is not None
    except Exception:  # Pillow has no one error for a bad file
        is_fit = False
    if not is_fit:
        raise InputError(
            f"Its poster is not a JPEG of at most {limits.MAX_FRAME_SIDE} pixels a side."
        )


def _decode(path: Path) -> None:
    command = ["-xerror", "-threads", "1", *SAFE_INPUT, *_ONLY_H264]
    command += ["-f", "mov", "-i", f"file:{path}", "-map", "0:v:0", "-f", "null", "-"]
    try:
        status = run_ffmpeg(command, log="quiet", timeout=limits.MAX_DECODING_SECONDS).returncode
    except subprocess.TimeoutExpired:
        raise DamagedVideoError(
            f"it takes over {limits.MAX_DECODING_SECONDS} s to decode"
        ) from None
    if status in _STOPPED:
        raise VideoError("The check of a video was stopped.")
    if status:
        raise DamagedVideoError("it is damaged, or not H.264")


def _is_enlarged(view: View, size: Size) -> bool:
    """A video is its view enlarged by a whole factor, and padded to even sides."""
    most = size.width // view.width
    return any(
        0 <= size.width - zoom * view.width <= 1 and 0 <= size.height - zoom * view.height <= 1
        for zoom in (most, most - 1)
    )
