"""What the result of smoothing many series offers, whichever the smoother."""

import sys
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.batch import Batch
from .._data.groups import Groups
from .._data.inputs import as_column, check_choice
from .._data.labels import check_aligned
from ..kernels._jit import Floats
from ..kernels._queries import Queries
from .fit import Fit
from .noise.inference import Inference
from .noise.report import Noise

_MOST_NAMED = 5
_PACKAGE = __name__.partition(".")[0] + "."


def report_unusable(batch: Batch, unusable: NDArray[np.bool_], cause: str) -> None:
    """Warn of the series that have no fit, which have `cause`; raise if that is all of them."""
    if not (which := np.flatnonzero(unusable)).size:
        return
    names = ", ".join(batch.name(s) for s in which[:_MOST_NAMED])
    names += f" and {which.size - _MOST_NAMED} more" if which.size > _MOST_NAMED else ""
    if unusable.all() and not batch.may_be_unusable:
        raise ValueError(f"No series can be fitted: each has {cause}. Check x, y and the weights.")
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals["__name__"].startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(f"The results are NaN for series {names}, with {cause}.", RuntimeWarning, level)


class Fits(Inference):
    """Smooth curves fitted to many series. Call it to evaluate them; index it for one of them.

    `df`, `loocv`, `gcv`, `sigma` and `n` mean what they do for one series, and are arrays: of y's
    shape without `axis`, or in the order of `groups`. They are NaN for a series that has no fit.
    """

    # Each smoother sets these, or computes them on first use. Flat arrays follow the batch's y.
    df: Any
    loocv: Any
    gcv: Any
    sigma: Any
    n: Any
    criterion: str | None
    _batch: Batch
    _mean_weight: Floats  # For each series.
    _highest_deriv: int

    def _take_fitted(self) -> Floats:
        """Flat fitted values that the caller may keep and change."""
        raise NotImplementedError

    def _residuals(self) -> Floats:
        raise NotImplementedError

    def _leverage(self) -> Floats:
        raise NotImplementedError

    def _curves_at(self, queries: Queries, deriv: int) -> Floats:
        """The answers to queries whose points are sorted within each series, and not NaN."""
        raise NotImplementedError

    def _flat_df(self) -> Floats:
        return np.ravel(np.asarray(self.df))

    def _refit(self, s: int) -> Fit:
        """Series s by itself, at its smoothness here."""
        raise NotImplementedError

    @property
    def groups(self) -> Any:
        """The sorted labels of `by`, as a pandas Index; None without `by`."""
        return self._batch.labels if isinstance(self._batch, Groups) else None

    @cached_property
    def fitted(self) -> Any:
        """Each series' curve at its own rows, in the layout of y."""
        return self._batch.relabel(self._batch.in_input_order(self._take_fitted()))

    @cached_property
    def residuals(self) -> Any:
        """`y - fitted`."""
        return self._batch.relabel(self._batch.in_input_order(self._residuals()))

    @cached_property
    def leverage(self) -> Any:
        """The diagonal of each series' smoother matrix, in the layout of y."""
        return self._batch.relabel(self._batch.in_input_order(self._leverage(), 0.0))

    def __call__(self, x_new: Any, deriv: int = 0, by: Any = None) -> Any:
        """Every curve at `x_new`, which takes the place of y's `axis` (with groups, the first).

        Given `by`, a label for each of `x_new`, each point gets its own group's curve instead.
        """
        check_choice(deriv, "deriv", range(self._highest_deriv + 1))
        return self._answer(x_new, by, lambda queries: self._curves_at(queries, int(deriv)))

    def se(self, x_new: Any, by: Any = None, *, deriv: int = 0) -> Any:
        """The standard errors of the curves or a derivative, laid out as their values are."""
        deriv = self._read_error_deriv(deriv)
        return self._answer(x_new, by, lambda queries: self._standard_errors(queries, deriv))

    def band(
        self,
        x_new: Any,
        level: float = 0.95,
        kind: str = "confidence",
        by: Any = None,
        *,
        weights: Any = None,
        deriv: int = 0,
    ) -> tuple[Any, Any]:
        """Lower and upper limits, laid out as the curves' values are. See `Fit.band`."""
        request = self._read_band(level, kind, weights, deriv)

        def at_each_point(values: Any) -> Floats:
            return self._answer(x_new, by, lambda queries: values.repeat(np.diff(queries.bounds)))

        centre, errors = self(x_new, deriv, by), self.se(x_new, by, deriv=deriv)
        if kind == "prediction":
            noise_sd = self._answer(x_new, by, self._noise_sds)
            errors = request.with_noise(errors, noise_sd, at_each_point(self._mean_weight))
        half_width = errors * at_each_point(self._critical_values(request))
        return centre - half_width, centre + half_width

    @property
    def noise(self) -> Noise:
        """What was found of each series' noise: its `kind`, `correlation`, and `sd(x_new)`."""

        def sd(x_new: Any, by: Any = None) -> Floats:
            return self._answer(x_new, by, self._noise_sds)

        return Noise(self._noise_model, len(self), self._batch.per_series, sd)

    def _answer(self, x_new: Any, by: Any, answer: Callable[[Queries], Floats]) -> Floats:
        batch, x = self._batch, self._batch.axis.read(x_new, "x_new")
        if by is not None:
            if not isinstance(batch, Groups):
                raise ValueError("by was not given to the fit, so it has no groups; leave it out.")
            check_aligned(x_new=x_new, by=by)
            queries, rows = batch.queries(as_column(x, "x_new"), by)
            values = np.full(x.size, np.nan)
            values[rows] = answer(queries)
            return values
        order = np.argsort(x, axis=None)[: np.count_nonzero(~np.isnan(x))]
        series = batch.count.size
        queries = Queries(x.ravel()[order], np.arange(series + 1) * order.size, True)
        table = answer(queries).reshape(series, order.size)
        if not np.array_equal(order, np.arange(x.size)):
            ascending, table = table, np.full((series, x.size), np.nan)
            table[:, order] = ascending
        return batch.place_points(table, x.shape)

    def __getitem__(self, key: Any) -> Fit:
        """One series, by label or index, as a fit of its own whose rows are in order of x."""
        s = self._batch.find(key)
        if np.isnan(np.ravel(self.df)[s]):
            raise ValueError(f"Series {self._batch.name(s)} has too few distinct x to be fitted.")
        return self._refit(s)

    def __len__(self) -> int:
        return self._batch.count.size

    __iter__ = None  # Indexing is by label, so Python must not count through it.

    def __repr__(self) -> str:
        df, used = np.ravel(self.df), int(np.sum(self.n))
        rows = self._batch.length * (1 if isinstance(self._batch, Groups) else len(self))
        notes = [f"{len(self)} series", f"n={used}"]
        notes[0] += f" ({unfitted} with no fit)" if (unfitted := np.isnan(df).sum()) else ""
        notes[1] += f" ({rows - used} left out)" if rows > used else ""
        notes += [f"df={np.fmin.reduce(df):.4g} to {np.fmax.reduce(df):.4g}"]
        notes += [f"chosen by {self.criterion}"] if self.criterion else []
        return f"{type(self).__name__}({', '.join(notes)}{self._noise_note()})"
