"""Making an episode depend on its seed alone."""

import contextlib
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

_first_seeds: dict[Any, int] = {}
"""What each of torch's generators was seeded with before any episode."""


def derive_seeds(seed: int) -> dict[str, int]:
    """A 32-bit seed for each generator besides the environment's, so that no two are alike."""
    names = ("python", "numpy", "torch", "actions", "noise")
    states = np.random.SeedSequence(seed, spawn_key=(1,)).generate_state(len(names))
    return dict(zip(names, states.tolist(), strict=True))


def seed_globals(seed: int) -> None:
    seeds = derive_seeds(seed)
    random.seed(seeds["python"])
    np.random.seed(seeds["numpy"])
    for generator in _torch_generators():
        _first_seeds.setdefault(generator, generator.initial_seed())
        generator.manual_seed(seeds["torch"])


@contextlib.contextmanager
def borrowed_globals() -> Iterator[None]:
    """Put the generators back afterwards, so that a trainer never notices an evaluation."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    torch_states = {each: each.get_state() for each in _torch_generators()}
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        for generator in _torch_generators():
            if generator in torch_states:
                generator.set_state(torch_states[generator])
            else:  # the evaluation started the GPU, or imported torch
                generator.manual_seed(_first_seeds.get(generator, generator.initial_seed()))


def _torch_generators() -> list[Any]:
    # Not torch.manual_seed, which would also replace the seed of a GPU that has yet to start.
    if (torch := sys.modules.get("torch")) is None:
        return []
    return [torch.default_generator, *torch.cuda.default_generators]
