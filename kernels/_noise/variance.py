"""Whether the noise's variance changes along x, from the mean squares of bins of residuals.

The log of a mean square on v degrees of freedom has variance about 2 / v. Heavy tails and
correlation make it larger, by a factor that the scatter of neighbouring bins shows.
"""

import math

import numpy as np

from .._jit import Floats, Ints, inner_kernel, kernel, step
from .cells import SLACK, SQUARES

_FEWEST_BINS_TO_SCATTER = 12
_NORMAL_QUANTILE = 3.3  # Each of two tests then errs once in 2,000.
_LEAST_LOG_RATIO = 0.25  # Of variances. A band that is 6% off still covers 93.5%.
_LEAST_SHARE = 1e-6  # Of the mean variance.


@inner_kernel
def _scatter(logs: Floats, weights: Floats) -> tuple[float, float]:
    """The factor, and its degrees of freedom."""
    if logs.size < _FEWEST_BINS_TO_SCATTER:
        return 1.0, np.inf
    total = 0.0
    for i in range(1, logs.size):
        total += (logs[i] - logs[i - 1]) ** 2 / (1.0 / weights[i] + 1.0 / weights[i - 1])
    # The mean of this and 1 is steadier than the scatter, which a real change also raises.
    factor = total / (logs.size - 1)
    return max(1.0, 0.5 + 0.5 * factor if logs.size < 40 else factor), 0.7 * max(logs.size, 80)


@inner_kernel
def _groups_differ(logs: Floats, weights: Floats, groups: int) -> bool:
    """An analysis of variance of the bins, by Paulson's approximation to F."""
    weight = moment = squares = 0.0
    low, high = np.inf, -np.inf
    for group in range(groups):
        own = mean = 0.0
        for i in range(logs.size * group // groups, logs.size * (group + 1) // groups):
            own, mean = own + weights[i], mean + weights[i] * logs[i]
        mean /= own
        weight, moment, squares = weight + own, moment + own * mean, squares + own * mean * mean
        low, high = min(low, mean), max(high, mean)
    factor, dof = _scatter(logs, weights)
    root = (max(squares - moment * moment / weight, 0.0) / (groups - 1) / factor) ** (1 / 3)
    a, b = 2.0 / (9.0 * (groups - 1)), 2.0 / (9.0 * dof)
    z = ((1.0 - b) * root - (1.0 - a)) / math.sqrt(a + b * root * root)
    return z > _NORMAL_QUANTILE and high - low > _LEAST_LOG_RATIO


@kernel
def log_variances(bounds: Ints, sums: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Each bin's variance over its series' mean, the log of that, and the log's weight.

    Then each series' factor of scatter, or 0 if its variances may well be equal.
    """
    ratios, logs, weights = np.ones(len(sums)), np.zeros(len(sums)), np.ones(len(sums))
    factors = np.zeros(bounds.size - 1)
    for s in range(factors.size):
        first, last, squares, slack = bounds[s], bounds[s + 1], 0.0, 0.0
        for i in range(first, last):
            squares, slack = squares + sums[i, SQUARES], slack + sums[i, SLACK]
        if last - first < 2 or not squares > 1e-24 * slack or slack < 2.0 * (last - first):
            continue
        for i in range(first, last):
            dof = max(sums[i, SLACK], 1e-3)
            ratios[i] = max(sums[i, SQUARES] / dof / (squares / slack), _LEAST_SHARE)
            weights[i] = 0.5 * dof * dof / (dof + 1.0)
            logs[i] = math.log(ratios[i]) + 1.0 / max(dof - 0.3, 0.7)
        own, own_weights = logs[first:last], weights[first:last]
        if _groups_differ(own, own_weights, min(3, own.size)) or _groups_differ(
            own, own_weights, min(10, own.size)
        ):
            factors[s] = _scatter(own, own_weights)[0]
    return ratios, logs, weights, factors


@step
def _interpolate(x: Floats, values: Floats, point: float, guess: int) -> tuple[float, int]:
    j = guess
    if not x[j] <= point <= x[j + 1]:
        j, high = 0, x.size - 2
        while j < high:
            middle = (j + high + 1) // 2
            j, high = (middle, high) if x[middle] <= point else (j, middle - 1)
    share = min(max((point - x[j]) / (x[j + 1] - x[j] + 1e-300), 0.0), 1.0)
    return values[j] + share * (values[j + 1] - values[j]), j


@kernel
def ratios_at(
    bounds: Ints, x: Floats, ratios: Floats, firsts: Ints, points: Floats, answers: Ints
) -> Floats:
    """The variance ratio of series s at its points, from `firsts[s]` on; 1 if it has no bins.

    Its answers run from `answers[s]` up to `answers[s + 1]`. Sorted points are quickest.
    """
    out = np.ones(answers[-1])
    for s in range(bounds.size - 1):
        own_x, own, j = x[bounds[s] : bounds[s + 1]], ratios[bounds[s] : bounds[s + 1]], 0
        for i in range(answers[s + 1] - answers[s] if own.size else 0):
            out[answers[s] + i], j = _interpolate(own_x, own, points[firsts[s] + i], j)
    return out
