"""The input rule: whatever a user holds becomes float64, with NaN where a value is missing.

Arrays returned here may be views of the user's data. Copy before keeping or changing one.
"""

import math
import numbers
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..kernels._jit import Floats
from ..kernels._status import MOST_SIZE
from ..kernels._threads import share
from .columns import LARGEST_EXACT_INTEGER, NAIVE, TICKS_PER_SECOND, convert

Kind = Literal["numbers", "dates", "durations"]

_CHOICE_TYPES = int, str, type(None), numbers.Real
_CACHED_VALUES = 1 << 17  # A second pass over so many finds them in the cache.


@dataclass(frozen=True)
class Axis:
    """How a predictor's values map to floats: dates and durations become seconds from `origin`.

    `origin` is whole seconds since 1970 for dates. For numbers it is 0, unless they are integers
    too large for a float. NumPy's dates have `zone` None: they count as UTC beside any zone.
    """

    kind: Kind = "numbers"
    origin: int = 0
    zone: Any = None

    def read(self, values: Any, name: str) -> Floats:
        """Place more values, such as those to predict at, on this axis."""
        array, missing, zone = _unwrap(values, name)
        if _kind(array) != self.kind and array.size and not np.all(missing):
            raise TypeError(
                f"{name} holds {_kind(array)}, but the fit has {self.kind}; pass those."
            )
        if None not in (zone, self.zone) and (zone == NAIVE) != (self.zone == NAIVE):
            raise TypeError(
                f"The dates in {name} have {zone}, but those of the fit have {self.zone}; "
                "give both a time zone, or neither."
            )
        return _to_floats(array, missing, self.origin, name)

    def read_length(self, value: Any, name: str) -> float:
        """A positive distance along this axis: for times, a duration or text such as "30D"."""
        if self.kind == "numbers":
            length = read_number(value, name)
        else:
            if isinstance(value, str):
                import pandas as pd

                value = pd.Timedelta(value) if value.strip("0123456789. ") else float(value)
            seconds, own = read_predictor(value, name)
            if own.kind != "durations" or seconds.ndim:
                raise TypeError(f"x holds {self.kind}, so pass {name} as a timedelta, or as '7D'.")
            length = float(seconds)
        if not 0 < length < math.inf:
            raise ValueError(f"{name} is {value}; pass a positive length.")
        return length

    def restore(self, x: Floats) -> NDArray[Any]:
        """The dates (in UTC), durations or numbers that `x` stands for, for display."""
        if self.kind == "numbers":
            return x + float(self.origin)
        code = "M8" if self.kind == "dates" else "m8"
        ticks: NDArray[Any] = (x * 1e6).round().astype("m8[us]")
        return np.asarray(np.array(self.origin, f"{code}[s]") + ticks)

    @property
    def is_identity(self) -> bool:
        """Whether a float stands for itself on this axis."""
        return self.kind == "numbers" and not self.origin

    @property
    def time_zone(self) -> Any:
        """The zone to show dates in, or None."""
        return None if self.zone == NAIVE else self.zone


NUMBERS = Axis()
_FLOAT64 = np.dtype(np.float64)


def is_plain(values: Any) -> bool:
    """Whether `values` is a bare column of float64, which needs no conversion."""
    return type(values) is np.ndarray and values.dtype is _FLOAT64 and values.ndim == 1


def read_predictor(values: Any, name: str) -> tuple[Floats, Axis]:
    """Numbers, dates or durations of any shape, with the axis that later values must share."""
    array, missing, zone = _unwrap(values, name)
    axis = NUMBERS
    if array.dtype.kind in "iuOMm":
        known = array if missing is False else array[~missing]
        origin = _origin(known) if known.size else 0
        axis = Axis(_kind(array), origin, zone) if origin or array.dtype.kind in "Mm" else NUMBERS
    return _to_floats(array, missing, axis.origin, name, 1 / MOST_SIZE), axis


def read_numbers(values: Any, name: str) -> Floats:
    """Numbers or booleans of any shape."""
    return _to_floats(*_unwrap_numbers(values, name), 0, name)


def read_unchecked(values: Any, name: str) -> Floats:
    """The same, for a caller that will look at their sizes itself."""
    return _converted(*_unwrap_numbers(values, name), 0)


def _unwrap_numbers(values: Any, name: str) -> tuple[NDArray[Any], Any]:
    array, missing, _ = _unwrap(values, name)
    if _kind(array) != "numbers":
        raise TypeError(
            f"{name} holds {_kind(array)}; convert them to numbers in a unit you choose."
        )
    return array, missing


def read_settings(values: Any, name: str) -> Floats:
    """An option's value for each series. It may be infinite, as a fit's own `lam` can be."""
    array, missing, _ = _unwrap(values, name)
    return np.where(missing, np.nan, array.astype(np.float64))


def read_weights(values: Any, name: str = "weights") -> Floats:
    """Numbers of any shape, none of them negative."""
    weights = read_unchecked(values, name)
    if _check_size(weights, name, 1 / MOST_SIZE) < 0:
        _refuse(weights < 0, weights, name, "weights must be 0 or more")
    return weights


def as_column(array: Floats, name: str, rows: int | None = None) -> Floats:
    """Check that `array` is one column, of `rows` values if that is given."""
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} has shape {array.shape}; pass one value for each row.")
    if rows is not None and array.size != rows:
        raise ValueError(f"{name} has {array.size} values for {rows} rows; pass one for each row.")
    return array


