"""The functions and constants that every formula can use."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS, stateful_transform

from ... import basis
from ..._data.inputs import read_predictor
from ...basis._basis import read_period
from ..terms import FUNCTIONS
from .operators import as_float


@dataclass(frozen=True)
class C:
    """Treat `values` as a factor, with one of formulaic's `contrasts` or a `reference` level."""

    values: Any
    contrasts: Any = None
    levels: Any = None
    reference: Any = None


def _factor(values: Any, levels: Any = None, **options: Any) -> C:
    return C(values, levels=levels, **options)


GROUPING = "_grouping_"


class Grouping(C):
    """The factor of a random effect, which takes unseen levels."""


def _grouping(*columns: Any) -> Grouping:
    """Of several columns, each combination is a level."""
    if len(columns) == 1:
        return Grouping(columns[0].values if isinstance(columns[0], C) else columns[0])
    cells = pd.MultiIndex.from_arrays([c.values if isinstance(c, C) else c for c in columns])
    flat = np.ravel_multi_index(tuple(code + 1 for code in cells.codes), np.add(cells.levshape, 1))
    _, first, codes = np.unique(flat, return_index=True, return_inverse=True)
    levels = pd.Index(cells[first].tolist(), tupleize_cols=False)
    codes[np.min(cells.codes, axis=0) < 0] = -1
    return Grouping(pd.Series(pd.Categorical.from_codes(codes, levels)))


def _only_as_a_term(*args: Any, **options: Any) -> None:
    raise ValueError(
        "A smooth term or an offset cannot be part of an expression; add it on its own."
    )


def _of_floats(function: Any, x: Any) -> Any:
    """NumPy would take booleans in half precision, and a second argument as a place to write."""
    return function(as_float(x))


def _log(x: Any, base: Any = None) -> Any:
    return np.log(as_float(x)) if base is None else _log(x) / _log(base)


def _on_axis(x: Any, options: dict[str, Any], state: dict[str, Any]) -> Any:
    """`x` as floats, and likewise in `options` the points that place a cubic spline's knots."""
    if "axis" not in state:
        state["axis"] = read_predictor(x, "x")[1]
    for name in ("knots", "lower_bound", "upper_bound"):
        if options.get(name) is not None:
            options[name] = state["axis"].read(options[name], name)[()]
    return state["axis"].read(x, "x")


def _cubic_spline(name: str, x: Any, df: Any, options: dict[str, Any], state: Any) -> Any:
    """Formulaic's spline on the rows that have an x."""
    known = ~np.isnan(x)
    spline = TRANSFORMS[name](x[known], df, **options, _state=state.setdefault("spline", {}))
    columns = {key: np.full(x.size, np.nan) for key in spline}
    for key, column in columns.items():
        column[known] = spline[key]
    return columns if options.get("constraints") is not None else SumToOne(columns)


class SumToOne(dict[int, Any]):
    """Columns that add up to a constant, as a factor's do, so that one of them can be spare."""


@stateful_transform  # type: ignore[untyped-decorator]
def _cr(x: Any, df: Any = None, *, _state: Any = None, **options: Any) -> Any:
    return _cubic_spline("cr", _on_axis(x, options, _state), df, options, _state)


@stateful_transform  # type: ignore[untyped-decorator]
def _cc(x: Any, df: Any = None, *, period: Any = None, _state: Any = None, **options: Any) -> Any:
    x = _on_axis(x, options, _state)
    start, end = options.get("lower_bound"), options.get("upper_bound")
    if period is not None and end is not None:
        raise ValueError("period and upper_bound each set the period; pass only one of them.")
    if start is None or end is None:
        length = read_period(period, _state["axis"], "cc")
        if "start" not in _state:
            _state["start"] = np.nanmin(x) if start is None else start
        start = _state["start"]
        end = start + length
    if options.get("knots") is not None:
        options["knots"] = start + (options["knots"] - start) % (end - start)
    options |= {"lower_bound": start, "upper_bound": end}
    return _cubic_spline("cc", start + (x - start) % (end - start), df, options, _state)


def _past_gaps(name: str) -> Any:
    """Formulaic's transform, which learns from the rows that have a value, as R's does."""

    def transform(x: Any, *args: Any, _state: Any = None, **options: Any) -> Any:
        if not _state and (gaps := np.asarray(pd.isna(x))).ndim == 1 and gaps.any():
            TRANSFORMS[name](x[~gaps], *args, _state=_state, **options)
        return TRANSFORMS[name](as_float(x), *args, _state=_state, **options)

    return stateful_transform(transform)


_FROM_FORMULAIC = "np I contr Treatment Sum Helmert Poly Diff"
_FROM_NUMPY = "log2 log10 log1p exp exp2 sqrt sin cos tan abs"
BUILT_IN: dict[str, Any] = {
    **{name: TRANSFORMS[name] for name in _FROM_FORMULAIC.split()},
    **{name: _past_gaps(name) for name in ("center", "scale", "standardize")},
    **{name: partial(_of_floats, getattr(np, name)) for name in _FROM_NUMPY.split()},
    **{name: getattr(basis, name) for name in basis.__all__},
    **dict.fromkeys([*FUNCTIONS, "offset"], _only_as_a_term),
    GROUPING: _grouping,
    **{"log": _log, "cr": _cr, "cc": _cc, "C": C, "factor": _factor},
    **{"pi": np.pi, "TRUE": True, "FALSE": False, "c": lambda *values: list(values)},
}
