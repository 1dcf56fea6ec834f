"""Choosing every spline's lam at once, by restricted maximum likelihood in the coarse model.

With P the diagonal penalty, A = G + P and D the least penalised sum of squares, minus twice the log
likelihood is `f(D) + log|A| - log|P|`. f(D) is D over the dispersion where that is known, and
`residual df * log D` otherwise. Newton's method runs on log lam, with exact derivatives (Wood 2011,
Journal of the Royal Statistical Society B 73, 3-36).
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from ...kernels._jit import Floats

_MOST_STEPS = 60
_LONGEST_STEP = 4.0
_LEAST_GAIN = 1e-5


@dataclass(frozen=True)
class Likelihood:
    """`members[j]` marks the modes of smooth j, whose penalty is its lam times `roughness`."""

    gram: Floats
    projection: Floats
    sum_of_squares: float
    roughness: Floats
    members: Floats
    residual_df: int
    dispersion: float | None

    def at(self, log_lams: Floats) -> tuple[float, Floats, Floats]:
        """The criterion, its gradient and its Hessian."""
        members = self.members
        penalty = self.roughness * (np.exp(log_lams) @ members)
        scale = 1 / np.sqrt(1 + penalty)
        matrix = (self.gram + np.diag(penalty + 1e-11)) * np.outer(scale, scale)
        factor, failed = lapack.dpotrf(matrix.T)
        if failed:
            return np.inf, np.zeros(len(members)), np.eye(len(members))
        log_determinant, inverse = 2 * np.log(np.diag(factor)).sum(), lapack.dpotri(factor)[0]
        inverse = inverse + inverse.T  # LAPACK fills one triangle.
        inverse[np.diag_indices_from(inverse)] /= 2
        coefficients = inverse @ (scale * self.projection)
        least = self.sum_of_squares - coefficients @ (scale * self.projection)
        least = max(least, 0.0) + 1e-12 * self.sum_of_squares + 1e-300
        root = np.sqrt(penalty) * scale
        inverse, parts = inverse * np.outer(root, root), members * (root * coefficients)
        rises, traces = (parts**2).sum(axis=1), members @ np.diag(inverse)
        bends = np.diag(rises) - 2 * parts @ inverse @ parts.T
        if self.dispersion is None:
            value, slope = self.residual_df * np.log(least), self.residual_df / least
            bends -= np.outer(rises, rises) / least
        else:
            value, slope = least / self.dispersion, 1 / self.dispersion
        value += log_determinant - 2 * np.log(root[penalty > 0]).sum()
        gradient = slope * rises + traces - members.sum(axis=1)
        hessian = slope * bends + np.diag(traces) - members @ inverse**2 @ members.T
        return value, gradient, hessian


def maximise(likelihood: Likelihood, log_lams: Floats, low: Floats, high: Floats) -> Floats:
    """The best log lams between `low` and `high`, starting from `log_lams`."""
    log_lams = np.clip(log_lams, low, high)
    value, gradient, hessian = likelihood.at(log_lams)
    for _ in range(_MOST_STEPS):
        free = np.where(gradient > 0, log_lams > low, log_lams < high)
        curvatures, axes = np.linalg.eigh(hessian[np.ix_(free, free)])
        slopes = gradient[free] @ axes
        lengths = -slopes / np.maximum(np.abs(curvatures), np.abs(slopes) / _LONGEST_STEP + 1e-12)
        if -lengths @ slopes < _LEAST_GAIN:
            break
        step = np.zeros_like(log_lams)
        step[free] = axes @ lengths
        # Towards a straight line the criterion levels off as exp(-log lam), and Newton crawls.
        is_level = (gradient < 0) & (gradient > -0.2) & (np.diag(hessian) > -0.8 * gradient)
        step[free & is_level & (np.abs(step - 1) < 0.25)] = _LONGEST_STEP
        for length in 0.5 ** np.arange(8):
            trial = np.clip(log_lams + length * step, low, high)
            found = likelihood.at(trial)
            if found[0] < value:
                break
        else:
            break
        log_lams, (value, gradient, hessian) = trial, found
    return log_lams