def read_number(value: Any, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    """An option that is one number from `low` to `high`."""
    if type(value) in (float, int) and low <= value <= high:
        return float(value)
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, float | int | numbers.Real):
        raise TypeError(f"{name} is a {type(value).__name__}; pass one number.")
    if not low <= float(value) <= high:
        raise ValueError(f"{name} is {value}; pass a number from {low:.15g} to {high:.15g}.")
    return float(value)


def check_choice(value: Any, name: str, choices: Collection[Any]) -> None:
    """Check an option that is one of a few values."""
    if not isinstance(value, _CHOICE_TYPES) or value not in choices:
        raise ValueError(f"{name} is {value!r}; pass one of {', '.join(map(repr, choices))}.")


def check_at_most_one(**settings: Any) -> None:
    """Check that the smoothness is set in no more than one way."""
    given = [name for name, value in settings.items() if value is not None]
    if len(given) > 1:
        raise ValueError(f"{' and '.join(given)} each set the smoothness; pass only one of them.")


def _unwrap(values: Any, name: str) -> tuple[NDArray[Any], Any, Any]:
    """A NumPy array of numbers or times, a mask of its gaps (or False), and its time zone."""
    if type(values) is np.ndarray and values.dtype.kind in "fiub":
        return values, False, None
    array, missing, zone, holds_labels = convert(values, name)
    if not holds_labels:
        return array, missing, zone
    known = array.ravel() if missing is False else array[~missing]
    if not known.size:
        return np.full(array.shape, np.nan), False, None
    is_odd = (v for v in known if isinstance(v, complex) or not isinstance(v, numbers.Number))
    first = next(is_odd, known[0])
    found = f"text ({array.dtype})"
    if array.dtype.kind == "O":
        found = f"{first!r:.40}, a {type(first).__name__}"
    raise TypeError(
        f"{name} holds {found}; pass real numbers or dates, and parse text first, as "
        "pandas.to_datetime does."
    )


def _kind(array: NDArray[Any]) -> Kind:
    code = array.dtype.kind
    return "dates" if code == "M" else "durations" if code == "m" else "numbers"


def _origin(known: NDArray[Any]) -> int:
    if known.dtype.kind in "Mm":
        first = (
            int(known.view(np.int64).min()) // TICKS_PER_SECOND[np.datetime_data(known.dtype)[0]]
        )
        return first if known.dtype.kind == "M" else 0
    low, high = int(known.min()), int(known.max())
    return low if max(-low, high) > LARGEST_EXACT_INTEGER else 0


def _to_floats(
    array: NDArray[Any], missing: Any, origin: int, name: str, least: float = 0.0
) -> Floats:
    floats = _converted(array, missing, origin)
    if array.dtype.kind in "fO":
        _check_size(floats, name, least)
    return floats


def _converted(array: NDArray[Any], missing: Any, origin: int) -> Floats:
    if array.dtype.kind in "Mm":
        per_second = TICKS_PER_SECOND[np.datetime_data(array.dtype)[0]]
        ticks = array.view(np.int64)
        seconds = ticks // per_second
        floats = (ticks - seconds * per_second) / per_second
        floats += seconds - origin
    elif array.dtype.kind == "O" or (array.dtype.kind in "iu" and abs(origin) >= 2**64):
        floats = np.asarray(array.astype(object) - origin, np.float64)
    elif origin and array.dtype.kind in "iu":
        # Each half is exact as a float, and neither difference can overflow.
        wide = array if array.itemsize == 8 else array.astype(np.int64)
        high, low = (wide >> 32).astype(np.float64), (wide & 0xFFFFFFFF).astype(np.float64)
        floats = (high - (origin >> 32)) * 2.0**32 + (low - (origin & 0xFFFFFFFF))
    else:
        floats = array.astype(np.float64, copy=False)
        floats = floats - origin if origin else floats
    if missing is not False:
        floats = np.where(missing, np.nan, floats)
    return np.asarray(floats)


def _extremes(floats: NDArray[Any]) -> tuple[float, float]:
    """The least and the greatest of 0 and the values that are not NaN."""
    if floats.size <= _CACHED_VALUES or not floats.flags.forc:
        return np.fmin.reduce(floats, None, initial=0), np.fmax.reduce(floats, None, initial=0)
    flat = floats.ravel("K")
    found = np.empty((-(-flat.size // _CACHED_VALUES), 2))

    def look_at(first: int, last: int) -> None:
        for block in range(first, last):
            found[block] = _extremes(flat[block * _CACHED_VALUES :][:_CACHED_VALUES])

    share(look_at, len(found), 0.3 * flat.size)
    return found.min(), found.max()


def _check_size(floats: NDArray[Any], name: str, least: float) -> float:
    """Also returns the least value, or 0."""
    low, high = _extremes(floats)
    size = max(high, -low)
    if size > MOST_SIZE or 0 < size < least:
        _refuse(np.isinf(floats), floats, name, "replace it with NaN to leave the row out")
        raise ValueError(
            f"{name} has values of at most {size:.3g} in size, too near the limits of a float; "
            f"rescale it to between {1 / MOST_SIZE:.0e} and {MOST_SIZE:.0e}."
        )
    return low


def _refuse(bad: NDArray[np.bool_], values: NDArray[Any], name: str, remedy: str) -> None:
    if np.count_nonzero(bad):
        where = np.unravel_index(bad.argmax(), bad.shape)
        position = ", ".join(str(index) for index in where) or "0"
        raise ValueError(f"{name} holds {values[where]} at position {position}; {remedy}.")
