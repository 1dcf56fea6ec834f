"""The options of the smoothers, checked once, and which route takes which.

A new option is a field of `Options`, a row of `_RULES`, and an argument of the public function.
"""

import math
import numbers
from collections.abc import Callable
from enum import StrEnum
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from .._data.inputs import check_at_most_one, check_choice, read_number


class Route(StrEnum):
    """How the data are held. Each value is what messages call it."""

    ONE = "one series in memory"
    MANY = "many series in memory"
    LAZY = "many series in Dask arrays or DataFrames"
    CHUNKED = "one series in Dask chunks"
    TABLE = "several predictors, or varying coefficients"


class Options(NamedTuple):
    """Exactly one of `lam`, `span`, `cutoff`, `window`, `df` and `criterion` is set.

    With many series in memory, `lam` or `span` may be the user's array of one for each. Lengths
    along x are as the user gave them, since it takes the fit's `Axis.read_length` to read them.
    """

    lam: Any = None
    span: Any = None
    cutoff: Any = None
    window: Any = None
    df: float | None = None
    criterion: str | None = None
    degree: int = 2
    robust: int = 0
    quantile: float | None = None
    period: Any = None
    monotone: str | None = None
    noise: str = "auto"
    shared: bool = False
    normalize: bool = True
    exact: bool = False
    guarded: bool = (
        False  # Whether the smoothness is the default, not the textbook's or the user's.
    )

    def fixed_at(self, **smoothness: Any) -> "Options":
        """The same options, with the smoothness given."""
        cleared: dict[str, Any] = dict.fromkeys(_SMOOTHNESS)
        return self._replace(**cleared | smoothness)


def _read_span(value: Any, name: str) -> float:
    span = read_number(value, name)
    if not 0 < span < math.inf:
        raise ValueError(f"{name} is {span:g}; pass a share of the rows above 0, such as 0.3.")
    return span


def _read_choice(choices: tuple[Any, ...], value: Any, name: str) -> Any:
    check_choice(value, name, choices)
    return choices[choices.index(value)]


def _read_passes(value: Any, name: str) -> int:
    if isinstance(value, bool | np.bool_):
        return 3 * int(value)
    if not isinstance(value, int | numbers.Integral):
        raise TypeError(f"{name} is a {type(value).__name__}; pass a whole number of passes.")
    return int(read_number(value, name, 0, 1000))


def _read_flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} is {value!r}; pass True or False.")
    return bool(value)


def _read_level(value: Any, name: str) -> float:
    level = read_number(value, name)
    if not 0 < level < 1:
        raise ValueError(f"{name} is {level:g}; pass a share between 0 and 1, such as 0.9.")
    return level


def _keep_length(value: Any, name: str) -> Any:
    if np.ndim(value):
        raise TypeError(f"{name} has shape {np.shape(value)}; pass one length along x.")
    return value


class _Rule(NamedTuple):
    read: Callable[[Any, str], Any]
    routes: tuple[Route, ...] = tuple(Route)
    harmless: tuple[Any, ...] = ()  # Values that every route takes, besides the default.
    for_each_series: bool = False


