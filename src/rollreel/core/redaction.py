"""Replacing secrets by `***`: in configs, in parameters and in logs.

A secret is known by its name or by its shape, or by both where games use the name too.
Redacting twice changes nothing more.
"""

import dataclasses
import functools
import re
from collections.abc import Callable, Mapping
from typing import Any

from rollreel.core.episode import Episode, Run

HIDDEN = "***"
NO_REPLAY = "the environment's arguments hold a secret, which is not stored"

# These match the end of a name that is spelt as `_lower_case_words`.
_PASSWORD = re.compile(
    r"(?:pass(?:word|phrase|wd)s?|_pass_(?:word|phrase)"
    r"|_(?:db|mysql|redis|smtp|ssh|user)_(?:pass|pwd))$"
)
_CREDENTIAL = re.compile(
    r"(?:credentials?|_creds|_auth(?:orization)?|_dsn|_webhook(?:_url)?|api_?keys?"
    r"|(?:encryption|licen[cs]e|secret(?:_access)?|signing|ssh|subscription"
    r"|anthropic|aws|comet|neptune|openai|wandb)_?key"
    r"|(?:api|app|aws|client|jwt|webhook)_?secret"
    r"|_(?:api|access|o?auth|bearer|bot|github|gitlab|hf|hub|jupyter|refresh|session|slack|wandb)"
    r"_?tokens?)$"
)
# Wordle has a secret, a board game tokens and a maze a master key.
_DOUBTFUL = re.compile(
    r"(?:secrets?|token|_cookie"
    r"|(?:access|account|auth|client|hf|login|master|private|storage)_?keys?(?:_id)?)$"
)
_ORDINARY = re.compile(
    r"_(?:has|max|min|n|num|requires?|use)_passwords?$"
    r"|_(?:instance|sample|scenario|scene)_token$"  # the ids of nuScenes and nuPlan
)
_VARIABLE = re.compile(r"(?:^|\.)[A-Z][A-Z0-9_]*_(?:KEY|TOKEN)(?:_\d+)?$")
_PLACEHOLDER = re.compile(r"|\$\{[\w.:]+\}?|empty|true|false|none|null", re.IGNORECASE)
_MARKER = re.compile(r".{0,3}|<.{0,40}>|\[\w+\]")
_GENERATED = re.compile(
    r"(?<![A-Za-z0-9])(?=[A-Za-z0-9]{12})[A-Za-z0-9]*\d[A-Za-z]|[A-Za-z0-9+/]{32}|[0-9a-f-]{36}"
)

_SHAPES = re.compile(
    r"rr_[a-z2-7]{32}"  # our tokens, sign-ins, invitations and share links
    r"|\$argon2[\w$=,+/]+"
    r"|\b(?:hf_[A-Za-z0-9]{30}|gh[pousr]_\w{30}|github_pat_|wandb_v1_|glpat-|xox[abps]-)[\w-]*"
    r"|\bsk-(?=[\w-]{0,200}[A-Za-z0-9]{16})[\w-]{32,}|\bA[KS]IA[A-Z0-9]{16}\b|\bAIza[\w-]{35}"
    r"|(?<![\w-])eyJ[\w-]{10,}\.eyJ[\w-]+\.[\w-]+"  # a JSON Web Token
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?"
    r"|(?P<user>://[^\s:/@]*:)[^\s/]+(?=@(?!sha256:))"
    r"|(?P<bare>https?://)[^\s:/@]{20,}(?=@)"  # a token in the place of a user
    r"|(?P<hook>hooks\.slack\.com/services/|discord\.com/api/webhooks/)[\w/-]+"
    r"|(?P<bot>api\.telegram\.org/bot)[\w:-]+|(?P<login>\bwandb login )[\w-]{40,}"
    r"|(?P<signed>(?i:signature|[?&]sig|[?&]key)=)[^\s&'\"]{16,}"
    r"|(?P<scheme>\bBearer )[\w.~+/=-]{16,}"
)
# As in a URL, a command line, a repr, JSON or YAML.
_NAME = re.compile(
    r"(?<![\w.-])(?:([\w.-]{1,100})(?: ?= ?|['\"]: ?)|(--[\w.-]{1,100})(?:['\"],)? (?!['\"]?-))"
    r"|^ *([\w.-]{1,100}): ",
    re.MULTILINE,
)
_VALUE = re.compile(r"(?<=')[^'\n]+|(?<=\")[^\"\n]+|(?:Bearer |Basic )?[^\s&'\"]*[^\s&'\",;)}]")
_last_clean: dict[str, Any] = {}


