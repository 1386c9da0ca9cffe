"""The words that go with an episode wherever it is shown."""

from rollreel.episodes import numerals
from rollreel.library.records import EpisodeRecord

_LONGEST_INSTRUCTION = 160


def caption(episode: EpisodeRecord) -> str:
    return joined(identity(episode), assignment(episode), result(episode))


def identity(episode: EpisodeRecord) -> str:
    return joined(
        f"Run {episode.run}",
        episode.checkpoint is not None and f"checkpoint {numerals.checkpoint(episode.checkpoint)}",
        episode.seed and f"seed {episode.seed}",
        episode.is_replaced and "replaced",
    )


def assignment(episode: EpisodeRecord) -> str:
    """The task, unless that is only the environment, and the instruction."""
    text = " ".join((episode.instruction or "").split())
    if len(text) > _LONGEST_INSTRUCTION:
        text = text[: _LONGEST_INSTRUCTION - 1] + "…"
    has_task = episode.task not in (None, episode.env)
    return joined(has_task and f"task {episode.task}", text and f"“{text}”")


def result(episode: EpisodeRecord) -> str:
    if episode.is_window:
        return "window over several episodes"
    return joined(
        episode.return_ is not None and f"return {numerals.number(episode.return_)}",
        f"{episode.outcome} ({episode.reason})" if episode.reason else episode.outcome,
    )


def joined(*parts: str | bool | None) -> str:
    return " · ".join(str(part) for part in parts if part)
