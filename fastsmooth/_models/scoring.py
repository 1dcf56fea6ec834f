"""Local scoring: Newton's method as a series of weighted fits to a working response."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..kernels._jit import Floats
from .families import Family
from .formula.sample import Mask, Sample
from .linear import dot

MOST_STEPS = 100
_SAFE_STEP = 0.5  # No variance changes by more than exp(0.5) over it, so it always descends.
_DRIFT = 2e-3  # Under separation, each step adds a few percent to the predictor of a certain row.

Solve = Callable[[Floats, Floats], Floats]


@dataclass(frozen=True)
class Scored:
    """The linear predictor, offset included, and the rows where it is running off to infinity."""

    eta: Floats
    converged: bool
    diverging: Mask


def local_scoring(
    family: Family, sample: Sample, solve: Solve, tolerance: float, start: Floats | None = None
) -> Scored:
    """Call `solve(working response, working weights)` until its fitted values stop moving.

    `start` is overwritten.
    """
    y, offset = sample.y, sample.offset
    prior = sample.weights[: 1 if sample.weights.strides == (0,) else None] / sample.weights.mean()
    prior = np.broadcast_to(prior, y.size)
    if family.is_linear:
        return Scored(
            solve(y - offset if offset.any() else y, prior.copy()) + offset,
            True,
            np.zeros(y.size, bool),
        )
    eta = family.start(y) if start is None else start
    for count in range(MOST_STEPS):
        z, weights = family.linearise(y, eta)
        z += eta
        z -= offset
        weights *= prior
        proposal = solve(z, weights)
        proposal += offset
        step, certain = proposal - eta, family.is_certain(y, proposal)
        if converged := not ((np.abs(step) > tolerance) & ~certain).any():
            break
        # The family's own start is no fit of the model, so there is nothing to fall back on.
        if (count or start is not None) and np.abs(step).max() > _SAFE_STEP:
            step *= _step_length(family, y, prior, eta, step, weights, z + offset - eta)
        if count + 1 < MOST_STEPS:
            eta += step
            del z, weights, proposal, step
    return Scored(
        proposal, converged, certain & (np.abs(proposal - eta) > _DRIFT * np.abs(proposal))
    )


def _step_length(
    family: Family,
    y: Floats,
    prior: Floats,
    eta: Floats,
    step: Floats,
    weights: Floats,
    residual: Floats,
) -> float:
    """Halve the step until the deviance plus any roughness penalty is sure to fall.

    The full step minimises the quadratic approximation of that sum, and the penalty is exactly
    quadratic. So it is enough that the deviance exceeds its own approximation by less than the
    promised gain, and the penalty, which local regression does not have, is never needed.
    """
    allowance = 2 * dot(weights * step, step - residual)
    before = dot(prior, family.loss(y, eta))
    length = 1.0
    while length > 1e-9:
        change = dot(prior, family.loss(y, eta + length * step)) - before
        if change <= length * allowance + 1e-12 * abs(before):
            break
        length /= 2
    return length