def redact(value: Any, name: str = "") -> Any:
    """A JSON value without its secrets. `name` is what it goes by, such as `wandb.key`."""
    if isinstance(value, Mapping):
        return {key: redact(value[key], _name_member(name, str(key), value)) for key in value}
    if isinstance(value, list | tuple):
        before = [None, *value]
        items = [redact(item, _name_item(name, before[at], item)) for at, item in enumerate(value)]
        return items if isinstance(value, list) else tuple(items)
    if _is_secret(name, value):
        return HIDDEN
    return redact_text(value) if isinstance(value, str) else value


def redact_text(text: str) -> str:
    text = _SHAPES.sub(lambda found: "".join(filter(None, found.groups())) + HIDDEN, text)
    pieces, done = [], 0
    for named in _NAME.finditer(text):
        name, start = named[1] or named[2] or named[3], named.end()
        if start < done or not _find_test(name):
            continue
        value = _VALUE.match(text, start + text.startswith(("'", '"'), start))
        if value and _is_secret(name, value[0]):
            pieces += [text[done : value.start()], HIDDEN]
            done = value.end()
    return "".join([*pieces, text[done:]])


def redact_run(run: Run) -> Run:
    return Run(run.name, redact(run.config), redact(run.provenance), run.group)


def redact_episode(episode: Episode) -> Episode:
    """A recipe cannot work without its secrets, so it goes with them."""
    if (params := redact(episode.params)) != episode.params:
        episode = dataclasses.replace(episode, params=params)
    if episode.error:  # Gymnasium's errors quote the environment's arguments
        episode = dataclasses.replace(episode, error=redact_text(episode.error))
    if episode.recipe and holds_secret(episode.recipe):
        cause = f"It cannot be replayed: {NO_REPLAY}."
        episode = dataclasses.replace(episode, recipe=None, no_video_cause=cause)
    return episode


def holds_secret(value: dict[str, Any]) -> bool:
    global _last_clean  # thousands of episodes in a row have the same recipe
    if value != _last_clean:
        if (redacted := redact(value)) != value:
            return True
        _last_clean = redacted
    return False


def _name_member(owner: str, key: str, members: Mapping[Any, Any]) -> str:
    if _spell(owner).endswith(("_secrets", "_credentials", "_passwords", "_api_keys")):
        return "api_keys"  # so all that lies deeper is secret too
    if key == "value":  # as in W&B's config.yaml, or Kubernetes' list of variables
        return str(members.get("name", owner))[-100:]
    return f"{owner[-100:]}.{key[-100:]}"


def _name_item(owner: str, before: object, item: object) -> str:
    """As in `sys.argv`. A list of numbers is a puzzle's code."""
    if isinstance(item, int):
        return ""
    is_flag = isinstance(before, str) and before.startswith("--") and "=" not in before
    return str(before)[-100:] if is_flag and not str(item).startswith("-") else owner


def _is_secret(name: str, value: object) -> bool:
    if not (test := _find_test(name)):
        return False
    if isinstance(value, str):
        return bool(test(value))
    return type(value) is int and test is _is_given


@functools.lru_cache(1024)
def _find_test(name: str) -> Callable[[str], object] | None:
    """What tells whether a text of this name is a secret."""
    if _ORDINARY.search(words := _spell(name)):
        return None
    if _PASSWORD.search(words):
        return _is_given
    if _CREDENTIAL.search(words):
        return lambda text: _is_given(text) and not _MARKER.fullmatch(text)
    return _GENERATED.search if _DOUBTFUL.search(words) or _VARIABLE.search(name) else None


def _is_given(text: str) -> bool:
    return not _PLACEHOLDER.fullmatch(text)


@functools.lru_cache(1024)
def _spell(name: str) -> str:
    return "_" + "_".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()
