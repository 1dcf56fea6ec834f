"""The one converter: whatever holds a user's values becomes NumPy arrays, with nothing rounded.

The columns of pandas, polars and pyarrow are read through narwhals, which is imported only for
them. Arrays returned here may be views of the user's data.
"""

import numbers
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
LARGEST_EXACT_INTEGER = 2**53
NAIVE = "no time zone"
_FLOATS = "Float32", "Float64"
_FOR_NUMPY = np.ndarray, np.generic, list, tuple, int, float


class Column(NamedTuple):
    """Values of any shape: booleans, numbers, times in one of `TICKS_PER_SECOND`, or labels.

    Dates are in UTC. Integers beyond 64 bits are Python's, in an array of objects. `missing` marks
    the gaps other than NaN, or is False. `zone` is None for all but dates, and for NumPy's dates.
    """

    values: NDArray[Any]
    missing: Any = False
    zone: Any = None
    holds_labels: bool = False


def is_instance(value: Any, module: str, name: str) -> bool:
    """`isinstance`, without importing a library that the user has not imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def column_keys(frame: Any) -> list[Any] | None:
    """The names of a data frame's columns, each of which is `frame[key]`; None for all else."""
    if is_instance(frame, "pandas", "DataFrame"):
        return list(frame.columns.tolist())
    if is_instance(frame, "polars", "DataFrame"):
        return list(frame.columns)
    if is_instance(frame, "pyarrow", "Table") or is_instance(frame, "pyarrow", "RecordBatch"):
        return list(frame.column_names)
    return None


def frame_columns(frame: Any) -> list[Any]:
    """The columns of a data frame, in order, even if some share a name."""
    if is_instance(frame, "pandas", "DataFrame"):
        return [column for _, column in frame.items()]
    return list(frame.get_columns() if is_instance(frame, "polars", "DataFrame") else frame.columns)


def is_column(values: Any) -> bool:
    """Whether `values` is a column of pandas, polars or pyarrow."""
    return is_instance(values, "pandas", "Series") or _as_native(values) is not None


def is_dask_frame(values: Any) -> bool:
    """Whether it is a Dask DataFrame, or a column or the index of one."""
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(values, frames.Series | frames.DataFrame)


def refuse_dask_frames(values: Any, name: str) -> None:
    """NumPy and pandas would load all of one without a word."""
    if is_dask_frame(values):
        raise TypeError(
            f"{name} is part of a Dask DataFrame; pass .compute() to load it. A smoother stays "
            "lazy if x, y and by are all its columns, or given .to_dask_array(lengths=True)."
        )


def convert(values: Any, name: str) -> Column:
    """Any array, list, column or data frame."""
    if type(values) is Column:
        return values
    if values is None:
        raise TypeError(f"{name} is None; pass an array or a list.")
    is_numpy = isinstance(values, _FOR_NUMPY)
    if not is_numpy and (column := _from_library(values, name)):
        return column
    missing = np.ma.getmaskarray(values) if np.ma.isMaskedArray(values) else False
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array; pass rows of one length.") from error
    if isinstance(values, list | tuple) and _may_have_lost_values(array):
        array = np.array(values, object)
    return _from_array(array, missing, None if is_numpy else NAIVE, name)


def snapshot(values: Any, name: str) -> Column:
    """A copy for work that is done later. `convert` takes it in place of the values."""
    column = convert(values, name)
    missing = column.missing if column.missing is False else np.array(column.missing)
    return column._replace(values=column.values.copy(), missing=missing)


def to_series(values: Any, name: str) -> Any:
    """One column as a pandas Series of its own, numbered from 0, whichever library it came from."""
    import pandas as pd

    refuse_dask_frames(values, name)
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, pd.CategoricalDtype | pd.StringDtype | pd.IntervalDtype):
        return pd.Series(getattr(values, "array", values).copy(), copy=False)
    native = None if isinstance(dtype, np.dtype) else _as_native(values)
    if native is not None and (categories := _categories(native)):
        codes, levels, ordered = categories
        coded = pd.Categorical.from_codes(codes, pd.Index(to_series(levels, name)), ordered)
        return pd.Series(coded if ordered else coded.reorder_categories(sorted(coded.categories)))
    if isinstance(values, list | tuple) and values and isinstance(values[0], tuple):
        return pd.Series(values)  # Labels of several parts, which NumPy would take for rows.
    array, missing, zone, _ = convert(values, name)
    if array.shape[1:] not in ((), (1,)) or not array.ndim:
        raise ValueError(f"{name} has shape {array.shape}; pass one value for each row.")
    kind = array.dtype.kind
    array = array.astype({"f": "f8", "T": "O"}.get(kind) or array.dtype.newbyteorder("="))
    array, missing = array.ravel(), np.ravel(missing)
    if missing.any() and kind in "iub":
        nullable = pd.arrays.BooleanArray if kind == "b" else pd.arrays.IntegerArray
        return pd.Series(nullable(array, missing.copy()))
    column = pd.Series(array, dtype=object if array.dtype == object else None, copy=False)
    column = column.mask(missing) if missing.any() else column
    return column if zone in (None, NAIVE) else column.dt.tz_localize("UTC").dt.tz_convert(zone)


