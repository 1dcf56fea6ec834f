"""What a response distribution must say of itself. `eta` is the linear predictor."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ...kernels._jit import Floats
from .links import LINKS, Link

CERTAIN = 20.0  # A chance within exp(-20) of 0 or 1 is certain to nine digits.
_EDGE = 1e-4  # Of a typical linear predictor.


@dataclass(frozen=True)
class Family:
    """The Gaussian family, and the shape of the others.

    `dispersion` is a known value, "estimate", or "auto" for 1 unless the data refute that.
    `parameter` is any further one, which is estimated if it `is_free`. `typical` is a size of the
    response, beside which a mean can count as 0.
    """

    link_name: str = "identity"
    dispersion: str | float = "estimate"
    parameter: float = np.nan
    is_free: bool = False
    typical: float = 1.0

    name: ClassVar[str] = "gaussian"
    links: ClassVar[tuple[str, ...]] = ("identity", "log", "inverse", "sqrt")  # The default first.
    canonical: ClassVar[str] = "identity"  # With this link, Fisher scoring is Newton's method.
    usual_dispersion: ClassVar[str | float] = "estimate"
    parameter_name: ClassVar[str] = ""
    support: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    needs: ClassVar[str] = "numbers"

    @property
    def link(self) -> Link:
        return LINKS[self.link_name]

    @property
    def is_linear(self) -> bool:
        """Whether one least-squares solve fits it."""
        return self.name == "gaussian" and self.link_name == "identity"

    @property
    def is_canonical(self) -> bool:
        """Whether Fisher scoring is Newton's method, and every linear predictor is valid."""
        return self.link_name == self.canonical and (self.link.is_relative or self.is_linear)

    @property
    def bounds(self) -> list[tuple[float, float]]:
        """Each linear predictor where a finite mean leaves its range, and the valid side of it."""
        is_positive = self.link_name == "identity" and self.support[0] >= 0
        return [(0.0, 1.0)] if is_positive or self.link_name == "sqrt" else []

    def may_reach_edge(self, y: Floats) -> NDArray[np.bool_]:
        """The rows whose deviance is finite at a bound."""
        return np.asarray((y == self.support[0]) | (self.name == "gaussian"))

    def is_at_edge(self, y: Floats, eta: Floats) -> NDArray[np.bool_]:
        """The rows that only a bound holds back."""
        found = np.zeros(y.size, bool)
        for bound, side in self.bounds:
            found |= (side * (eta - bound) < _EDGE * np.abs(eta).mean()) & self.may_reach_edge(y)
        return found

    def suited_to(self, y: Floats) -> Self:
        return self if self.is_linear else replace(self, typical=float(np.abs(y).mean()) or 1.0)

    def mean(self, eta: Floats) -> Floats:
        return self.link.mean(eta)

    def variance(self, mean: Floats) -> Floats:
        """Of a row of weight 1, at a dispersion of 1."""
        return np.ones_like(mean)

    def start(self, y: Floats) -> Floats:
        """A first mean for each row, which is valid for every link."""
        return y if self.is_linear else np.maximum((y + y.mean()) / 2, 0.1 * self.typical)

    def linearise(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """The working residual, and the working weight of a row of weight 1."""
        if self.link_name == "log":  # So that no column loses all its weight.
            eta = np.clip(eta, np.log(self.typical) - 40, 300)
        mean = self.link.mean(eta)
        slope = self.link.slope(eta, mean)
        return (y - mean) / slope, slope / self.variance(mean) * slope

    def deviances(self, y: Floats, eta: Floats) -> Floats:
        """Each row's deviance at weight 1. It is NaN or infinite where `eta` is not valid."""
        mean = self.link.mean(eta)
        if not self.link.is_relative and not self.is_linear:
            mean = np.where((eta > self.link.least) & (mean > self.support[0]), mean, np.nan)
        return np.maximum(self._deviances(y, mean), 0.0)

    def _deviances(self, y: Floats, mean: Floats) -> Floats:
        return (y - mean) ** 2

    def is_certain(self, y: Floats, eta: Floats, far: float = CERTAIN) -> NDArray[np.bool_]:
        """The rows at the edge of the support that the model predicts perfectly."""
        if self.link_name == "inverse":
            return np.asarray((y <= 0) & (eta > np.exp(far / 2) / self.typical))
        if self.link_name != "log":
            return np.zeros(y.size, bool)
        return np.asarray((y <= 0) & (eta < np.log(self.typical) - far))

    def softened(self, y: Floats, weights: Floats, rows: float) -> Floats:
        """The response with about this many `rows` of average outcomes spread over it.

        No curve can then predict a row perfectly, so none is rewarded for running away.
        """
        return y

    def information(self, y: Floats, weights: Floats) -> float:
        """How many rows of a continuous response would say as much."""
        return float(y.size)

    def can_overdisperse(self, y: Floats) -> bool:
        return True

    def pooling(self, mean: Floats, weights: Floats) -> Floats:
        """How many events or trials each row pools. Overdispersion often grows with that."""
        return mean * weights

    def refitted(self, y: Floats, eta: Floats, weights: Floats, spent: float) -> Self:
        """With the `parameter` that suits this fit, whose penalised terms have `spent` these df."""
        return self

    def log_likelihood(self, y: Floats, mean: Floats, weights: Floats, deviance: float) -> float:
        """With the conventions of R's `glm`."""
        with np.errstate(divide="ignore"):
            spread = np.log(2 * np.pi * deviance / y.size)
        return float(np.log(weights).sum() - y.size * (spread + 1)) / 2

    def quantile(self, score: float, mean: Floats, variance: Floats, weights: Floats) -> Floats:
        """The outcome at this normal `score`, for rows with these moments."""
        return np.asarray(mean + score * np.sqrt(variance))

    def scores(
        self, y: Floats, mean: Floats, variance: Floats, weights: Floats, jitter: Floats
    ) -> Floats:
        """The inverse of `quantile`. An outcome with a chance of its own is spread by `jitter`."""
        return np.asarray((y - mean) / np.sqrt(variance))
