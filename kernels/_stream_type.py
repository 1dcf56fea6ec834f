"""Lets a user's compiled code take a stream as an argument, or make one.

There a stream is its state array, which it shares with the Python object. Its x are plain numbers.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import (
    NativeValue,
    intrinsic,
    make_attribute_wrapper,
    models,
    overload,
    overload_attribute,
    overload_method,
    register_model,
    typeof_impl,
    unbox,
)

from ._jit import OPTIONS
from ._status import NOT_SORTED, OK, as_floats
from ._stream import LAST_X, ROWS, new_state, slope_of, take_row, take_rows, value_at

_STATE = types.float64[::1]


class StreamType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("fastsmooth.Stream")


@register_model(StreamType)
class _StreamModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("state", _STATE)])


_STREAM = StreamType()
make_attribute_wrapper(StreamType, "state", "state")


@unbox(StreamType)  # type: ignore[untyped-decorator]
def _unbox(kind: Any, stream: Any, c: Any) -> Any:
    array, record = c.pyapi.object_getattr_string(stream, "_state"), _record(c.context, c.builder)
    state = c.unbox(_STATE, array)
    c.pyapi.decref(array)
    record.state = state.value
    return NativeValue(record._getvalue(), is_error=state.is_error)


def _record(context: Any, builder: Any) -> Any:
    return cgutils.create_struct_proxy(_STREAM)(context, builder)


@intrinsic  # type: ignore[untyped-decorator]
def _around(_: Any, state: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        record = _record(context, builder)
        context.nrt.incref(builder, _STATE, values[0])
        record.state = values[0]
        return record._getvalue()

    return _STREAM(_STATE), emit


def _update_one(stream: Any, x: Any, y: Any, weights: Any = None) -> Any:
    status, value = take_row(stream.state, float(x), float(y), 1.0 if weights is None else weights)
    if status == NOT_SORTED:
        raise ValueError("x is before the stream's latest row; the stream is unchanged.")
    if status != OK:
        raise ValueError("A value is infinite, or a weight negative; the stream is unchanged.")
    return value


def _update_many(stream: Any, x: Any, y: Any, weights: Any = None) -> Any:
    out, w = np.empty(len(x)), as_floats(weights)
    if len(y) != out.size or w.size not in (0, out.size):
        raise ValueError("x, y and weights differ in length.")
    if take_rows(stream.state, as_floats(x), as_floats(y), w, out) >= 0:
        raise ValueError("A row is out of order or not finite; the stream is unchanged.")
    return out


@overload_method(StreamType, "update", jit_options=OPTIONS, strict=False)  # type: ignore[untyped-decorator]
def _update(stream: Any, x: Any, y: Any, weights: Any = None) -> Any:
    return _update_many if isinstance(x, types.Array) else _update_one


@overload_method(StreamType, "predict", jit_options=OPTIONS, strict=False)  # type: ignore[untyped-decorator]
def _predict(stream: Any, x_new: Any) -> Any:
    def predict(stream: Any, x_new: Any) -> Any:
        if stream.state[ROWS] and x_new < stream.state[LAST_X]:
            raise ValueError("x_new is before the stream's last row, and it keeps no past.")
        return value_at(stream.state, float(x_new))

    return predict


@overload_attribute(StreamType, "slope", jit_options=OPTIONS, strict=False)  # type: ignore[untyped-decorator]
def _slope(stream: Any) -> Any:
    return lambda stream: slope_of(stream.state)


def register(stream_class: type) -> None:
    """Make `stream_class`, whose objects have a `_state`, known to Numba."""
    # A stream of dates counts seconds from an origin that compiled code does not know.
    typeof_impl.register(stream_class)(lambda stream, _: _STREAM if stream._is_plain else None)

    def make(lam: Any = np.nan, cutoff: Any = np.nan) -> Any:
        if lam < 0 or cutoff <= 0 or lam + cutoff >= 0:
            raise ValueError("Pass a lam of 0 or more, or a positive cutoff, or neither.")
        return _around(new_state(float(lam), float(cutoff)))

    overload(stream_class, jit_options=OPTIONS, strict=False)(
        lambda lam=np.nan, cutoff=np.nan: make
    )
