"""Proportions, whose weights are their numbers of trials."""

from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ...kernels._jit import Floats
from ...kernels._models.beta_binomial import accumulate
from .chances import normal_scores, x_log_x
from .family import CERTAIN, Family
from .links import LINKS

_FLOOR = 30.0  # Beyond this a variance falls only slowly, so that no column loses all its weight.
_TINY = np.finfo(np.float64).eps
_MOST_SUMMED = 2000  # With more of each outcome expected, a beta distribution is near enough.
_ROWS_PER_EVENT = 2.0


class Binomial(Family):
    name = "binomial"
    links = ("logit", "probit", "cloglog", "log", "identity")
    canonical = "logit"
    usual_dispersion = "auto"
    support = (0.0, 1.0)
    needs = "0 and 1, or proportions with the numbers of trials as weights"

    @property
    def bounds(self) -> list[tuple[float, float]]:
        return {"identity": [(0.0, 1.0), (1.0, -1.0)], "log": [(0.0, -1.0)]}.get(self.link_name, [])

    def may_reach_edge(self, y: Floats) -> NDArray[np.bool_]:
        return np.asarray((y == 0) | (y == 1))

    def suited_to(self, y: Floats) -> Self:
        return self

    def mean(self, eta: Floats) -> Floats:
        return np.asarray(np.clip(self.link.mean(eta), 1e-300, 1 - _TINY))

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def start(self, y: Floats) -> Floats:
        return (y + 0.5) / 2

    def linearise(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        near = np.clip(eta, *_ends(self.link_name, _FLOOR))
        mean, rest, slope = self.link.chances(near)
        residual = y * rest - (1 - y) * mean
        residual /= slope
        weights = slope if self.link_name == "logit" else slope / (mean * rest) * slope
        if (near != eta).any():
            # At one floor, the furthest rows would hold back a slope that is running away.
            far = self.is_certain(y, eta, _FLOOR)
            weights[far] *= (near[far] / eta[far]) ** 2
        return residual, weights

    def deviances(self, y: Floats, eta: Floats) -> Floats:
        event, other = self.link.log_chances(eta)
        gap = -(y * event + (1 - y) * other)
        if self.can_overdisperse(y):
            gap += x_log_x(y) + x_log_x(1 - y)
        return 2 * np.maximum(gap, 0.0)

    def is_certain(self, y: Floats, eta: Floats, far: float = CERTAIN) -> NDArray[np.bool_]:
        low, high = _ends(self.link_name, far)
        if not self.link.is_relative or low <= eta.min(initial=low) <= eta.max(initial=low) <= high:
            return np.zeros(y.size, bool)
        # Under the log link a chance of 1 is a bound, which no estimate runs away to.
        return np.asarray(
            ((y == 0) & (eta < low)) | ((y == 1) & (eta > high) & (self.link_name != "log"))
        )

    def softened(self, y: Floats, weights: Floats, rows: float) -> Floats:
        share = rows / (rows + max(y.size, weights.sum()))
        return np.asarray(y + share * (np.average(y, weights=weights) - y))

    def information(self, y: Floats, weights: Floats) -> float:
        events = float(np.minimum(y * np.maximum(weights, 1.0), 1.0).sum())
        others = float(np.minimum((1 - y) * np.maximum(weights, 1.0), 1.0).sum())
        return min(y.size, _ROWS_PER_EVENT * min(events, others))

    def can_overdisperse(self, y: Floats) -> bool:
        """Single trials cannot, whatever their weights."""
        return bool(((y > 0) & (y < 1)).any())

    def pooling(self, mean: Floats, weights: Floats) -> Floats:
        return weights

    def log_likelihood(self, y: Floats, mean: Floats, weights: Floats, deviance: float) -> float:
        trials, events = np.round(weights), np.round(weights * y)
        ways = -np.log1p(trials) - special.betaln(events + 1, trials - events + 1)
        return float((ways + events * np.log(mean) + (trials - events) * np.log1p(-mean)).sum())

    def quantile(self, score: float, mean: Floats, variance: Floats, weights: Floats) -> Floats:
        trials, a, b = _beta_binomial(mean, variance, weights)
        flip, is_large = a > b, _is_large(mean, trials)
        chance = special.ndtr(np.where(flip, -score, score))
        counts = np.where(is_large, 0.0, trials)
        accumulate(trials, np.minimum(a, b), np.maximum(a, b), counts, chance)
        counts = np.where(flip, trials - counts, counts)
        shapes = _beta(mean[is_large], variance[is_large])
        share = special.betaincinv(*shapes, special.ndtr(score))
        counts[is_large] = np.round(share * trials[is_large])
        return np.asarray(counts / trials)

    def scores(
        self, y: Floats, mean: Floats, variance: Floats, weights: Floats, jitter: Floats
    ) -> Floats:
        trials, a, b = _beta_binomial(mean, variance, weights)
        flip, is_large, ends = a > b, _is_large(mean, trials), []
        counts = np.where(is_large, 0.0, np.round(trials * np.where(flip, 1 - y, y)))
        for last in counts - 1, counts:
            ends.append(chance := np.full(y.size, 2.0))
            accumulate(trials, np.minimum(a, b), np.maximum(a, b), last, chance)
        scores = np.where(flip, -1, 1) * normal_scores(ends[0], ends[1], jitter)
        chance = special.betainc(*_beta(mean[is_large], variance[is_large]), y[is_large])
        scores[is_large] = normal_scores(chance, chance, 0.0)
        return np.asarray(scores)


@cache
def _ends(link: str, far: float) -> tuple[float, float]:
    """Where the chance comes within exp(-far) of 0 and of 1."""
    low, high = LINKS[link](np.array([np.exp(-far), -np.expm1(-far)]))
    return float(low), float(high)


def _is_large(mean: Floats, trials: Floats) -> NDArray[np.bool_]:
    return np.asarray(trials * np.minimum(mean, 1 - mean) > _MOST_SUMMED)


def _beta(mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    total = np.maximum(mean * (1 - mean) / variance - 1, 1e-3)
    return mean * total, (1 - mean) * total


def _beta_binomial(mean: Floats, variance: Floats, weights: Floats) -> tuple[Floats, ...]:
    """The trials and the two shapes that give a proportion these moments."""
    trials = np.maximum(np.round(weights), 1.0)
    excess = trials * variance / (mean * (1 - mean)) - 1
    total = 1 / np.clip(excess / np.maximum(trials - 1, 1), 1e-3 / (1e4 + trials), 0.999) - 1
    return trials, mean * total, (1 - mean) * total
