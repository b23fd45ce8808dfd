"""Single-precision standard normals by vector instructions. NumPy draws them one by one."""

import math

import numpy as np
from numpy.typing import NDArray


def single_normals(shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.float32]:
    """Box and Muller's method. The tails end at 5.77, beyond which lies a probability of 1e-8."""
    size = math.prod(shape)
    pairs = rng.random((2, (size + 1) // 2), dtype=np.float32)
    radius, angle = np.sqrt(-2 * np.log(1 - pairs[0])), 2 * np.pi * pairs[1]
    np.cos(angle, out=pairs[0])
    np.sin(angle, out=pairs[1])
    pairs *= radius
    return pairs.ravel()[:size].reshape(shape)
