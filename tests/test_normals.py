import numpy as np
from scipy import stats

from simlib.normals import single_normals


def test_draws_are_independent_standard_normals():
    draws = single_normals((2, 100_000), np.random.default_rng(0))
    assert draws.dtype == np.float32
    assert stats.kstest(draws.ravel(), "norm").pvalue > 0.01
    # The two rows hold the two halves of each pair.
    assert abs(np.corrcoef(draws)[0, 1]) < 0.01
    assert abs(np.corrcoef(draws**2)[0, 1]) < 0.01


def test_odd_sizes():
    assert single_normals((3, 5), np.random.default_rng(0)).shape == (3, 5)
