"""Replacing secrets by `***`: in configs, in parameters and in logs.

A secret is known by its name or by its shape. Redacting twice changes nothing more.
"""

import dataclasses
import functools
import re
from collections.abc import Mapping
from typing import Any

from rollreel.episodes.episode import Episode, Run

HIDDEN = "***"
NO_REPLAY = "the environment's arguments hold a secret, which is not stored"

# These match the end of a name that is spelt as `_lower_case_words`.
_PASSWORD = re.compile(r"(?:pass(?:_?word|_?phrase|wd)|_(?:db|smtp|ssh|user)_(?:pass|pwd))s?$")
_SECRET = re.compile(
    r"(?:secrets?|credentials?|_creds|_auth|_authorization|_cookie|_dsn|_webhook(?:_url)?"
    r"|(?:api|access|account|auth|client|encryption|licen[cs]e|login|master|private|secret"
    r"|signing|ssh|subscription|anthropic|aws|comet|hf|neptune|openai|wandb)_?keys?(?:_id)?"
    r"|(?:api|access|auth)_tokens|token)$"
)
_VOCABULARY = re.compile(
    r"_(?:action|bos|cls|end|eos|eot|image|mask|next|pad|padding|per|sep|special|start|stop|unk)"
    r"_token$"
)
_NO_SECRET = re.compile(r".{0,3}|<.{0,40}>|\[\w+\]|true|false|none|null", re.IGNORECASE)

_SHAPES = re.compile(
    r"rr_[a-z2-7]{32}"  # our tokens, sign-ins, invitations and share links
    r"|\$argon2[\w$=,+/]+"
    r"|\b(?:hf_[A-Za-z0-9]{30}|gh[pousr]_\w{30}|github_pat_|wandb_v1_|glpat-|xox[abps]-)[\w-]*"
    r"|\bsk-[\w-]{32,}|\bA[KS]IA[A-Z0-9]{16}\b"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?"
    r"|(?P<user>://[^\s:/@]*:)[^\s/]+(?=@)"
    r"|(?P<bare>https?://)[^\s:/@]{20,}(?=@)"  # a token in the place of a user
    r"|(?P<hook>hooks\.slack\.com/services/|discord\.com/api/webhooks/)[\w/-]+"
    r"|(?P<signed>(?i:signature|[?&]sig|[?&]key)=)[^\s&'\"]+"
    r"|(?P<scheme>\bBearer )[\w.~+/=-]{16,}"
)
# As in a URL, a command line, a repr, JSON or YAML.
_NAME = re.compile(
    r"(?<![\w.-])(?:([\w.-]{1,100})(?: ?= ?|['\"]: ?)|(--[\w.-]{1,100}) (?!-))"
    r"|^ *([\w.-]{1,100}): ",
    re.MULTILINE,
)
_VALUE = re.compile(r"(?<=')[^'\n]+|(?<=\")[^\"\n]+|(?:Bearer |Basic )?[^\s&'\"]*[^\s&'\",;)}]")
_last_clean = ""


def redact(value: Any, name: str = "") -> Any:
    """A JSON value without its secrets. `name` is what it goes by, such as `wandb.key`."""
    if isinstance(value, Mapping):
        return {key: redact(item, _name_member(name, str(key))) for key, item in value.items()}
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
        if start < done or not _names_secret(name):
            continue
        value = _VALUE.match(text, start + text.startswith(("'", '"'), start))
        if value and _is_secret(name, value[0]):
            pieces += [text[done : value.start()], HIDDEN]
            done = value.end()
    return "".join([*pieces, text[done:]])


def redact_run(run: Run) -> Run:
    return Run(run.name, redact(run.config), redact(run.provenance))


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
    if (spelt := repr(value)) != _last_clean:
        if redact(value) != value:
            return True
        _last_clean = spelt
    return False


def _name_member(owner: str, key: str) -> str:
    """All that lies under a name such as `secrets` is secret."""
    is_group = _spell(owner).endswith(("_secrets", "_credentials", "_passwords", "_api_keys"))
    return owner if is_group else f"{owner[-100:]}.{key[-100:]}"


def _name_item(owner: str, before: object, item: object) -> str:
    """As in `sys.argv`."""
    is_flag = isinstance(before, str) and before.startswith("--") and "=" not in before
    return str(before)[-100:] if is_flag and not str(item).startswith("-") else owner


def _is_secret(name: str, value: object) -> bool:
    if isinstance(value, str):
        is_password = value not in ("", "None") and _PASSWORD.search(_spell(name))
        return bool(is_password or (_names_secret(name) and not _NO_SECRET.fullmatch(value)))
    return type(value) is int and bool(_PASSWORD.search(_spell(name)))


@functools.lru_cache(1024)
def _names_secret(name: str) -> bool:
    words = _spell(name)
    return bool(_PASSWORD.search(words) or _SECRET.search(words)) and not _VOCABULARY.search(words)


@functools.lru_cache(1024)
def _spell(name: str) -> str:
    return "_" + "_".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()
