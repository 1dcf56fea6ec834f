"""The response distributions, each with its canonical link. `eta` is the linear predictor."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.inputs import check_choice
from ..kernels._jit import Floats

_CERTAIN = 20.0  # On the link scale, this far out a row's outcome is certain to nine digits.
_FLOOR = 30.0  # Beyond this a variance falls only slowly, so that no column loses all its weight.
_TINY = np.finfo(np.float64).eps


class Family:
    """The Gaussian family, and the shape of the others."""

    name = "gaussian"
    link = "identity"
    is_linear = True  # One least-squares solve fits it, and its dispersion is estimated.
    support = (-np.inf, np.inf)
    needs = "numbers"

    def mean(self, eta: Floats) -> Floats:
        return eta

    def start(self, y: Floats) -> Floats:
        """A first `eta`."""
        return y

    def linearise(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """The working residual `(y - mean) / variance`, and the variance."""
        return y - eta, np.ones(y.size)

    def loss(self, y: Floats, eta: Floats) -> Floats:
        """Each row's deviance, plus a part that does not depend on `eta`."""
        return (y - eta) ** 2

    def least_loss(self, y: Floats) -> Any:
        """That part."""
        return 0.0

    def is_certain(self, y: Floats, eta: Floats, far: float = _CERTAIN) -> NDArray[np.bool_]:
        """The rows at the edge of the support that the model predicts perfectly."""
        return np.zeros(y.size, bool)

    def deviances(self, y: Floats, eta: Floats) -> Floats:
        return np.asarray(np.maximum(self.loss(y, eta) - self.least_loss(y), 0.0))


class _Binomial(Family):
    name = "binomial"
    link = "logit"
    is_linear = False
    support = (0.0, 1.0)
    needs = "0 and 1, or proportions with the numbers of trials as weights"

    def mean(self, eta: Floats) -> Floats:
        return np.asarray(np.minimum(1 / (1 + np.exp(np.minimum(-eta, 700))), 1 - _TINY))

    def start(self, y: Floats) -> Floats:
        return np.log((y + 0.5) / (1.5 - y))

    def linearise(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        # Written in the odds, so that neither tail cancels.
        odds = np.exp(np.clip(eta, -_FLOOR, _FLOOR))
        residual = (y - 1) * odds
        residual += y
        over_mean = 1 / odds
        over_mean += 1
        residual *= over_mean
        odds += 1
        odds *= over_mean
        variance = np.reciprocal(odds, out=odds)
        if max(eta.max(), -eta.min()) > _FLOOR:
            # At one floor, the furthest rows would hold back a slope that is running away.
            far = np.flatnonzero(self.is_certain(y, eta, _FLOOR))
            variance[far] *= (_FLOOR / eta[far]) ** 2
        return residual, variance

    def loss(self, y: Floats, eta: Floats) -> Floats:
        return np.asarray(2 * (np.maximum(eta, 0) - y * eta + np.log1p(np.exp(-np.abs(eta)))))

    def least_loss(self, y: Floats) -> Any:
        return -2 * (_x_log_x(y) + _x_log_x(1 - y))

    def is_certain(self, y: Floats, eta: Floats, far: float = _CERTAIN) -> NDArray[np.bool_]:
        return np.asarray(((y == 0) & (eta < -far)) | ((y == 1) & (eta > far)))


class _Poisson(Family):
    name = "poisson"
    link = "log"
    is_linear = False
    support = (0.0, np.inf)
    needs = "counts or rates of 0 or more"

    def mean(self, eta: Floats) -> Floats:
        return np.exp(np.minimum(eta, 700))

    def start(self, y: Floats) -> Floats:
        return np.log(y + 0.1 * _typical(y))

    def linearise(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        mean = self.mean(np.maximum(eta, np.log(_typical(y)) - 40))
        return y / mean - 1, mean

    def loss(self, y: Floats, eta: Floats) -> Floats:
        # About log y, so that large counts do not cancel.
        excess = np.minimum(eta - np.log(np.where(y > 0, y, 1.0)), 300)
        return np.asarray(2 * np.where(y > 0, y * (np.expm1(excess) - excess), np.exp(excess)))

    def is_certain(self, y: Floats, eta: Floats, far: float = _CERTAIN) -> NDArray[np.bool_]:
        return np.asarray((y == 0) & (eta < np.log(_typical(y)) - far))


def _typical(y: Floats) -> float:
    return min(float(y.mean()), 1.0) or 1.0


def _x_log_x(x: Floats) -> Floats:
    return np.asarray(x * np.log(np.maximum(x, 1e-300)))


_FAMILIES = {family.name: family for family in (Family(), _Binomial(), _Poisson())}


def find_family(name: str) -> Family:
    check_choice(name, "family", _FAMILIES)
    return _FAMILIES[name]
