"""Fitting a model with smooth terms: first in the coarse spaces, and from there exactly."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...kernels._jit import Floats, Ints
from ..families import Family
from ..formula.design import Block
from ..formula.sample import Sample
from ..linear import dot
from ..scoring import Scored, local_scoring
from .backfit import Backfit
from .choice import choose_lams, needs_more_cells
from .coarse import Coarse, in_parallel
from .loess_term import LoessTerm, SurfaceTerm
from .smoother import MOST_CELLS, Smoother
from .spline_term import SplineTerm

_COARSE_STEP, _LAST_STEP = 1e-2, 1e-7  # Of local scoring, on the link scale.
_TOLERANCE, _FAILURE = 1e-10, 1e-6  # Of backfitting, for a response of a size near 1.
_LEAST_CELLS, _CELLS_AT_FIRST, _CELLS_IN_ALL = 24, 2000, 3000
_FOLLOWED_CLOSELY = 1e-8  # The share of the sum of squares that is left over.
_PREDICTED_PERFECTLY = 0.01  # The mean squared Pearson residual.
_OVERDISPERSED = 1.2  # Chance alone seldom takes that mean further.
_MOST_CHOICES = 15  # Under separation, each new choice of lam would be rougher than the last.


def _heavy_rows(weights: Floats) -> Ints:
    """The few rows, if any, that outweigh the rest so far as to pin the fit."""
    typical = np.median(weights[:: 1 + weights.size // 1000])
    heavy = np.flatnonzero(weights > 1e6 * typical)
    return heavy[np.argsort(-weights[heavy])[:20]]


def _make_smoother(block: Block, sample: Sample) -> Smoother:
    values, smooth = block.values(sample.encoded), block.term.smooth
    x = values[0] if len(values) == 1 else np.vstack(values)
    assert smooth is not None
    if smooth.kind == "s":
        return SplineTerm(block.term, x, smooth.df)
    return (LoessTerm, SurfaceTerm)[len(x) - 1](block.term, x, smooth.span, smooth.degree)


class Fitter:
    """`z` and `weights` are the working response and weights of the latest step."""

    coarse: Coarse
    z: Floats
    weights: Floats

    def __init__(self, sample: Sample, family: Family, q: Floats, bar: Any) -> None:
        self.sample, self.family, self.q = sample, family, q
        blocks, rows = sample.design.smooths, sample.y.size
        self.most_cells = int(np.clip(_CELLS_IN_ALL // len(blocks), 16, MOST_CELLS))
        # The best df grows as about the fifth root of the number of rows.
        first_cells = max(_LEAST_CELLS, min(int(6 * rows**0.2), _CELLS_AT_FIRST // len(blocks)))
        heavy = _heavy_rows(sample.weights)
        made: dict[int, Smoother] = {}

        def make(j: int) -> None:
            made[j] = smoother = _make_smoother(blocks[j], sample)
            smoother.pinned = smoother.x[0, heavy]
            wanted = first_cells if smoother.is_free else max(_LEAST_CELLS, smoother.wanted_cells())
            smoother.regrid(min(wanted, self.most_cells))

        in_parallel(make, len(blocks), 10 * rows)
        self.smoothers = [made[j] for j in range(len(blocks))]
        self.backfit = Backfit(len(q), len(blocks), rows, bar)

    def run(self) -> Scored:
        if self.family.is_linear and [len(self.q), *(len(s.x) for s in self.smoothers)] == [2, 1]:
            return local_scoring(self.family, self.sample, self._only_step, _LAST_STEP)
        scored, rough = self._score_coarsely(None), list[Smoother]()
        while rough := self._too_rough():
            if all(smoother.cells >= self.most_cells for smoother in rough):
                break
            for smoother in rough:
                smoother.regrid(min(3 * smoother.cells, self.most_cells))
            scored = self._score_coarsely(scored.eta)
        # Where the coarse spaces fall short, each term chooses for itself: once to take the
        # signal that they missed out of the residuals, and once more without it.
        for _ in range(2 if rough else 1):
            scored = self._score_exactly(scored.eta, on_their_own=bool(rough))
        # Other families also fail under separation, which no smoothness would cure.
        can_retreat = rough or (self.family.is_linear and any(s.is_chosen for s in self.smoothers))
        while can_retreat and self._has_failed and self.most_cells > _LEAST_CELLS:
            scored = self._retreat()
        if self._refresh(self.weights, 1e-6):
            self.coarse.couple()
        return replace(scored, converged=scored.converged and not self._has_failed)

    @property
    def _has_failed(self) -> bool:
        return not self.backfit.errors.max() < _FAILURE

    def _retreat(self) -> Scored:
        """Terms so rough that they stand in for each other choose again, in smaller spaces."""
        self.most_cells = max(self.most_cells // 3, _LEAST_CELLS)
        for smoother in self.smoothers:
            if smoother.is_chosen:
                smoother.is_free, smoother.lam = True, np.nan
                smoother.regrid(min(smoother.cells, self.most_cells))
        return self._score_exactly(self._score_coarsely(None).eta, on_their_own=False)

    def _only_step(self, z: Floats, weights: Floats) -> Floats:
        """A lone curve has nothing to react to: one pass over what its line leaves is the fit."""
        self.z, self.weights = z, weights
        [smoother], part = self.smoothers, self.backfit.parts.reshape(-1)
        if smoother.is_free:
            smoother.choose(z, weights, z.size)
            smoother.is_free = False
            smoother.regrid(min(max(smoother.cells, smoother.wanted_cells()), self.most_cells))
        self.coarse = Coarse(self.q, self.smoothers, weights)
        smoother.aim()
        smoother.reweight(weights)
        smoother.find_change(z, np.zeros(z.size), weights, part)
        self.coarse.couple()
        return part

    def _settle(self, on_their_own: bool) -> None:
        """Fix the smoothness of the terms that were free."""
        if not any(smoother.is_chosen for smoother in self.smoothers):
            return
        (residual, scatter), is_stale = self._leftover(), False
        # Several terms that each interpolated the rows would leave the fit undetermined.
        most_df = residual.size / (1 if len(self.smoothers) == 1 else 2 * len(self.smoothers))
        for j, smoother in enumerate(self.smoothers):
            if not smoother.is_chosen:
                continue
            if on_their_own:
                smoother.choose(residual + self.backfit.parts[j], self.weights, most_df)
            # Under separation nearly all the weight is on a few rows, and df say nothing of span.
            elif self.family.is_linear or scatter:
                smoother.adopt()
            smoother.is_free = False
            if (cells := min(smoother.wanted_cells(), self.most_cells)) > 1.5 * smoother.cells:
                smoother.regrid(cells)
                is_stale = True
        if is_stale:
            self.coarse = Coarse(self.q, self.smoothers, self.weights)

    def _score_coarsely(self, start: Floats | None) -> Scored:
        self._choices = 0
        return local_scoring(self.family, self.sample, self._coarse_step, _COARSE_STEP, start)

    def _score_exactly(self, start: Floats, on_their_own: bool) -> Scored:
        self._settle(on_their_own)
        return local_scoring(self.family, self.sample, self._exact_step, _LAST_STEP, start)

    def _coarse_step(self, z: Floats, weights: Floats) -> Floats:
        self.z, self.weights = z, weights
        self.coarse = coarse = Coarse(self.q, self.smoothers, weights)
        projection = coarse.project(z)
        for smoother in self.smoothers:
            if not smoother.is_free:
                smoother.aim()
        self._choices += 1
        if any(s.is_free for s in self.smoothers) and self._choices <= _MOST_CHOICES:
            choose_lams(coarse, projection, dot(weights * z, z), self._dispersion())
        coarse.couple()
        self.backfit.start(coarse, coarse.joint.solve(projection))
        return self.backfit.fitted(self.q)

    def _dispersion(self) -> float | None:
        """The noise to choose smoothness for, under the working weights; None to estimate it."""
        if self.family.is_linear:
            return None
        nominal = float(1 / self.sample.weights.mean())
        # Real counts often vary far more than Poisson's, and the smooths would chase the excess.
        if self.family.name == "poisson" and self._choices > 1:
            return max(nominal, self._leftover()[1] / _OVERDISPERSED)
        return nominal

    def _leftover(self) -> tuple[Floats, float]:
        """The working residuals and their mean square, or 0 if nothing is left to explain."""
        residual, weights = self.z - self.backfit.fitted(self.q), self.weights
        scatter = dot(weights * residual, residual) / residual.size
        if self.family.is_linear:
            least = _FOLLOWED_CLOSELY * dot(weights * self.z, self.z) / residual.size
        else:
            least = _PREDICTED_PERFECTLY / max(self.sample.weights.mean(), 1.0)
        return residual, scatter if scatter > least else 0.0

    def _too_rough(self) -> list[Smoother]:
        free = [s for s in self.smoothers if s.is_free and not s.is_resolved]
        if not free:
            return []
        residual, scatter = self._leftover()
        return [s for s in free if scatter and needs_more_cells(s, residual, self.weights, scatter)]

    def _refresh(self, weights: Floats, slack: float) -> bool:
        """Rebuild the coarse model if any weight has moved by more than the share `slack`."""
        old = self.coarse.weights
        if is_stale := bool((np.abs(weights - old) > slack * old).any()):
            self.coarse = Coarse(self.q, self.smoothers, weights)
        return is_stale

    def _exact_step(self, z: Floats, weights: Floats) -> Floats:
        self.z, self.weights = z, weights
        self._refresh(weights, 0.1)
        in_parallel(lambda j: self.smoothers[j].reweight(weights), *self.backfit.parts.shape)
        self.coarse.couple()
        # While the weights still move, more digits would be wasted.
        share = 0.0 if self.family.is_linear else 0.01
        self.backfit.solve(self.coarse, z, weights, _TOLERANCE, share)
        return self.backfit.fitted(self.q)

    def notes(self) -> Iterator[str]:
        pairs = zip(self.smoothers, self.backfit.errors, strict=True)
        failed = [smoother.term.label for smoother, error in pairs if not error < _FAILURE]
        if failed:
            yield (
                f"Backfitting did not converge for {', '.join(failed)}. "
                "Other terms can nearly stand in for them; remove some, or make them smoother."
            )
