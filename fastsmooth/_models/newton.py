"""Newton's method, for the fits that Fisher scoring cannot finish.

Away from the canonical link Fisher's weights are only the mean curvature of the deviance, and with
heavy tails they can be far from it. And a link such as the identity lets a step leave the range of
the mean, so that the best fit may lie on its edge. The primal-dual interior-point method meets
both (Nocedal and Wright, Numerical Optimization, chapter 19). Each row's `slack` is its distance
from a bound of the linear predictor, and its `pull` the force that keeps it inside. Their product
is led towards 0.
"""

from dataclasses import replace

import numpy as np

from ..kernels._jit import Floats
from .families import Family
from .linear import combine, dot, refit
from .scoring import (
    Pace,
    Response,
    Scored,
    Solve,
    WeightedFit,
    Working,
    descending,
    local_scoring,
    measure_step,
)

_FISHER_STEPS, _MOST_STEPS = 12, 120
_LEAST_CURVATURE = 0.05  # Of Fisher's. The deviance of a single row can be flat or concave.
_DIFFERENCE = 1e-5
_STIFFEST = 1e6  # The weight of one row at a bound, over that of all the rows.
_LEAST_GAIN, _SHORTEST = 1e-13, 1e-8
_FIRST_PRODUCT, _LAST_PRODUCT = 1e-2, 1e-9  # Of the mean deviance of a row.
_RETREAT = 0.05  # From where Fisher scoring stuck, towards a constant.
_REACH = 0.99  # Of the way to a bound, in one step.


def find_fit(
    family: Family,
    response: Response,
    solve: Solve,
    tolerance: float,
    start: Scored | None = None,
    most_steps: int | None = None,
) -> Scored:
    """`local_scoring`, and Newton's method if that falls short. `solve` must minimise something."""
    most_steps = _FISHER_STEPS if family.bounds else most_steps
    scored = local_scoring(family, response, solve, tolerance, start, most_steps)
    if scored.converged or family.is_canonical or (scored.diverging.any() and not family.bounds):
        return scored
    return _interior_point(response, solve, tolerance, scored)


def score_columns(
    family: Family, response: Response, q: Floats, tolerance: float
) -> tuple[Scored, Floats]:
    """Fit independent columns of a size near 1. With it comes their root under Fisher's weights."""
    roots: list[Floats] = []

    def solve(working: Working) -> WeightedFit:
        fit = refit(q, working.z, working.weights)
        roots[:] = [fit.root]
        return WeightedFit(combine(fit.coefficients, q), fit.coefficients)

    scored = find_fit(family, response, solve, tolerance)
    if scored.is_by_newton:
        solve(response.working(scored.family, scored.eta))
    return scored, roots[0]


def _interior_point(response: Response, solve: Solve, tolerance: float, start: Scored) -> Scored:
    """The first `eta` need be no fit of the model: a whole step makes it one."""
    family, y, eta = start.family, response.y, start.eta
    bounds, sides = np.reshape(family.bounds, (-1, 2)).T[..., None]
    constant = np.full(y.size, replace(response, offset=np.zeros(1)).level(family))
    if sides.size:
        eta = eta + _RETREAT * (constant - eta)
    slack = np.maximum(sides * (eta - bounds), 1e-300)
    stiffest = _STIFFEST * response.working(family, constant).weights.sum()
    typical = response.deviance(family, eta) / response.weight_unit / y.size
    product, least = _FIRST_PRODUCT * typical * bool(sides.size), _LAST_PRODUCT * typical
    pull, pace, can_stick = product / slack, Pace(), family.may_reach_edge(y)
    for _ in range(_MOST_STEPS):
        reach = slack.min(axis=0) if sides.size else _scale(family, eta)
        score, curvature = _derivatives(family, response, eta, _DIFFERENCE * reach)
        # A row that is held more stiffly would drown the others in the sums.
        aim = (
            np.maximum(product, can_stick * pull * np.minimum(pull / stiffest, 10 * slack)) / slack
        )
        weights = curvature + (pull / slack).sum(axis=0)
        residual = (score + (sides * aim).sum(axis=0)) / weights
        proposal, state, spent = solve(Working(eta - response.offset + residual, weights, residual))
        proposal += response.offset
        step, size, diverging = measure_step(family, y, eta, proposal)
        gain = dot(curvature * step, step) / (typical * y.size + 1e-300)
        is_still = size <= tolerance or pace.has_stalled(size) or gain < _LEAST_GAIN
        is_still = is_still or response.is_settled(step, weights)
        if product <= least and is_still and response.deviance(family, proposal) < np.inf:
            return Scored(family, proposal, state, True, diverging, True)
        change = sides * step
        turn = aim - pull - pull / slack * change
        own = Working(eta, curvature, score / curvature)
        length, _ = descending(family, response, eta, step, own, _longest(slack, change), None)
        if length < _SHORTEST:
            break
        eta, slack = eta + length * step, slack + length * change
        pull = pull + _longest(pull, turn) * turn
        if length > 0.3:
            product *= max(1 - length, 0.05) if product > least else 1.0
        if family.is_free:
            family = family.refitted(y, eta, response.weights, spent)
    return local_scoring(start.family, response, solve, tolerance, start, 1)


def _scale(family: Family, eta: Floats) -> Floats | float:
    return 1.0 if family.link.is_relative else np.abs(eta)


def _derivatives(
    family: Family, response: Response, eta: Floats, shift: Floats | float
) -> tuple[Floats, Floats]:
    """Of half the deviance of each row: minus the first, and the second or its floor."""
    below, here, above = (response.working(family, eta + k * shift) for k in (-1, 0, 1))
    fall = below.weights * below.residual - above.weights * above.residual
    curvature = np.maximum(fall / (2 * shift), _LEAST_CURVATURE * here.weights)
    return here.weights * here.residual, curvature


def _longest(values: Floats, change: Floats) -> float:
    """The share of `change`, up to all, that leaves these values safely above 0."""
    return _REACH / max(float((-change / values).max(initial=0.0)), _REACH)
