"""Penalised iteratively reweighted least squares over blocks, with their smoothness chosen."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from ...kernels._jit import Floats
from ..dispersion import find_growth, is_underdispersed, known_dispersion
from ..families import Family
from ..linear import dot
from ..scoring import Response, Scored, WeightedFit, Working, local_scoring, score_columns
from .block import Leftover, Penalised
from .choice import choose_lams, likelihood_of
from .nest import split_off_chain
from .prudence import restrain
from .reml import Criterion
from .system import System

_ROUGH_STEP, _LINEAR_STEP, _LAST_STEP = 1e-2, 1e-6, 1e-8  # Of local scoring, on the link scale.
_MOST_CHOICES, _MOST_ROUGH_STEPS, _MOST_ROUNDS = 12, 20, 8
_ROWS_FOR_A_DF, _MOST_CHECKED = 100, 2e9
_STEPS_BEFORE_SOFTENING = 40
_FEW_ROWS = 50_000
_SOFTENING = 0.5  # Rows of average outcomes for each penalty.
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
        self._is_binary = family.name == "binomial" and not family.can_overdisperse(response.y)
        self._softened, chosen = response, sum(block.is_chosen for block in blocks)
        if chosen and not family.is_linear:
            y = family.softened(response.y, response.weights, _SOFTENING * (len(q) + chosen))
            self._softened = response if np.array_equal(y, response.y) else replace(response, y=y)
        self._steps, self._df, self._sizes = 0, float(len(q)), list[int]()

    def choose(self, start: Scored | None = None) -> Scored:
        """A rough fit, with lams chosen anew at each step and each block as large as it needs."""
        response, free = self._softened, [block for block in self.blocks if block.is_free]
        # Users read the variances of random effects, and few rows can afford them more digits.
        is_precise = not all(block.is_curved for block in free) and response.y.size < _FEW_ROWS
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            self._steps = 0
            tolerance = _ROUGH_STEP / (10 if is_precise else 1)
            scored = self._score(response, True, tolerance, start, _MOST_ROUGH_STEPS)
            if self.is_hopeless(scored):
                return scored
            if not (rounds_left and (free or self._examine) and self._adapt(scored)):
                break
            start = scored
        if self._is_worth_checking() and restrain(self.system, self.family, response, self.working):
            scored = self._score(response, False, _ROUGH_STEP, scored, _MOST_ROUGH_STEPS)
        return scored

    def _is_worth_checking(self) -> bool:
        """With many rows for each df, no few of them can lead the choice astray."""
        curved = self._df - len(self.q)
        is_cheap = self.response.y.size * self.system.size**2 < _MOST_CHECKED and not self.chain
        has_curves = any(block.is_free and block.is_curved for block in self.blocks)
        return has_curves and is_cheap and curved > max(1.0, self.rows / _ROWS_FOR_A_DF)

    def straighten(self) -> Scored:
        """Take the fit of the parametric columns alone as the model's."""
        linear, self.response = self.linear, self.observed
        for block in self.blocks:
            block.lams = np.full(block.lams.size, np.inf)
        solved = self._step(self.response.working(linear.family, linear.eta), False)
        solved.state[:] = 0.0
        solved.state[: len(self.q)] = linear.state
        return replace(linear, state=solved.state)

    def finish(self, start: Scored | None) -> Scored:
        """The fit at the present lams."""
        most = None if self.response is self._softened else _STEPS_BEFORE_SOFTENING
        scored = self._score(self.response, False, _LAST_STEP, start, most)
        return self.finish(start) if not scored.converged and self.soften() else scored

    @cached_property
    def linear(self) -> Scored:
        """The fit without the blocks, which no other should be worse than."""
        return score_columns(self.family, self.observed, self.q, _LINEAR_STEP)[0]

    def is_hopeless(self, rough: Scored | None = None) -> bool:
        """Where lines alone predict every row, a curve has nothing to hold on to."""
        family, y = self.family, self.observed.y
        # A glance at a rough fit mostly saves the linear one.
        if family.is_linear or (rough and family.is_certain(y, rough.eta, 1.5).mean() < 0.7):
            return False
        return bool(family.is_certain(y, self.linear.eta).mean() > 0.95)

    def is_worse_than_linear(self, scored: Scored, slack: float = 0.0) -> bool:
        found, most = (self.observed.deviance(scored.family, s.eta) for s in (scored, self.linear))
        return found > (1 + slack) * most + 1e-9 * self.observed.weight_unit

    @property
    def can_soften(self) -> bool:
        """That would only hide separation, if the parametric columns cause it."""
        return self.response is not self._softened and not self.linear.diverging.any()

    def soften(self) -> bool:
        """Keep to the response that the lams were chosen for, since the true one runs away."""
        if could := self.can_soften:
            self.response = self._softened
        return could

    def _score(
        self, response: Response, choose: bool, tolerance: float, start: Scored | None, most: Any
    ) -> Scored:
        self._is_first = start is None
        scored = local_scoring(
            self.family,
            response,
            lambda working: self._step(working, choose),
            tolerance,
            start and replace(start, state=None),
            most,
        )
        self.family = scored.family
        return scored

    def refresh(self, weights: Floats, slack: float = 0.0) -> bool:
        """Rebuild the system if a block has changed, or a weight by over the share `slack`."""
        if hasattr(self, "system"):
            if self.system.is_current(weights, slack):
                return False
            del self.system  # Its memory is free before the next is made.
        self.system = System(self.q, self.dense, self.chain, weights)
        return True

    def _step(self, working: Working, choose: bool) -> WeightedFit:
        self.working, (z, weights, _) = working, working
        self.refresh(weights, 1e-13)
        system, self._steps = self.system, self._steps + 1
        projection = system.project(z)
        system.aim()
        if choose and self._steps <= _MOST_CHOICES and any(b.is_free for b in self.blocks):
            squares = dot(weights * z, z)
            likelihood = likelihood_of(system, projection, squares, self._dispersion(), self.rows)
            self.criterion = choose_lams(system, likelihood, self.family.is_linear)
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
        is_open = family.dispersion == "auto" and not self._is_binary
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
            self._is_binary,
            self._is_white,
        )

    def _allow_for_growth(self, scored: Scored) -> bool:
        """Whether the rows that weigh most, and so decide the curves, were found to vary most."""
        family, response = self.family, self.response
        if family.dispersion != "auto" or self._is_binary or self._has_growth:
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
        changed = [
            block.adapt(leftover, state, dfs[place])
            for block, state, place in zip(self.blocks, states[1:], system.places, strict=True)
            if block.is_free and leftover.scatter
        ]
        return any(changed)
