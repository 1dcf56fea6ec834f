"""Penalised iteratively reweighted least squares over blocks, with their smoothness chosen."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

import numpy as np

from ...kernels._jit import Floats
from ..dispersion import find_growth, is_underdispersed, known_dispersion
from ..families import Family
from ..linear import dot, least_squares
from ..newton import find_fit, score_columns
from ..rowwise import in_parallel
from ..scoring import Response, Scored, WeightedFit, Working, local_scoring
from ..softening import soften
from .block import Leftover, Penalised
from .choice import choose_lams, likelihood_of, step_chain, straighten
from .nest import MANY_LEVELS, split_off_chain
from .prudence import restrain
from .reml import Criterion
from .system import System

_ROUGH_STEP, _LINEAR_STEP, _LAST_STEP = 1e-2, 1e-6, 1e-8  # Of local scoring, on the link scale.
_MOST_CHOICES, _MOST_ROUGH_STEPS, _MOST_ROUNDS = 12, 20, 8
_ROWS_FOR_A_DF, _MOST_CHECKED = 100, 2e9
_FEW_ROWS = 50_000
# The share by which any weight may move before a costly system is rebuilt: on the way, and at last.
_STALE, CURRENT = 0.25, 0.01
_LAGGED_STEP = 0.1
_SOFTENING = 0.5  # Rows of average outcomes for each penalty.
_HARDENING, _LEAST_PRIOR = 4.0, 0.01
_SURE = 10.0  # On the link scale.
_LEAST_GAIN = 1e-3  # Of the linear model's deviance.
_FOLLOWED_CLOSELY = 1e-8  # The share of the sum of squares that is left over.
_PREDICTED_PERFECTLY = 0.01  # The mean squared Pearson residual.


Examine = Callable[[System, list[Floats], Leftover], bool]


class Core:
    """`working` and `system` are those of the latest step, and `criterion` of the latest choice.

    `examine` looks at the noise that a fit leaves, and says whether to choose the lams again.
    """

    system: System
    working: Working
    criterion: Criterion | None = None
    _has_growth = False
    _lags = False  # Whether the sparse block's lams take only one step for each step of scoring.

    def __init__(
        self,
        response: Response,
        family: Family,
        q: Floats,
        blocks: Sequence[Penalised],
        bar: Any,
        examine: Examine | None = None,
        is_white: bool = False,
    ) -> None:
        self.response, self.family, self.q, self.bar = response, family, q, bar
        self.dense, self.chain = split_off_chain(blocks)
        self.blocks = [*self.dense, *self.chain]
        self.observed, self._examine, self._is_white = response, examine, is_white
        self.rows = family.information(response.y, response.weights)
        self.is_binary = family.name == "binomial" and not family.can_overdisperse(response.y)
        chosen = sum(block.is_chosen for block in blocks)
        self._prior_rows = _SOFTENING * (len(q) + chosen)
        self._softened = soften(response, family, self._prior_rows) if chosen else None
        # With so many levels, eliminating them is most of a step, and is done as seldom as can be.
        self.is_costly = not family.is_linear and sum(b.size for b in self.chain) > MANY_LEVELS
        self._steps, self._df, self._sizes = 0, float(len(q)), list[int]()

    def choose(self, start: Scored | None = None) -> Scored:
        """A rough fit, with lams chosen anew at each step and each block as large as it needs."""
        response, free = self._softened or self.observed, [b for b in self.blocks if b.is_free]
        # Users read the variances of random effects, and few rows can afford them more digits.
        is_precise = not all(block.is_curved for block in free) and response.y.size < _FEW_ROWS
        if self.is_costly:
            self._lags = True
            start = self._score(response, True, _LAGGED_STEP, start, _MOST_CHOICES)
            self._lags = False
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            self._steps = 0
            tolerance = _ROUGH_STEP / (10 if is_precise else 1)
            scored = self._score(response, True, tolerance, start, _MOST_ROUGH_STEPS)
            if not (rounds_left and (free or self._examine) and self._adapt(scored)):
                break
            start = scored
        if self._is_worth_checking() and restrain(self.system, self.family, response, self.working):
            scored = self._rough(response, scored)
        return self._settle_response(scored)

    @property
    def prior_rows(self) -> float:
        return 0.0 if self.response is self.observed else self._prior_rows

    def as_before(self, prior_rows: float) -> Scored:
        """In place of `choose`, for blocks that have taken a former choice."""
        self._prior_rows = prior_rows
        softened = soften(self.observed, self.family, prior_rows) if prior_rows else None
        self.response = softened or self.observed
        return self._rough(self.response, None)

    def _rough(self, response: Response, start: Scored | None) -> Scored:
        return self._score(response, False, _ROUGH_STEP, start, _MOST_ROUGH_STEPS)

    def _settle_response(self, calm: Scored) -> Scored:
        """Go on with the observed response, unless it would drive some rows towards certainty."""
        if not (self._softened and self._softened.is_pressed(self.family, calm.eta)):
            return calm
        if self.is_separated:  # No prior could be afforded, and curves have nothing to hold on to.
            straighten(self.system)
            return self._rough(self.observed, calm)
        bold = self._rough(self.observed, calm)
        is_finite = bold.converged and not bold.diverging.any()
        is_finite &= not self.family.is_at_edge(self.observed.y, bold.eta).any()
        if is_finite and all(block.is_penalised for block in self.blocks):
            return bold
        if self.is_worse_than_linear(bold, -_LEAST_GAIN):  # No prior could be afforded.
            return bold
        self.response = self._softened
        calm = self._rough(self.response, calm)
        while self.harden(calm):
            calm = self._rough(self.response, calm if self.is_soft else None)
        return calm

    @property
    def is_soft(self) -> bool:
        return self.response is not self.observed

    def harden(self, scored: Scored) -> bool:
        """Weaken any prior, in the end to nothing, if it makes this fit worse than a linear one."""
        if not (self.is_soft and self.is_worse_than_linear(scored)):
            return False
        self._prior_rows /= _HARDENING
        weaker = soften(self.observed, self.family, self._prior_rows)
        self.response = weaker if weaker and self._prior_rows > _LEAST_PRIOR else self.observed
        return True

    def _is_worth_checking(self) -> bool:
        """With many rows for each df, no few of them can lead the choice astray."""
        curved = self._df - len(self.q)
        is_cheap = self.response.y.size * self.system.size**2 < _MOST_CHECKED and not self.chain
        has_curves = any(block.is_free and block.is_curved for block in self.blocks)
        return has_curves and is_cheap and curved > max(1.0, self.rows / _ROWS_FOR_A_DF)

    def take_linear(self) -> Scored:
        """Make the fit of the parametric columns alone the model's."""
        linear, self.response = self.linear, self.observed
        for block in self.blocks:
            block.lams = np.full(block.lams.size, np.inf)
        solved = self._step(self.response.working(linear.family, linear.eta), False)
        solved.state[:] = 0.0
        solved.state[: len(self.q)] = linear.state
        return replace(linear, state=solved.state)

    def finish(self, start: Scored | None) -> Scored:
        """The fit at the present lams."""
        scored = self._score(self.response, False, _LAST_STEP, start, None)
        if self.harden(scored):
            return self.finish(scored)
        self.catch_up()
        return scored

    def catch_up(self) -> None:
        """Bring the system to the latest weights, for the covariance."""
        if self.refresh(self.working.weights, CURRENT if self.is_costly else 1e-6):
            self.system.couple()

    @cached_property
    def linear(self) -> Scored:
        """The fit with a line for each curve, which no other should be worse than."""
        q, y = self.q, self.observed.y
        if lines := [line for block in self.blocks for line in block.straight_columns()]:
            x = np.vstack([q, *lines])
            q = np.sqrt(y.size) * least_squares(x, y, self.observed.prior).root.T @ x
        return score_columns(self.family, self.observed, q, _LINEAR_STEP)[0]

    @property
    def is_separated(self) -> bool:
        """Whether lines alone predict every row, so that the linear model has no finite fit."""
        return bool(self.family.is_certain(self.observed.y, self.linear.eta, _SURE).all())

    def is_worse_than_linear(self, scored: Scored, slack: float = 0.0) -> bool:
        found, most = (self.observed.deviance(scored.family, s.eta) for s in (scored, self.linear))
        return (
            found > (1 + slack) * most + 1e-9 * self.observed.weight_unit and not self.is_separated
        )

    def _score(
        self, response: Response, choose: bool, tolerance: float, start: Scored | None, most: Any
    ) -> Scored:
        self._is_first = start is None
        solve, start = partial(self._step, choose=choose), start and replace(start, state=None)
        # Smoothness is chosen under Fisher's weights. A rough fit needs more only at a bound.
        method = local_scoring if choose or (most and not self.family.bounds) else find_fit
        scored = method(self.family, response, solve, tolerance, start, most)
        self.family = scored.family
        return scored

    def refresh(self, weights: Floats, slack: float, light: float = 0.0) -> bool:
        """Rebuild the system if a block has changed, or a weight by over the share `slack`."""
        spare: list[Floats] = []
        if hasattr(self, "system"):
            if self.system.is_current(weights, slack, light):
                return False
            spare = self.system.nest.cross if self.system.nest else []
            del self.system  # The rest of its memory is free before the next is made.
        self.system = System(self.q, self.dense, self.chain, weights, spare)
        return True

    def _step(self, working: Working, choose: bool) -> WeightedFit:
        self.working, (z, weights, _) = working, working
        is_chosen = choose and self._steps < _MOST_CHOICES and any(b.is_free for b in self.blocks)
        if is_chosen and self._lags and self.criterion:
            step_chain(self.chain, self.criterion)
        self.refresh(weights, _STALE if self._lags else CURRENT if self.is_costly else 1e-13)
        system, self._steps = self.system, self._steps + 1
        if self.is_costly:  # Under older weights, this has the same fixed point.
            z, weights = z + (weights / system.weights - 1) * working.residual, system.weights
        projection = system.project(z)
        system.aim()
        if is_chosen:
            squares = dot(weights * z, z)
            likelihood = likelihood_of(system, projection, squares, self._dispersion(), self.rows)
            self.criterion = choose_lams(system, likelihood, self.family.is_linear, self._lags)
        system.couple()
        states, information = system.states(system.solve(projection)), system.information
        self._df = float((information / (information + system.penalty)).sum())
        self._sizes, self._is_first = [state.size for state in states], False
        if self.bar is not None:
            self.bar.update()
        return WeightedFit(system.values(states), np.concatenate(states), self.spent)

    @property
    def spent(self) -> float:
        """About the df of the latest step."""
        return min(self._df, 0.9 * self.response.y.size) if self.blocks else 0.0

    def states(self, scored: Scored) -> list[Floats]:
        """The coefficients of `q`, and the state of each block."""
        assert scored.state is not None
        return np.split(scored.state, list(accumulate(self._sizes))[:-1])

    def _dispersion(self) -> float | None:
        """The noise to choose smoothness for, under the working weights; None to estimate it."""
        family, response = self.family, self.response
        is_open = family.dispersion == "auto" and not self.is_binary
        # A rough fit would hide overdispersion, so the first one allows for it.
        if is_open and (self._is_first or is_underdispersed(family, response, self.working)):
            return None
        known = known_dispersion(family, response, self.working, self._df)
        return None if known is None else known / response.weight_unit

    def leftover(self, scored: Scored) -> Leftover:
        """Its scatter is 0 if nothing is left to explain."""
        z, weights, _ = self.working
        residual = z + self.response.offset - scored.eta
        scatter = dot(weights * residual, residual) / residual.size
        if self.family.dispersion == "estimate":
            least = _FOLLOWED_CLOSELY * dot(weights * z, z) / residual.size
        else:
            least = _PREDICTED_PERFECTLY / max(self.response.weight_unit, 1.0)
        return Leftover(
            residual,
            weights,
            scatter * (scatter > least),
            self.family.is_linear,
            self.is_binary,
            self._is_white,
        )

    def _allow_for_growth(self, scored: Scored) -> bool:
        """Whether the rows that weigh most, and so decide the curves, were found to vary most."""
        family, response = self.family, self.response
        if family.dispersion != "auto" or self.is_binary or self._has_growth:
            return False
        working = response.working(family, scored.eta)
        if known_dispersion(family, response, working, self._df) is not None:
            return False
        if (growth := find_growth(family, response, working)) is None:
            return False
        ratios = growth(family, family.mean(scored.eta), response.weights)
        self._has_growth = True
        for block in self.blocks:
            block.noise_inflation = float(np.average(ratios, weights=working.weights))
        return True

    def _adapt(self, scored: Scored) -> bool:
        leftover, system, states = self.leftover(scored), self.system, self.states(scored)
        if self._allow_for_growth(scored) or (
            self._examine and self._examine(system, states, leftover)
        ):
            return True
        if not any(block.is_free for block in self.blocks):
            return False
        information = system.information
        dfs = information / (information + system.penalty)

        def adapt(j: int) -> bool:
            block = self.blocks[j]
            return block.is_free and block.adapt(leftover, states[j + 1], dfs[system.places[j]])

        return bool(leftover.scatter) and any(in_parallel(adapt, len(self.blocks), self.rows))
