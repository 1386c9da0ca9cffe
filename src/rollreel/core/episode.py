"""What a producer says about an episode, its run and its footage.

An id is twelve characters that cannot be guessed and are safe in paths and URLs. Each class lists
in `STORED` the names under which its fields are stored. Those never change, whatever an attribute
is called.
"""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Protocol, get_args

ID_PATTERN = re.compile(r"[a-z2-7]{12}")
_LETTER_OF_BYTE = b"abcdefghijklmnopqrstuvwxyz234567" * 8

Result = Literal["success", "failure", "unknown"]
Ended = Literal["terminated", "truncated", "interrupted", "error"]
VideoState = Literal["ready", "renderable", "rendering", "failed", "none"]
Origin = Literal["job", "loop", "import", "upload"]
Phase = Literal["train", "eval"]
LeftOut = Literal["extra", "abandoned", "retried", "repeated", "branch"]
"""Why an episode counts in no rate: it was drawn to fill a quota, its run was resumed from an
earlier checkpoint, it raised and was played again, another job had played it, or it is a branch."""

PHASES: tuple[Phase, ...] = get_args(Phase)
RESULTS: tuple[Result, ...] = get_args(Result)
MAIN_VIEW = "main"
SCENE_VIEW = "scene"
"""A picture of a whole batch of environments."""
WORK = "work"
"""In an episode's `policy`, the one name that stands for no file."""
StoredRecipe = dict[str, Any]
"""An EnvRecipe as an episode holds it, with how and where to film."""


def new_id() -> str:
    # The system's entropy, so that no generator of the user's is touched.
    return _spell(os.urandom(12))


def derive_id(*parts: object) -> str:
    """The same id for the same JSON values."""
    return _spell(hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).digest())


def _spell(entropy: bytes) -> str:
    return entropy[:12].translate(_LETTER_OF_BYTE).decode()


class Storable(Protocol):
    STORED: ClassVar[dict[str, str]]
    """For each stored name, the attribute that holds it."""


def stored_names(alike: str, **attributes: str) -> dict[str, str]:
    """`alike` lists those that are also their attribute's name; give others as stored=attribute."""
    return {name: name for name in alike.split()} | attributes


def to_stored(value: Storable) -> dict[str, Any]:
    return {name: getattr(value, attribute) for name, attribute in value.STORED.items()}


def from_stored(kind: type[Storable], fields: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `kind`. A name that it does not know is passed on for it to judge."""
    return {kind.STORED.get(name, name): value for name, value in fields.items()}


@dataclass(frozen=True)
class Run:
    STORED: ClassVar = stored_names("name config provenance group")

    name: str
    config: dict[str, Any] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)
    group: str | None = None


@dataclass(kw_only=True)
class Episode:
    """Its producer fills it in as the episode goes."""

    STORED: ClassVar = stored_names(
        "id run origin created_at env seed checkpoint return_ length outcome reason rule ended "
        "metrics params agents tags warnings error job policy recipe no_video_cause key is_window "
        "task instruction phase attempt is_extra file parent"
    )

    id: str
    run: str
    origin: Origin
    created_at: float
    """Seconds since 1970."""
    env: str | None = None
    task: str | None = None
    """Without one, a parameter of that name is the task, or else the environment."""
    instruction: str | None = None
    phase: Phase | None = None
    attempt: str | None = None
    """Names one process's part of a run, in which the checkpoint never went back."""
    is_extra: bool = False
    """It was drawn to fill a quota of videos, or kept by openpi, so it counts in no rate."""
    seed: int | None = None
    checkpoint: int | None = None
    return_: float | None = None
    length: int | None = None
    outcome: Result = "unknown"
    reason: str | None = None
    rule: str | None = None
    ended: Ended | None = None
    metrics: dict[str, float | None] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    agents: dict[str, float | None] = field(default_factory=dict)
    tags: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    error: str | None = None
    job: str | None = None
    policy: str | None = None
    """The files that a job played it with, as `NAME=DIGEST` for the policy's and for the rest.
    A job on a folder of checkpoints adds `work=ID`; see library/policy_files.py."""
    recipe: dict[str, Any] | None = None
    """How to build the environment again; with one, the episode can be filmed by replay."""
    no_video_cause: str | None = None
    key: str | None = None
    """What an import knows it by. A library stores one episode under a key."""
    file: str | None = None
    """The name of the file that it was imported from."""
    is_window: bool = False
    """A clip across several episodes, which has no outcome and counts in no rate."""
    parent: tuple[str, int, str] | None = None
    """Of a branch: the episode's id, the step, and the name of the policy that took over there."""


@dataclass(frozen=True, kw_only=True)
class View:
    """One view's video. Frame k shows step `min(first_step + k * stride, last_step)`."""

    STORED: ClassVar = stored_names("name fps frames width height stride first_step last_step")

    name: str = MAIN_VIEW
    fps: float
    frames: int
    width: int
    height: int
    stride: int = 1
    first_step: int = 0
    last_step: int


@dataclass(frozen=True, kw_only=True)
class Footage:
    """The videos of an episode, or why filming failed. It may arrive after the episode."""

    STORED: ClassVar = stored_names("episode views failure warnings")

    episode: str
    views: tuple[View, ...] = ()
    failure: str | None = None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Observations:
    """The result of a job's replay without frames: a fuller trace, or why there is none."""

    STORED: ClassVar = stored_names("episode job failure")

    episode: str
    job: str
    failure: str | None = None


def write_policy(digests: Mapping[str, str]) -> str | None:
    """An episode's `policy`, from the digests of its job's files by name."""
    return " ".join(f"{name}={digest}" for name, digest in digests.items()) or None


def read_policy(policy: str | None) -> Mapping[str, str]:
    return dict(pair.partition("=")[::2] for pair in (policy or "").split())


def write_missing_view(name: str, cause: str) -> str:
    """A warning on imported footage. Only a view that one names can join later."""
    return f"The camera {name} is left out. {cause}"


def read_missing_view(warning: str) -> str | None:
    match = re.match(r"(?s)The camera (.*?) is left out\. ", warning)
    return match[1] if match else None


def no_replay(cause: str) -> dict[str, Any]:
    return {"recipe": None, "no_video_cause": f"It cannot be replayed: {cause}."}
