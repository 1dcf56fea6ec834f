"""Local scoring: Fisher's method as a series of weighted fits to a working response.

The same loop fits generalised linear models, the penalised core and its exact refinement. Every
step that it takes lowers the deviance plus any penalty.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..kernels._jit import Floats
from .families import Family
from .linear import dot
from .rowwise import in_pieces

Mask = NDArray[np.bool_]

MOST_STEPS = 200  # Under separation, each decade that a predictor spans can take eight.
_SAFE_STEP = 0.5  # No canonical weight changes by more than exp(0.5) over it, so it descends.
_DRIFT = 2e-3  # Under separation, each step adds a little to the predictor of a certain row.
_ROUNDING = 1e-5  # Steps that stop shrinking below this are rounding error.
_NEWTON_STEPS = 10  # If these do not suffice, the length of a step is worth estimating.


class Working(NamedTuple):
    """The working response, less the offset, and its weights and present residuals."""

    z: Floats
    weights: Floats
    residual: Floats


@dataclass(frozen=True)
class Response:
    y: Floats
    weights: Floats
    offset: Floats

    @cached_property
    def weight_unit(self) -> float:
        return float(self.weights.mean())

    @cached_property
    def prior(self) -> Floats:
        """The weights with a mean of 1."""
        distinct = self.weights[: 1 if self.weights.strides == (0,) else None]
        return np.broadcast_to(distinct / self.weight_unit, self.y.size)

    @cached_property
    def _own_prior(self) -> Floats:
        """One array for every linear fit, so that a system sees at a glance that it is current."""
        return self.prior.copy()

    def working(self, family: Family, eta: Floats) -> Working:
        if family.is_linear:
            z = self.y - self.offset if self.offset.any() else self.y
            return Working(z, self._own_prior, z if eta is self.offset else self.y - eta)
        z, weights, residual = (np.empty(eta.size) for _ in range(3))
        prior = self.prior

        def fill(rows: slice) -> None:
            residual[rows], unweighted = family.linearise(self.y[rows], eta[rows])
            np.multiply(unweighted, prior[rows], out=weights[rows])
            np.add(residual[rows], eta[rows] - self.offset[rows], out=z[rows])

        in_pieces(fill, eta.size)
        return Working(z, weights, residual)

    def deviance(self, family: Family, eta: Floats) -> float:
        """Infinite if `eta` is not valid."""

        def part(rows: slice) -> float:
            return dot(self.weights[rows], family.deviances(self.y[rows], eta[rows]))

        total = sum(in_pieces(part, eta.size))
        return np.inf if np.isnan(total) else total

    def is_settled(self, step: Floats, weights: Floats) -> bool:
        """Whether a step is of no account, however long it is."""
        return False

    def constant_deviance(self, family: Family) -> float:
        return self.deviance(family, self.level(family) + self.offset)

    def level(self, family: Family) -> float:
        """A valid constant, near the best one to add to the offset."""
        start = np.average(family.start(self.y), weights=self.prior, keepdims=True)
        mean = np.average(self.y, weights=self.prior, keepdims=True)
        with np.errstate(all="ignore"):
            is_valid = np.isfinite(family.deviances(mean, family.link(mean)) + family.link(mean))
        level = float(family.link(mean if is_valid else start)[0])
        if family.link.is_relative and not family.bounds:
            return level - float(self.offset.mean())
        low, high = float(self.offset.min()), float(self.offset.max())
        if len(family.bounds) == 2:  # The offset's spread leaves only so much room between them.
            return level * (1 - (high - low)) - low
        return level - (high if family.link.is_relative else low)


class WeightedFit(NamedTuple):
    """A weighted fit: its values, any vector that they are linear in, and its penalised df."""

    values: Floats
    state: Floats
    spent: float = 0.0


Solve = Callable[[Working], WeightedFit]


@dataclass(frozen=True)
class Scored:
    """The linear predictor, offset included, and the rows where it is running off to infinity."""

    family: Family
    eta: Floats
    state: Floats | None
    converged: bool
    diverging: Mask
    is_by_newton: bool = False

    @property
    def unit(self) -> float:
        return link_unit(self.family, self.eta)


def link_unit(family: Family, eta: Floats) -> float:
    """The size of a change of `eta` that matters."""
    if family.link.is_relative or family.is_linear:
        return 1.0
    if family.link_name == "inverse":  # Rows whose means are next to 0 must not set it.
        return float(1 / np.abs(family.mean(eta)).mean())
    return float(np.abs(eta).mean()) or 1.0


def local_scoring(
    family: Family,
    response: Response,
    solve: Solve,
    tolerance: float,
    start: Scored | None = None,
    most_steps: int | None = None,
) -> Scored:
    """Call `solve` until its values stop moving. A `start` with no state is only a first guess."""
    y, offset = response.y, response.offset
    if family.is_linear:
        values, state, _ = solve(response.working(family, offset))
        return Scored(family, values + offset, state, True, np.zeros(y.size, bool))
    eta = family.link(family.start(y)) if start is None else start.eta
    held = None if start is None else start.state
    is_newton, pace = family.link_name == family.canonical, Pace()
    deviance: float | None = None  # At `eta`, if that is known.
    for count in range(most_steps or MOST_STEPS):
        working = response.working(family, eta)
        proposal, state, spent = solve(working)
        proposal += offset
        step, size, diverging = measure_step(family, y, eta, proposal)
        is_still = size <= tolerance or pace.has_stalled(size)
        is_still = is_still or response.is_settled(step, working.weights)
        if is_still and (family.is_canonical or response.deviance(family, proposal) < np.inf):
            if family.is_free:
                family = family.refitted(y, proposal, response.weights, spent)
            return Scored(family, proposal, state, True, diverging)
        if start is None and held is None and family.is_canonical:
            eta, held = proposal, state
        elif held is None:  # A guess is no fit of the model, so there is nothing to fall back on.
            eta, held = _first_fit(family, response, solve, WeightedFit(proposal, state))
        else:
            length = 1.0
            if not is_newton or count >= _NEWTON_STEPS:
                length = min(pace.length(step, working.weights), 1.0 if is_newton else 2.0)
            if family.is_canonical and _largest(step) < _SAFE_STEP:
                deviance = None
            else:
                length, deviance = descending(
                    family, response, eta, step, working, length, deviance
                )
            pace.taken = length
            eta = proposal if length == 1 else eta + length * step
            held = held + length * (state - held)
            if not length or family.is_at_edge(y, eta).any():
                break
        del working, proposal, step
        if family.is_free:
            family, deviance = family.refitted(y, eta, response.weights, spent), None
    return Scored(family, eta, held, False, diverging)


def measure_step(
    family: Family, y: Floats, eta: Floats, proposal: Floats
) -> tuple[Floats, float, Mask]:
    """The step, its size in the rows that are not yet certain, and those that are running off."""
    step, diverging = proposal - eta, family.is_certain(y, proposal)
    size = _largest(step[~diverging] if diverging.any() else step) / link_unit(family, eta)
    if diverging.any():
        diverging &= np.abs(step) > _DRIFT * np.abs(proposal)
    return step, size, diverging


def _largest(values: Floats) -> float:
    return float(np.maximum(values.max(initial=0.0), -values.min(initial=0.0)))


def _first_fit(
    family: Family, response: Response, solve: Solve, first: WeightedFit
) -> tuple[Floats, Floats]:
    """`first`, unless a constant does much better."""
    found = response.deviance(family, first.values)
    if found < np.inf and found <= 2 * response.constant_deviance(family):
        return first.values, first.state
    level = np.full(response.y.size, response.level(family))
    values, state, _ = solve(Working(level, response.prior.copy(), np.zeros(level.size)))
    if (other := response.deviance(family, values + response.offset)) == found == np.inf:
        raise ValueError(
            f"No fit was found whose means suit the {family.name} family with the "
            f"{family.link_name} link; add an intercept, or use link={family.links[0]!r}."
        )
    return (values + response.offset, state) if other < found else (first.values, first.state)


class Pace:
    """Learns from each two steps how far the next should be followed, as the secant method does."""

    def __init__(self) -> None:
        self.taken, self._least, self._idle = 1.0, np.inf, 0
        self._last: Floats | None = None

    def has_stalled(self, size: float) -> bool:
        self._idle = 0 if size < 0.95 * self._least else self._idle + 1
        self._least = min(size, self._least)
        return size < _ROUNDING and self._idle > 3

    def length(self, step: Floats, weights: Floats) -> float:
        last, self._last = self._last, step
        if last is None:
            return 1.0
        turn = last - step
        weighted = turn * weights
        best = self.taken * dot(last, weighted) / (dot(turn, weighted) + 1e-300)
        # Steps that do not shrink are those of separation, where no length is best.
        return max(min(best, 2.0), 0.1) if 0 < best < 10 and abs(best - 1) > 0.05 else 1.0


def descending(
    family: Family,
    response: Response,
    eta: Floats,
    step: Floats,
    working: Working,
    length: float,
    before: float | None,
) -> tuple[float, float]:
    """Halve the step until the deviance plus any penalty is sure to fall; with the new deviance.

    The full step minimises the quadratic approximation of that sum, and the penalty is exactly
    quadratic. So it is enough that the deviance exceeds its own approximation by less than the
    promised gain, and the penalty, which local regression does not have, is never needed.
    """
    allowance = 2 * response.weight_unit * dot(working.weights * step, step - working.residual)
    before = response.deviance(family, eta) if before is None else before
    rounding = 1e-12 * before + 1e-13 * response.weight_unit * eta.size
    while length > 1e-12:
        after = response.deviance(family, eta + length * step)
        # The allowance is no better than the solve, which rounding can ruin.
        if after - before <= length * allowance + rounding and (
            after <= 1.01 * before + rounding or after <= response.constant_deviance(family)
        ):
            return length, after
        length /= 2
    return 0.0, before
