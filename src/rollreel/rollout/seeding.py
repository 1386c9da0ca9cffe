"""Making an episode depend on its seed alone."""

import random
import sys

import numpy as np


def derive_seeds(seed: int) -> dict[str, int]:
    """A 32-bit seed for each generator besides the environment's, so that no two are alike."""
    names = ("python", "numpy", "torch", "actions", "noise")
    states = np.random.SeedSequence(seed, spawn_key=(1,)).generate_state(len(names))
    return dict(zip(names, states.tolist(), strict=True))


def seed_globals(seed: int) -> None:
    seeds = derive_seeds(seed)
    random.seed(seeds["python"])
    np.random.seed(seeds["numpy"])
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seeds["torch"])
