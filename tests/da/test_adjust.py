import numpy as np
from numpy.testing import assert_allclose
from scipy.stats import false_discovery_control

from simlib.da.adjust import adaptive_benjamini_hochberg, benjamini_hochberg


def test_equals_scipy_and_leaves_missing_values_out():
    p = np.random.default_rng(1).random(50).round(1) ** 3
    q = benjamini_hochberg(np.insert(p, [0, 7], np.nan))
    assert np.flatnonzero(np.isnan(q)).tolist() == [0, 8]
    assert_allclose(q[~np.isnan(q)], false_discovery_control(p))
    assert np.isnan(benjamini_hochberg(np.full(3, np.nan))).all()


def test_adaptive_equals_ldm(original):
    expected = original.read("ldm")
    assert_allclose(adaptive_benjamini_hochberg(expected["p"].to_numpy()), expected["q"], atol=1e-8)
