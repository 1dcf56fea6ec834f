"""Varying coefficients: y = b0(x) + Z b(x), where each coefficient is a local polynomial in x.

With D = [1, Z] and the kernels' local basis p, the design has a column p[i] D[a] for each power i
and each a, in that order. Its sums are local sums of the channels w D[a] D[b] and w D[a] y.
"""

import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from .._fit import band_about
from .._inputs import as_column
from ..kernels._jit import Floats, Ints
from ..kernels._loess.curve import nodes_for
from ..kernels._loess.elimination import eliminate_each
from ..kernels._loess.sums import local_sums
from ..kernels._loess.tree import NODES, NODES_SQUARED, Tree, empty_tree, grow
from ..kernels._loess.windows import merge_ties, window_of
from .result import TableFit
from .smoother import Smoother, level_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SPANNED = 1e-10  # Normal equations cannot resolve a term of which less than this is left.
_FLOATS_AT_ONCE = 1 << 20
_SUM_OF_POWERS = np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])  # Places in `careful.Results.sums`.


class _Solved(NamedTuple):
    """For each target, in terms of the standardised D."""

    coefficients: Floats
    form: Floats  # The matrix F for which D' F D is the reach, or else a variance.
    unknown: Floats  # Rows that are 0, or directions of the coefficients that the window misses.


