"""Many series in a Dask array: each block of whole series is fitted by itself, when asked for."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from .._data.batch import Batch
from .._data.chunks import read_for_blocks
from .._data.columns import snapshot
from .._data.labels import labels_of, series_labels_of
from .._data.stack import read_stack
from .bands import KINDS, read_band
from .options import Options

_PER_ROW = "fitted", "residuals", "leverage", "robustness_weights"
_PER_SERIES = "df", "loocv", "gcv", "sigma", "n", "lam", "span"
_FLOATS = np.empty(0)


class LazyNoise(NamedTuple):
    """Like `Noise`, with Dask arrays."""

    kind: Any
    correlation: Any
    unequal: Any
    sd: Callable[[Any], Any]


class LazyFits:
    """Like `Fits`, but every result is a Dask array. Compute several together to fit only once."""

    def __init__(
        self,
        fit_many: Callable[..., Any],
        options: Options,
        x: Any,
        y: Any,
        weights: Any,
        along: int,
    ) -> None:
        many = partial(fit_many, options=options)
        self._relabel, self._relabel_series = labels_of(y), series_labels_of(y, along)[1]
        x, shared_weights, weights = read_for_blocks(x, y, weights, along)
        self._along, y = along, da.asarray(y)
        y = y.rechunk(tuple(tuple(filter(None, sizes)) for sizes in y.chunks))  # No empty blocks.
        if y.numblocks[along] > 1:
            y = y.rechunk({axis: -1 if axis == along else "auto" for axis in range(y.ndim)})
        blocks = (
            [y] if weights is None else [y, da.broadcast_to(weights, y.shape).rechunk(y.chunks)]
        )
        fit = partial(_fit_block, many, x, along, shared_weights)
        # Each "block" of this array is the result object of its series.
        self._fits = da.map_blocks(fit, *blocks, meta=_FLOATS)

    def __getattr__(self, name: str) -> Any:
        if name in _PER_ROW:
            return self._relabel(self._fits.map_blocks(getattr, name, meta=_FLOATS))
        if name in _PER_SERIES:
            return self._for_each_series(name)
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    def _for_each_series(self, name: str, dtype: Any = float) -> Any:
        take = partial(_per_series, name, self._along, dtype)
        values = self._fits.map_blocks(take, chunks=self._with_points(1), meta=np.empty(0, dtype))
        return self._relabel_series(values.squeeze(self._along))

    @property
    def noise(self) -> "LazyNoise":
        """What is found of each series' noise: its `kind`, `correlation`, and `sd(x_new)`."""
        return LazyNoise(
            self._for_each_series("noise.kind", "U10"),
            self._for_each_series("noise.correlation"),
            self._for_each_series("noise.unequal", bool),
            partial(self._at_points, "noise.sd"),
        )

    def __call__(self, x_new: Any, deriv: int = 0) -> Any:
        """Every curve at the column of points `x_new`, which takes the place of y's `axis`."""
        return self._at_points("__call__", x_new, deriv=deriv)

    def se(self, x_new: Any, *, deriv: int = 0) -> Any:
        """The standard errors of the curves or a derivative, laid out as their values are."""
        return self._at_points("se", x_new, deriv=deriv)

    def band(
        self, x_new: Any, level: float = 0.95, kind: str = "confidence", *, deriv: int = 0
    ) -> tuple[Any, Any]:
        """Lower and upper limits, laid out as the curves' values are."""
        read_band(level, kind, deriv=deriv, kinds=KINDS)
        both = self._at_points("band", x_new, width=2, level=level, kind=kind, deriv=deriv)
        before, count = (slice(None),) * self._along, len(x_new)
        return both[*before, :count], both[*before, count:]

    def _at_points(self, method: str, x_new: Any, width: int = 1, **options: Any) -> Any:
        if (points := snapshot(x_new, "x_new")).values.ndim != 1:
            raise ValueError(f"x_new has shape {points.values.shape}; pass a column of points.")
        call = partial(_call, method, points, options, self._along)
        return self._fits.map_blocks(
            call, chunks=self._with_points(width * len(x_new)), meta=_FLOATS
        )

    def _with_points(self, count: int) -> tuple[Any, ...]:
        return (*self._fits.chunks[: self._along], (count,), *self._fits.chunks[self._along + 1 :])

    def __repr__(self) -> str:
        return f"LazyFits(shape={self._fits.shape}, blocks={self._fits.npartitions})"


def _fit_block(
    many: Callable[[Batch], Any],
    x: Any,
    along: int,
    shared_weights: Any,
    y: Any,
    weights: Any = None,
    block_info: Any = None,
) -> Any:
    stack = read_stack(x, y, shared_weights if weights is None else weights, along)
    starts = [start for start, _ in block_info[0]["array-location"]]
    stack.corner = (*starts[:along], *starts[along + 1 :])
    return many(stack)


def _per_series(name: str, along: int, dtype: Any, fits: Any) -> Any:
    return np.expand_dims(attrgetter(name)(fits), along).astype(dtype)


def _call(method: str, points: Any, options: dict[str, Any], along: int, fits: Any) -> Any:
    values = attrgetter(method)(fits)(points, **options)
    return np.concatenate(values, along) if isinstance(values, tuple) else values
