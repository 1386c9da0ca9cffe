"""Seed ranges as people type them: `0-99,200`."""

import itertools
import re
from collections.abc import Iterable

from rollreel import limits
from rollreel.episodes.values import check_whole
from rollreel.errors import InputError

_RANGE = re.compile(r"\s*([0-9]{1,40})\s*(?:[-–]\s*([0-9]{1,40})\s*)?")


def parse_seeds(text: str) -> list[int]:
    """Every seed in order. Ranges include both ends, and a repeated seed stays repeated."""
    seeds: list[int] = []
    for part in text.split(","):
        first, last = _parse_range(part)
        if len(seeds) + last - first >= limits.MAX_EPISODES_PER_JOB:
            raise InputError(
                f"That is more than {limits.MAX_EPISODES_PER_JOB:,} seeds. Split it into jobs."
            )
        seeds.extend(range(first, last + 1))
    return seeds


def check_seeds(seeds: int | str | Iterable[int]) -> list[int]:
    """From ranges as text, the seeds themselves, or how many there are to be."""
    if isinstance(seeds, str):
        return parse_seeds(seeds)
    each = seeds if isinstance(seeds, Iterable) else range(check_whole("seeds", seeds, 1))
    given = list(itertools.islice(each, limits.MAX_EPISODES_PER_JOB + 1))
    if not 0 < len(given) <= limits.MAX_EPISODES_PER_JOB:
        raise InputError(f"Give from 1 to {limits.MAX_EPISODES_PER_JOB:,} seeds.")
    return [check_whole("A seed", seed, 0, limits.MAX_SEED) for seed in given]


def _parse_range(part: str) -> tuple[int, int]:
    match = _RANGE.fullmatch(part)
    if not match:
        raise InputError(
            f"{part.strip()[:60]!r} is not a seed or a range of seeds. Write them as 0-99,200."
        )
    first, last = int(match[1]), int(match[2] or match[1])
    if last < first:
        raise InputError(f"The seed range {first}-{last} runs backwards. Write {last}-{first}.")
    if last > limits.MAX_SEED:
        raise InputError(f"The seed {last} is too large: seeds have at most 128 bits.")
    return first, last
