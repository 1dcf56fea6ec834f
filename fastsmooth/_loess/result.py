"""The statistics that every local fit shares. Each is worked out on first use."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._fit import Fit, make_path
from .._sample import Sample
from ..kernels._jit import Floats
from ..kernels._loess.robust import median
from ..kernels._loess.scores import Scores, score_rows, unit_of
from .smoother import Smoother

_LEAST_RESIDUAL_TRACE = 1e-9  # For each row. Below it the fit interpolates.


class Settings(NamedTuple):
    robust: int
    criterion: str | None
    trials: Floats | None  # Rows of span, df and score, if the span was searched for.
    weight_unit: float  # The smoother's weights are the user's over this.


class LocalFit(Fit):
    """A local regression, with all that `Fit` offers.

    Attributes:
        span: The share of the rows in each window.
        degree: That of the local polynomial.
        robust: The number of bisquare passes asked for. As in R, `leverage`, `df` and the
            standard errors are then those of the plain fit, scaled by a robust `sigma`.
    """

    _highest_deriv = 1
    _smoother: Smoother

    def __init__(self, sample: Sample, smoother: Smoother, settings: Settings) -> None:
        self._sample, self._smoother, self._setup = sample, smoother, settings
        self.span, self.degree = smoother.span, smoother.degree
        self.robust, self.criterion = settings.robust, settings.criterion
        self._fitted, self._weights = smoother.robust(sample.y, settings.robust)

    @cached_property
    def robustness_weights(self) -> Any:
        """The bisquare weight of each input row in the last pass; NaN for a row left out."""
        return self._sample.relabel(self._sample.in_input_order(self._bisquare))

    @property
    def _bisquare(self) -> Floats:
        w = self._smoother.w
        if self._weights is w:
            return np.ones(self.n)
        return self._weights / w if w.size else self._weights

    @cached_property
    def _unit(self) -> float:
        return unit_of(self._sample.y)

    def _score(self, y: Floats, fitted: Floats) -> Scores:
        return score_rows(y, self._smoother.w, fitted, self._smoother.reach, self._unit)

    @cached_property
    def _scores(self) -> Scores:
        return self._score(self._sample.y, self._fitted)

    @cached_property
    def df(self) -> float:  # type: ignore[override]
        return self._smoother.trace

    @cached_property
    def loocv(self) -> float:  # type: ignore[override]
        return float(self._scores.loocv) * self._unit * self._unit

    @cached_property
    def gcv(self) -> float:  # type: ignore[override]
        return float(self._scores.gcv) * self._unit * self._unit

    @cached_property
    def path(self) -> np.recarray[Any, Any]:  # type: ignore[override]
        trials = self._setup.trials
        if trials is None:
            return make_path("span", *np.array([[self.span], [self.df], [self.loocv]]))
        return make_path("span", trials[:, 0], trials[:, 1], trials[:, 2] * self._unit * self._unit)

    @cached_property
    def sigma(self) -> float:  # type: ignore[override]
        return self._noise * math.sqrt(self._setup.weight_unit)

    @cached_property
    def _noise(self) -> float:
        """`sigma` under the smoother's weights; NaN if no residual is left to estimate it from."""
        smoother = self._smoother
        if smoother.residual_trace < _LEAST_RESIDUAL_TRACE * self.n:
            return math.nan
        scores = self._scores
        if self._weights is not smoother.w:
            pseudo = self._pseudo_values()
            scores = self._score(pseudo, smoother.smooth(pseudo))
        total = float(smoother.w.sum()) if smoother.w.size else self.n
        return self._unit * math.sqrt(scores.mean_square * total / smoother.residual_trace)

    def _pseudo_values(self) -> Floats:
        """Cleveland's stand-ins for y, whose plain fit varies as the robust fit of y does."""
        w, bisquare = self._smoother.w, self._bisquare
        errors = self._sample.y - self._fitted
        sizes = np.abs(errors) * np.sqrt(w) if w.size else np.abs(errors)
        scale, kept = 6 * median(sizes), bisquare > 0
        slopes = 1 - 5 * (sizes[kept] / scale) ** 2 if scale else 1.0
        total = float(np.sum(np.sqrt(bisquare[kept]) * slopes))
        return self._fitted + (self.n / total if total > 0 else 1.0) * bisquare * errors

    @property
    def _leverage(self) -> Floats:  # type: ignore[override]
        return self._smoother.leverage

    @property
    def _residual_df(self) -> float:  # type: ignore[override]
        return self._smoother.t_df

    def _standard_error(self, points: Floats) -> Floats:
        return self._noise * np.sqrt(self._smoother.variance(points))

    def _settings(self) -> str:
        robust = f", robust={self.robust}" if self.robust else ""
        return f"span={self.span:.4g}, degree={self.degree}{robust}"