def _from_library(values: Any, name: str) -> Column | None:
    """None if NumPy can read `values` without loss."""
    refuse_dask_frames(values, name)
    if isinstance(getattr(values, "dtype", None), np.dtype):
        return None
    if (native := _as_native(values)) is not None:
        return _from_native(native, name)
    if column_keys(values):
        return _from_frame(values, name)
    if is_instance(values, "pyarrow", "Scalar"):
        column = convert(sys.modules["pyarrow"].repeat(values, 1), name)
        return column._replace(values=column.values.reshape(()), missing=not values.is_valid)
    if is_instance(values, "xarray", "DataArray"):
        return convert(values.to_pandas(), name)
    return None


def _as_native(values: Any) -> Any:
    """A column in a form that narwhals takes, with Arrow's data always in Arrow's; or None."""
    dtype = getattr(values, "dtype", None)
    if is_instance(dtype, "pandas", "ArrowDtype"):
        values = getattr(values, "array", values).__arrow_array__()
    elif is_instance(dtype, "pandas.api.extensions", "ExtensionDtype"):
        is_wrapped = is_instance(values, "xarray", "DataArray")
        return None if is_wrapped else sys.modules["pandas"].Series(values, copy=False)
    if is_instance(values, "pyarrow", "Array"):
        return sys.modules["pyarrow"].chunked_array([values])
    is_native = is_instance(values, "pyarrow", "ChunkedArray")
    return values if is_native or is_instance(values, "polars", "Series") else None


def _categories(native: Any) -> tuple[NDArray[Any], Any, bool] | None:
    """For a column of declared levels: codes with -1 in gaps, the levels, and if they are ordered.

    Narwhals has no codes to give.
    """
    if is_instance(native, "pyarrow", "ChunkedArray"):
        if is_instance(native.type, "pyarrow", "DictionaryType"):
            whole = native.unify_dictionaries().combine_chunks()
            if whole.dictionary.null_count:
                whole = whole.dictionary_decode().dictionary_encode()
            codes = whole.indices.cast("int64").fill_null(-1).to_numpy()
            return codes, whole.dictionary, native.type.ordered
    elif is_instance(native.dtype, "polars", "Enum"):
        codes = native.to_physical().cast(int).fill_null(-1).to_numpy()
        return codes, native.dtype.categories, True
    elif is_instance(native.dtype, "pandas", "CategoricalDtype"):
        return native.array.codes, native.dtype.categories, native.dtype.ordered
    return None


def _from_native(native: Any, name: str) -> Column:
    import narwhals.stable.v2 as nw

    if categories := _categories(native):
        codes, levels = categories[0], convert(categories[1], name)
        if not levels.values.size:
            return Column(np.full(codes.size, np.nan))
        return levels._replace(values=levels.values[codes], missing=codes < 0)
    if is_instance(getattr(native, "dtype", None), "pandas", "DatetimeTZDtype"):
        # Narwhals has only the name of a zone, and some of pandas' have none that it can read.
        return _from_array(native.dt.tz_convert(None).to_numpy(), False, native.dtype.tz, name)
    series = nw.from_native(native, series_only=True)
    dtype = series.dtype
    if dtype.is_float():
        return Column(series.to_numpy())
    if dtype == nw.Decimal or dtype in (nw.Int128, nw.UInt128):
        # Parsing rounds to the nearest float, as a cast does not.
        floats = series.cast(nw.String).cast(nw.Float64).to_numpy()
        if dtype == nw.Decimal and not _may_have_lost_values(floats):
            return Column(floats)
    elif dtype.is_integer() or dtype == nw.Boolean:
        if not series.null_count():
            return Column(series.to_numpy())
        filled = series.fill_null(False if dtype == nw.Boolean else 0)
        return Column(filled.to_numpy(), series.is_null().to_numpy())
    elif dtype in (nw.Datetime, nw.Date, nw.Duration):
        zone = getattr(dtype, "time_zone", None)
        return _from_array(series.to_numpy(), False, zone or NAIVE, name)
    elif dtype in (nw.String, nw.Categorical):
        return Column(
            np.asarray(series.to_numpy(), object), series.is_null().to_numpy(), None, True
        )
    return _from_objects(np.fromiter(series.to_list(), object, len(series)), name)