_IN_ONE_PIECE = Route.ONE, Route.MANY, Route.CHUNKED, Route.TABLE
_ONE_PREDICTOR = Route.ONE, Route.MANY, Route.LAZY, Route.CHUNKED
_WHOLE_SERIES = Route.ONE, Route.MANY, Route.LAZY
_NOISE = _Rule(partial(_read_choice, ("auto", "white", "correlated")), _ONE_PREDICTOR, ("white",))
_RULES = {
    "spline": {
        "lam": _Rule(partial(read_number, low=0), for_each_series=True),
        "cutoff": _Rule(_keep_length, _WHOLE_SERIES),
        "df": _Rule(partial(read_number, low=2)),
        "criterion": _Rule(partial(_read_choice, ("loocv", "gcv", "reml"))),
        "robust": _Rule(_read_passes, _WHOLE_SERIES),
        "quantile": _Rule(_read_level, _WHOLE_SERIES),
        "period": _Rule(_keep_length, _WHOLE_SERIES),
        "monotone": _Rule(partial(_read_choice, ("increasing", "decreasing")), (Route.ONE,)),
        "noise": _NOISE,
        "shared": _Rule(_read_flag, _IN_ONE_PIECE),
    },
    "loess": {
        "span": _Rule(_read_span, for_each_series=True),
        "window": _Rule(_keep_length, _WHOLE_SERIES),
        "df": _Rule(read_number),  # Its range depends on the data.
        "criterion": _Rule(partial(_read_choice, ("loocv", "gcv"))),
        "degree": _Rule(partial(_read_choice, (0, 1, 2))),
        "robust": _Rule(_read_passes),
        "noise": _NOISE,
        "shared": _Rule(_read_flag, _IN_ONE_PIECE),
        "normalize": _Rule(_read_flag),
        "exact": _Rule(_read_flag),
    },
}
_SMOOTHNESS = "lam", "span", "cutoff", "window", "df", "criterion"
_CLASHES = {
    ("robust", "quantile"): "a quantile curve resists outliers already",
    ("monotone", "period"): "only a constant would be both",
    ("monotone", "robust"): "a monotone spline is fitted by least squares",
    ("monotone", "quantile"): "a monotone spline is fitted by least squares",
}
_DEFAULTS = Options._field_defaults
_PLAIN = frozenset([type(None), bool, int, float, str])


def read_options(smoother: str, route: Route, given: dict[str, Any]) -> Options:
    """Check the arguments of the public function named `smoother`."""
    if _PLAIN.issuperset(
        map(type, given.values())
    ):  # The checks would take a sixth of a small fit.
        return _remembered(smoother, route, **given)
    return _checked(smoother, route, given)


@lru_cache(64, typed=True)
def _remembered(smoother: str, route: Route, **given: Any) -> Options:
    return _checked(smoother, route, given)


def _checked(smoother: str, route: Route, given: dict[str, Any]) -> Options:
    rules, checked = _RULES[smoother], {}
    given = {name: value for name, value in given.items() if value is not _DEFAULTS[name]}
    if len(smoothness := [name for name in given if name in _SMOOTHNESS]) > 1:
        check_at_most_one(**{name: given[name] for name in smoothness})
    for name, value in given.items():
        rule = rules[name]
        if rule.for_each_series and route is Route.MANY and np.ndim(value):
            _check_each(rule, value, name)
            checked[name] = value
            continue
        checked[name] = rule.read(value, name)
        if route not in rule.routes and checked[name] not in (_DEFAULTS[name], *rule.harmless):
            others = " or ".join(other.value for other in rule.routes[:2])
            raise ValueError(f"{name} does not take {route.value}; it takes {others}.")
    if len(checked) > 1:
        _check_together(checked)
    noise = checked.get("noise", "auto")
    if noise == "auto" and ("criterion" in checked or route is Route.TABLE):
        noise = checked["noise"] = "white"
    if not smoothness:
        checked["criterion"], checked["guarded"] = "loocv", noise != "white"
    return Options(**checked)


def _check_together(checked: dict[str, Any]) -> None:
    chosen = {name for name, value in checked.items() if value is not _DEFAULTS[name]}
    for pair, reason in _CLASHES.items():
        if chosen.issuperset(pair):
            raise ValueError(f"{pair[0]} does not take {pair[1]}, as {reason}; leave one out.")
    if "period" in chosen and checked.get("criterion") == "reml":
        raise ValueError('period does not take criterion="reml"; pass "loocv" or "gcv".')


def _check_each(rule: _Rule, values: Any, name: str) -> None:
    """NaN may stand for a series that is to have no fit."""
    known = np.asarray(values, np.float64)
    known = known[~np.isnan(known)]
    for extreme in (known.min(), known.max()) if known.size else ():
        try:
            rule.read(float(extreme), name)
        except ValueError as error:
            raise ValueError(str(error).replace(f"{name} is", f"{name} holds", 1)) from None