class VaryingSmoother(Smoother):
    """The smoother for rows sorted by x. A point is x followed by Z."""

    _most_groups_for_exact_df = 200

    def __init__(self, x: Floats, z: Floats, w: Floats, span: float, degree: int) -> None:
        self.rows, self.span, self.degree = x.size, span, degree
        self.w = self.prior = w
        self._x, self._z, self._groups = x, z, merge_ties(x, x, w)
        self._window = window_of(self._groups, span)
        self._centre, self._spread = z.mean(axis=0), np.ptp(z, axis=0)
        self._design = self._standardised(z)
        self._pairs = np.triu_indices(1 + z.shape[1])

    def _standardised(self, z: Floats) -> Floats:
        return np.column_stack([np.ones(len(z)), (z - self._centre) / self._spread])

    def _tree(self, y: Floats, v: Floats | None) -> Tree:
        """Channels for each pair of D's columns, then for each with y, then for each pair and v."""
        w, design, starts = self._weights(), self._design.T, self._groups.starts
        pairs = [(design[a], design[b]) for a, b in zip(*self._pairs, strict=True)]
        factors = [(w, *pair) for pair in pairs] + [(w, column, y) for column in design]
        factors += [] if v is None else [(v, *pair) for pair in pairs]
        nodes = nodes_for(self._window, self.rows, NODES if v is None else NODES_SQUARED)
        tree = empty_tree(self._groups, len(factors), nodes)
        kept = self._groups.w > 0 if self.w.size else slice(None)
        for channel, (a, b, c) in zip(tree.values, factors, strict=True):
            product = a * b * c
            channel[: tree.x.size] = (
                np.add.reduceat(product, starts[:-1]) if starts.size else product
            )[kept]
        return grow(tree)

    def _grams(self, sums: Floats, degrees: Floats) -> Floats:
        width, powers = self._design.shape[1], self.degree + 1
        pair = np.empty((width, width), np.intp)
        pair[self._pairs] = pair.T[self._pairs] = np.arange(len(self._pairs[0]))
        power, column = np.divmod(np.arange(powers * width), width)
        places = pair[np.ix_(column, column)] * sums.shape[2] + _SUM_OF_POWERS[np.ix_(power, power)]
        grams = sums.reshape(len(sums), -1).take(places, axis=1)
        short = np.flatnonzero(degrees < self.degree)
        grams[short] *= np.maximum.outer(power, power) <= degrees[short, None, None]
        return np.asarray(grams)

    def _solve(self, tree: Tree, targets: Floats, with_variance: bool) -> _Solved:
        width, pairs, powers = self._design.shape[1], len(self._pairs[0]), self.degree + 1
        requests = [(k, pairs + min(k, width - 1), 1) for k in range(pairs)]
        requests += [(pairs + width + k, 0, 2) for k in range(pairs * with_variance)]
        local = local_sums(tree, self._window, self.degree, targets, np.array(requests))
        degrees, basis = (
            local.basis[:, 0],
            np.column_stack([np.ones(targets.size), local.basis[:, 1:3]]),
        )
        change, inverses = eliminate_each(self._grams(local.sums, degrees), _SPANNED)
        at_target = np.einsum(
            "tkia,ti->tka", change.reshape(targets.size, -1, powers, width), basis[:, :powers]
        )
        shares = (at_target * inverses[:, :, None]).mT
        solver = shares @ change
        with_y = local.sums[:, :width, 6 : 6 + powers].mT.reshape(targets.size, -1)
        if with_variance:
            form = solver @ self._grams(local.sums[:, pairs:], degrees) @ solver.mT
        else:
            form = shares @ at_target
        unknown = change[:, :width, :width] * (inverses[:, :width, None] == 0)
        return _Solved(np.einsum("tak,tk->ta", solver, with_y), form, unknown)

    def _in_parts(self, y: Floats, x: Floats, v: Floats | None) -> Iterator[tuple[Ints, _Solved]]:
        """Some of the places in `x` at a time, each with its solution."""
        tree, order = self._tree(y, v), np.argsort(x, kind="stable")
        size = max(256, _FLOATS_AT_ONCE // (self._design.shape[1] * (self.degree + 1)) ** 2)
        for first in range(0, x.size, size):
            places = order[first : first + size]
            targets, each = np.unique(x[places], return_inverse=True)
            yield (
                places,
                _Solved(*(part[each] for part in self._solve(tree, targets, v is not None))),
            )

    def _at(self, y: Floats, x: Floats, design: Floats, v: Floats | None = None) -> Floats:
        """The fit, and the reach or else the sum of v (l / w)^2."""
        out, level = np.empty((2, x.size)), level_of(y, self.w)
        for places, solved in self._in_parts(y - level, x, v):
            d = design[places]
            out[0, places] = level + np.einsum("ta,ta->t", d, solved.coefficients)
            out[1, places] = np.maximum(np.einsum("ta,tab,tb->t", d, solved.form, d), 0)
        return out

    def smooth(self, y: Floats) -> Floats:
        fit, self.reach = self._at(y, self._x, self._design)
        return np.asarray(fit)

    def predict(self, y: Floats, points: Floats) -> Floats:
        return np.asarray(self._at(y, points[:, 0], self._standardised(points[:, 1:]))[0])

    def variance(self, points: Floats) -> Floats:
        design = self._standardised(points[:, 1:])
        return np.asarray(self._at(self._x, points[:, 0], design, self._noise_shares())[1])

    def coefficients(self, y: Floats, x: Floats, variance: bool) -> Floats:
        """Each coefficient or its variance, for Z as given; NaN where a window cannot tell it."""
        back = np.diag(np.append(1.0, 1 / self._spread))
        back[0, 1:] = -self._centre / self._spread
        out, level = np.empty((x.size, len(back))), level_of(y, self.w)
        for places, solved in self._in_parts(
            y - level, x, self._noise_shares() if variance else None
        ):
            if variance:
                values = np.maximum(np.einsum("tab,ab->ta", back @ solved.form, back), 0)
            else:
                values = solved.coefficients @ back.T + level * back[:, 0]
            missed = np.abs(solved.unknown @ back.T) > 1e-6 * np.abs(back).max(axis=1)
            out[places] = np.where(missed.any(axis=1), np.nan, values)
        return out

    def reweighted(self, y: Floats, w: Floats) -> Self:
        other = type(self)(self._x, self._z, w, self.span, self.degree)
        other.prior = self.prior
        return other

    def _sum_of_squares(self) -> float:
        return float(self._at(self._x, self._x, self._design, self._weights() ** 2)[1].sum())

    def _group_of_rows(self) -> Ints:
        return np.arange(self.rows)

    def _group_matrix(self) -> Floats:
        return np.column_stack([self.smooth(y) for y in np.eye(self.rows)])


class _Rows(NamedTuple):
    x: Any
    varying: Any


class VaryingFit(TableFit):
    """A regression on Z whose coefficients vary with x.

    Calling it, `se` and `band` describe the whole of `b0(x) + Z b(x)`, so at new x they need new
    rows of Z too, as `varying`.

    Attributes:
        names: Those of the coefficients, the intercept first.
    """

    _highest_deriv = 0
    _last: VaryingSmoother

    @cached_property
    def names(self) -> tuple[str, ...]:
        return "Intercept", *self._table.names

    def coefficients(self, x_new: Any = None) -> Floats:
        """b0 and b at `x_new` (by default, at each row), along a last axis."""
        return self._coefficients(self._read_x(x_new), errors=False)

    def coefficient_se(self, x_new: Any = None) -> Floats:
        """The standard error of each of `coefficients(x_new)`."""
        return self._coefficients(self._read_x(x_new), errors=True)

    def coefficient_band(self, x_new: Any = None, level: float = 0.95) -> tuple[Floats, Floats]:
        """Pointwise lower and upper limits for each of `coefficients(x_new)`."""
        return band_about(
            self.coefficients(x_new), self.coefficient_se(x_new), self._residual_df, level
        )

    def _read_x(self, x_new: Any) -> Floats:
        return self._all_rows()[:, 0] if x_new is None else self._sample.axis.read(x_new, "x_new")

    def _coefficients(self, x: Floats, errors: bool) -> Floats:
        out, known = np.full((*x.shape, len(self.names)), np.nan), ~np.isnan(x)
        out[known] = values = self._last.coefficients(self._sample.y, x[known], errors)
        if (missed := np.isnan(values)).any():
            names = ", ".join(np.array(self.names)[missed.any(axis=0)])
            warnings.warn(
                f"At {missed.any(axis=1).sum()} points the window cannot tell the effect of "
                f"{names} from the others, so it is NaN there; a wider span may help.",
                stacklevel=3,
            )
        return self._noise * np.sqrt(out) if errors else out

    def __call__(self, x_new: Any = None, deriv: int = 0, *, varying: Any = None) -> Any:
        """`b0(x_new) + varying @ b(x_new)`; by default, at each row."""
        return super().__call__(_together(x_new, varying), deriv)

    def se(self, x_new: Any = None, *, varying: Any = None) -> Any:
        return super().se(_together(x_new, varying))

    def band(
        self, x_new: Any = None, *args: Any, varying: Any = None, **options: Any
    ) -> tuple[Any, Any]:
        return super().band(_together(x_new, varying), *args, **options)

    def _curve(self, points: Floats, deriv: int) -> Floats:
        return self._last.predict(self._sample.y, points)

    def _read_new(self, x_new: Any) -> Floats:
        x = self._sample.axis.read(x_new.x, "x_new")
        if len(self._table.axes) == 1 and np.ndim(x_new.varying) < 2:
            z = self._table.axes[0].read(x_new.varying, "varying")[..., None]
        else:
            z = self._table.read(x_new.varying, "varying")
        if z.ndim > 1 and x.ndim:
            x = as_column(x, "x_new", len(z))
        return np.stack(np.broadcast_arrays(x, *np.moveaxis(z, -1, 0)), axis=-1)

    def _settings(self) -> str:
        return f"{len(self.names)} varying coefficients, {super()._settings()}"

    def plot(self, ax: Any = None, level: float | None = 0.95) -> "list[Axes]":  # type: ignore[override]
        """Draw each coefficient's curve and band, on a sequence of axes if one is given."""
        from .plots import plot_coefficients

        return plot_coefficients(self, ax, level)


def _together(x_new: Any, varying: Any) -> Any:
    if isinstance(x_new, _Rows) or (x_new is None and varying is None):
        return x_new
    if x_new is None or varying is None:
        raise ValueError(
            "New rows need both x_new and varying; fit.coefficients(x_new) gives the curves alone."
        )
    return _Rows(x_new, varying)
