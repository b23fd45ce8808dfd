"""LinDA: linear models on centred log ratios, corrected by the mode of the coefficients."""

import numpy as np

from simlib.arrays import Floats
from simlib.da.linear import centred_log_ratio, least_squares, t_test, two_sided_t
from simlib.da.method import Method
from simlib.da.problem import Columns, Problem, on_arrays

CITATION = "Zhou, He, Chen & Zhang (2022), Genome Biology 23:95"


def linda(problem: Problem) -> Columns:
    fit = least_squares(problem.design, log_ratios(problem))
    slopes = fit.coefficients[1]
    columns = t_test(slopes - mode(slopes), fit.errors[1], fit.degrees_of_freedom)
    return columns | {"log2_per_sd": columns["effect"] * problem.x.std(ddof=1) / np.log(2)}


def log_ratios(problem: Problem) -> Floats:
    """A pseudocount would leak depth into the ratios, so impute where depth follows the design."""
    counts, depths = problem.counts, problem.depths[:, None]
    zeros = counts == 0
    if not zeros.any():
        return centred_log_ratio(counts)
    fit = least_squares(problem.design, np.log(depths))
    # An exact fit has no standard error: any slope that is not rounding noise is then certain.
    statistics = fit.coefficients[1:] / np.nan_to_num(fit.errors[1:], nan=1e-9)
    if (two_sided_t(statistics, fit.degrees_of_freedom) > 0.1).all():
        return centred_log_ratio(counts + 0.5)
    deepest = np.maximum((depths * zeros).max(axis=0), 1)
    return centred_log_ratio(np.where(zeros, depths / deepest, counts))


def mode(values: Floats) -> float:
    """Gaussian mean shift from the mean of the shortest half, with Silverman's bandwidth."""
    ordered = np.sort(values)
    half = (len(ordered) + 1) // 2
    first = np.argmin(ordered[half - 1 :] - ordered[: len(ordered) - half + 1])
    centre = ordered[first : first + half].mean()
    lower, upper = np.quantile(ordered, [0.25, 0.75])
    bandwidth = 0.9 * min(ordered.std(ddof=1), (upper - lower) / 1.34) * len(ordered) ** -0.2
    if bandwidth < 1e-12 * np.abs(ordered).max() or bandwidth == 0:
        return float(centre)
    scaled, centre = ordered / bandwidth, centre / bandwidth
    for _ in range(1000):
        weights = np.exp(-0.5 * (scaled - centre) ** 2)
        previous, centre = centre, weights @ scaled / weights.sum()
        if abs(centre - previous) <= 1.5e-8 * abs(previous):
            break
    return float(centre * bandwidth)


METHOD = Method("linda", "LinDA", on_arrays(linda), "absolute", "log", CITATION)