def _from_frame(frame: Any, name: str) -> Column:
    """Its columns side by side. More than one are floats, or times of one kind."""
    types = set(frame.dtypes) if hasattr(frame, "dtypes") else {None}
    is_plain = all(getattr(t, "char", "O") in "?bBhHiIlLqQefd" or str(t) in _FLOATS for t in types)
    if is_plain and (array := np.asarray(frame)).dtype.kind != "O":
        return Column(array)
    columns = [convert(column, name) for column in frame_columns(frame)]
    kinds = {c.values.dtype.kind if c.values.dtype.kind in "Mm" else "f" for c in columns}
    if len(kinds) > 1:
        raise TypeError(f"{name} mixes times with other values; pass columns of one kind.")
    missing = [np.broadcast_to(column.missing, column.values.shape) for column in columns]
    return Column(
        np.array([column.values for column in columns]).T,
        np.array(missing).T,
        columns[0].zone,
        any(column.holds_labels for column in columns),
    )


def _may_have_lost_values(array: NDArray[Any]) -> bool:
    """Whether, in taking one type for all, NumPy may have rounded integers or spelt out a NaN."""
    if array.dtype.kind != "f":
        return array.dtype.kind in "US"
    return bool(np.fmax.reduce(np.abs(array), None, initial=0) >= np.float64(LARGEST_EXACT_INTEGER))


def _from_array(array: NDArray[Any], missing: Any, zone: Any, name: str) -> Column:
    kind = array.dtype.kind
    if kind == "O":
        return _from_objects(array if missing is False else np.where(missing, None, array), name)  # type: ignore[call-overload]
    if kind == "c":
        raise TypeError(f"{name} holds complex numbers; convert them to real numbers or dates.")
    if kind not in "Mm":
        return Column(array, missing, None, kind not in "fiub")
    unit = np.datetime_data(array.dtype)[0]
    if unit not in TICKS_PER_SECOND:
        unit = "ns" if unit in ("ps", "fs", "as") else "s"
    array = array.astype(f"={kind}8[{unit}]", copy=False)
    return Column(array, missing | np.isnat(array), zone if kind == "M" else None)


def _from_objects(array: NDArray[Any], name: str) -> Column:
    import pandas as pd

    flat = array.ravel()
    gaps = pd.isna(flat)
    known = flat[~gaps]
    found, zone = pd.api.types.infer_dtype(known), None
    # pandas refuses some of NumPy's units.
    is_time = found.startswith(("datetime", "timedelta"))
    if is_time and all(isinstance(value, np.generic) for value in known):
        values = _from_array(np.array(list(known)), False, None, name)[0]
    elif found in ("datetime", "date"):  # Perhaps with several offsets.
        if len({getattr(value, "tzinfo", None) is None for value in known}) > 1:
            raise TypeError(
                f"{name} mixes dates with and without a time zone; give all of them one."
            )
        zone = getattr(known[0], "tzinfo", None) or NAIVE
        values = pd.to_datetime(known, utc=True).tz_localize(None).to_numpy()
    elif found == "period":
        values, zone = pd.PeriodIndex(known).to_timestamp().to_numpy(), NAIVE
    elif found in ("timedelta", "timedelta64"):
        values = pd.to_timedelta(known).to_numpy()
    elif found == "boolean":
        values = known.astype(bool)
    elif found != "string" and all(map(_is_real, set(map(type, known)))):
        values = _exact_numbers(known, name)
    else:
        return Column(array, gaps.reshape(array.shape), None, True)
    if known.size < flat.size:
        values, compact = np.zeros(flat.size, values.dtype), values
        values[~gaps] = compact
    return Column(values.reshape(array.shape), gaps.reshape(array.shape), zone)


def _is_real(kind: type) -> bool:
    is_number = issubclass(kind, numbers.Number | np.bool_)
    return is_number and not issubclass(kind, complex | np.complexfloating | np.timedelta64)


def _exact_numbers(known: NDArray[Any], name: str) -> NDArray[Any]:
    """Objects as integers if they are that, or are whole and too large for floats; else floats."""
    try:
        floats = known.astype(np.float64)
    except OverflowError:
        raise ValueError(f"{name} holds an integer too large for a float; rescale it.") from None
    is_float = [issubclass(kind, float | np.floating) for kind in set(map(type, known))]
    is_integer = all(issubclass(kind, numbers.Integral) for kind in set(map(type, known)))
    if all(is_float) or not (is_integer or _may_have_lost_values(floats)):
        return floats
    if not is_integer and not (np.isfinite(floats).all() and all(v == int(v) for v in known)):
        return floats
    whole = [int(value) for value in known]
    low, high = min(whole), max(whole)
    holds = (t for t in (np.int64, np.uint64) if np.iinfo(t).min <= low and high <= np.iinfo(t).max)
    return np.array(whole, next(holds, object))
