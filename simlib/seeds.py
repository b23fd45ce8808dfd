"""Random streams named by what they are for, so that no result depends on the order of work."""

import hashlib
import json

import numpy as np


def stream(seed: int, *labels: object) -> np.random.Generator:
    """The generator for one purpose, such as `stream(seed, "realism", "gut", replicate)`."""
    name = json.dumps([seed, *labels], sort_keys=True).encode()
    return np.random.default_rng(int.from_bytes(hashlib.sha256(name).digest()))
