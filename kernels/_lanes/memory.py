"""Moving lanes to and from arrays, and arrays on the stack."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from .._jit import Floats
from .vector import LANE_INDEX, LANES, VECTOR, Real, lanes

_FLAT = types.float64[::1]


def load(array: Floats, first: int) -> Real:
    """`array[first : first + LANES]`, for a contiguous one-dimensional float64 array."""
    return array[first : first + LANES].copy()


def store(array: Floats, first: int, values: Real) -> None:
    """Set `array[first : first + LANES]`, for a contiguous one-dimensional float64 array."""
    array[first : first + LANES] = values


def gather(array: Floats, places: Real) -> Real:
    """`array[places]`, where each lane of `places` holds a whole number."""
    return array[places.astype(np.int64)]


def scratch(size: int) -> Floats:
    """An array of constant `size` on the calling kernel's stack, aligned to a cache line."""
    return np.zeros(size)


def _is_flat(kind: Any) -> bool:
    return bool(kind.ndim == 1 and kind.layout == "C" and kind.dtype == types.float64)


def address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """A pointer to the lanes at `array[first]`, for a call whose arguments begin with those."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    first = context.cast(builder, values[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        for index in first, builder.add(first, first.type(LANES - 1)):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [first]), VECTOR.as_pointer())


def _emit_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(address(context, builder, signature, values), align=8, typ=VECTOR)


def _emit_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], address(context, builder, signature, values), align=8)
    return context.get_dummy_value()


def _emit_gather(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    places = builder.fptosi(values[1], ir.VectorType(ir.IntType(64), LANES))
    gathered = VECTOR(ir.Undefined)
    for lane in map(LANE_INDEX, range(LANES)):
        index = builder.extract_element(places, lane)
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, index, array.nitems)
        value = builder.load(builder.gep(array.data, [index]))
        gathered = builder.insert_element(gathered, value, lane)
    return gathered


def _emit_scratch(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    size = signature.args[0].literal_value
    memory = cgutils.alloca_once(builder, ir.DoubleType(), size)
    memory.align = 64
    array = context.make_array(signature.return_type)(context, builder)
    shape, strides = ([context.get_constant(types.intp, value)] for value in (size, 8))
    context.populate_array(
        array, data=memory, shape=shape, strides=strides, itemsize=strides[0], meminfo=None
    )
    return array._getvalue()


type_callable(load)(lambda context: lambda array, first: lanes if _is_flat(array) else None)
type_callable(gather)(lambda context: lambda array, places: lanes if _is_flat(array) else None)
type_callable(store)(
    lambda context: lambda array, first, values: types.none if _is_flat(array) else None
)
type_callable(scratch)(
    lambda context: lambda size: _FLAT if isinstance(size, types.IntegerLiteral) else None
)
lower_builtin(load, types.Array, types.Integer)(_emit_load)
lower_builtin(gather, types.Array, lanes)(_emit_gather)
lower_builtin(store, types.Array, types.Integer, lanes)(_emit_store)
lower_builtin(scratch, types.IntegerLiteral)(_emit_scratch)
