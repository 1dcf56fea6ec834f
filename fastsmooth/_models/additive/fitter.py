"""Fitting a model with smooth terms: first in the coarse spaces, and from there exactly."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..._progress import progress
from ...kernels._jit import Floats, Ints
from ..estimate import Estimate
from ..families import Family
from ..formula.design import Block
from ..formula.sample import Sample
from ..linear import LeastSquares, combine, dot, orthonormalise, unit_scale
from ..scoring import Scored, local_scoring
from .backfit import Backfit
from .choice import choose_lams, needs_more_cells
from .coarse import Coarse, in_parallel
from .curve import make_curves
from .smoother import MOST_CELLS, Smoother
from .spline_term import SplineTerm

_COARSE_STEP, _LAST_STEP = 1e-2, 1e-7  # Of local scoring, on the link scale.
_TOLERANCE, _FAILURE = 1e-10, 1e-6  # Of backfitting, for a response of a size near 1.
_CELLS_AT_FIRST, _CELLS_IN_ALL = 2000, 3000
_FOLLOWED_CLOSELY = 1e-8  # The share of the sum of squares that is left over.
_PREDICTED_PERFECTLY = 0.01  # The mean squared Pearson residual.
_MOST_CHOICES = 15  # Under separation, each new choice of lam would be rougher than the last.


def fit_additive(sample: Sample, family: Family, x: Floats, first: LeastSquares) -> Estimate:
    """`first` is the least-squares fit on the parametric columns `x`, which are overwritten."""
    base, y_unit, work = np.zeros(len(x)), 1.0, sample
    if family.is_linear:  # What the columns leave has the size that the tolerances should follow.
        base = first.coefficients
        left = sample.y - sample.offset - combine(base, x)
        left *= np.abs(left).max() > 1e-14 * np.abs(sample.y).max()
        y_unit = float(unit_scale(left))
        left *= y_unit
        work = replace(sample, y=left, offset=np.broadcast_to(0.0, left.size))
    root = first.root * np.sqrt(sample.weights.sum())
    with progress(None, "Fitting", "pass") as bar:
        fitter = _Fitter(work, family, orthonormalise(x, root), bar)
        scored = fitter.run()
    if family.is_linear:
        scored = replace(scored, eta=sample.y - (work.y - scored.eta) / y_unit)
    return Estimate(
        sample.design,
        base + root @ fitter.backfit.coefficients / y_unit,
        first.aliased,
        root @ fitter.coarse.root / np.sqrt(sample.weights.mean()),
        scored,
        fitter.coarse.joint,
        make_curves(
            fitter.coarse, fitter.backfit, fitter.z, fitter.weights, sample.weights, y_unit
        ),
        tuple(fitter.notes(scored)),
    )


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
    from .loess_term import LoessTerm, SurfaceTerm

    return (LoessTerm, SurfaceTerm)[len(x) - 1](block.term, x, smooth.span, smooth.degree)


class _Fitter:
    """`z` and `weights` are the working response and weights of the latest step."""

    coarse: Coarse
    z: Floats
    weights: Floats

    def __init__(self, sample: Sample, family: Family, q: Floats, bar: Any) -> None:
        self.sample, self.family, self.q = sample, family, q
        blocks, rows = sample.design.smooths, sample.y.size
        self.most_cells = int(np.clip(_CELLS_IN_ALL // len(blocks), 16, MOST_CELLS))
        # The best df grows as about the fifth root of the number of rows.
        first_cells = max(24, min(int(6 * rows**0.2), _CELLS_AT_FIRST // len(blocks)))
        heavy = _heavy_rows(sample.weights)
        made: dict[int, Smoother] = {}

        def make(j: int) -> None:
            made[j] = smoother = _make_smoother(blocks[j], sample)
            smoother.pinned = smoother.x[0, heavy]
            wanted = first_cells if smoother.is_free else max(24, smoother.wanted_cells())
            smoother.regrid(min(wanted, self.most_cells))

        in_parallel(make, len(blocks), 10 * rows)
        self.smoothers = [made[j] for j in range(len(blocks))]
        self.backfit = Backfit(len(q), len(blocks), rows, bar)

    def run(self) -> Scored:
        is_alone = len(self.q) == 2 and len(self.smoothers) == 1 and self.family.is_linear
        scored, rough = self._score_coarsely(None), list[Smoother]()
        while not is_alone and (rough := self._too_rough()):
            if all(smoother.cells >= self.most_cells for smoother in rough):
                break
            for smoother in rough:
                smoother.regrid(min(3 * smoother.cells, self.most_cells))
            scored = self._score_coarsely(scored.eta)
        # Where the coarse spaces fall short, each term chooses for itself: once to take the
        # signal that they missed out of the residuals, and once more without it.
        for _ in range(2 if rough else 1):
            self._settle(on_their_own=is_alone or bool(rough))
            scored = local_scoring(
                self.family, self.sample, self._exact_step, _LAST_STEP, scored.eta
            )
        if self._refresh(self.weights, 1e-6):
            self.coarse.couple()
        converged = scored.converged and self.backfit.errors.max() < _FAILURE
        return replace(scored, converged=bool(converged))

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

    def _coarse_step(self, z: Floats, weights: Floats) -> Floats:
        self.z, self.weights = z, weights
        self.coarse = coarse = Coarse(self.q, self.smoothers, weights)
        projection = coarse.project(z)
        for smoother in self.smoothers:
            if not smoother.is_free:
                smoother.aim()
        self._choices += 1
        if any(s.is_free for s in self.smoothers) and self._choices <= _MOST_CHOICES:
            dispersion = None if self.family.is_linear else 1 / self.sample.weights.mean()
            choose_lams(coarse, projection, dot(weights * z, z), dispersion)
        coarse.couple()
        self.backfit.start(coarse, coarse.joint.solve(projection))
        return self.backfit.fitted(self.q)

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

    def notes(self, scored: Scored) -> Iterator[str]:
        pairs = zip(self.smoothers, self.backfit.errors, strict=True)
        failed = [smoother.term.label for smoother, error in pairs if not error < _FAILURE]
        if failed and not scored.diverging.any():
            yield (
                f"Backfitting did not converge for {', '.join(failed)}. "
                "Other terms can nearly stand in for them; remove some, or make them smoother."
            )
