"""A Numba type for `LANES` floats that stay in vector registers.

The compiler's own vectoriser gives up on a recurrence with many arrays, and does so silently. With
this type the vector code is explicit: `+ - * /` work on lanes as on floats and mix with floats, so
one `step` serves both. With the JIT off, lanes are NumPy arrays.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from ._jit import Floats

LANES = 16

Real: TypeAlias = Any  # A float, or one for each lane.

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_LANE_INDEX = ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_VECTOR(ir.Undefined), number, _LANE_INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_LANE_INDEX, LANES)(None))


def _lane_by_lane(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Compile `function` as `emit(builder, *vectors)` when any of its arguments is lanes."""

    def result(*kinds: Any) -> Any:
        return _lanes if _lanes in kinds else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_widen(context, builder, *pair) for pair in pairs))

    type_callable(function)(lambda context: lambda a, b: result(a, b))
    for kinds in (_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes):
        lower_builtin(function, *kinds)(lower)


for _name, _plain, _in_place in [
    ("fadd", operator.add, operator.iadd),
    ("fsub", operator.sub, operator.isub),
    ("fmul", operator.mul, operator.imul),
    ("fdiv", operator.truediv, operator.itruediv),
]:
    for _operator in _plain, _in_place:
        _lane_by_lane(
            _operator,
            lambda builder, a, b, name=_name: getattr(builder, name)(a, b, flags=["contract"]),
        )


def splat(value: float) -> Real:
    """`value` in every lane."""
    return np.full(LANES, value, np.float64)


def load(array: Floats, first: int) -> Real:
    """`array[first : first + LANES]`, for a contiguous one-dimensional float64 array."""
    return array[first : first + LANES].copy()


def store(array: Floats, first: int, values: Real) -> None:
    """Set `array[first : first + LANES]`, for a contiguous one-dimensional float64 array."""
    array[first : first + LANES] = values


def gather(array: Floats, places: Real) -> Real:
    """`array[places]`, where each lane of `places` holds a whole number."""
    return array[places.astype(np.int64)]


def if_positive(test: Real, then: Real, otherwise: Real) -> Real:
    """`then` where `test > 0`, and `otherwise` elsewhere; for floats as well as lanes."""
    return np.asarray(np.where(test > 0, then, otherwise))[()]


def any_above(values: Real, limit: float) -> bool:
    """Whether any lane exceeds `limit`."""
    return bool((values > limit).any())


def _is_flat(kind: Any) -> bool:
    return bool(kind.ndim == 1 and kind.layout == "C" and kind.dtype == types.float64)


type_callable(splat)(lambda context: lambda value: _lanes)
type_callable(load)(lambda context: lambda array, first: _lanes if _is_flat(array) else None)
type_callable(gather)(lambda context: lambda array, places: _lanes if _is_flat(array) else None)
type_callable(store)(
    lambda context: lambda array, first, values: types.none if _is_flat(array) else None
)
type_callable(if_positive)(
    lambda context: lambda test, then, otherwise: _lanes if test == _lanes else types.float64
)
type_callable(any_above)(lambda context: lambda values, limit: types.boolean)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    first = context.cast(builder, values[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        for index in first, builder.add(first, first.type(LANES - 1)):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [first]), _VECTOR.as_pointer())


def _emit_splat(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _widen(context, builder, values[0], signature.args[0])


def _emit_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature, values), align=8, typ=_VECTOR)


def _emit_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _address(context, builder, signature, values), align=8)
    return context.get_dummy_value()


def _emit_gather(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    places = builder.fptosi(values[1], ir.VectorType(ir.IntType(64), LANES))
    gathered = _VECTOR(ir.Undefined)
    for lane in map(_LANE_INDEX, range(LANES)):
        index = builder.extract_element(places, lane)
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, index, array.nitems)
        value = builder.load(builder.gep(array.data, [index]))
        gathered = builder.insert_element(gathered, value, lane)
    return gathered


def _emit_if_positive(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pairs = zip(values, signature.args, strict=True)
    if signature.return_type == _lanes:
        test, then, otherwise = (_widen(context, builder, *pair) for pair in pairs)
    else:
        test, then, otherwise = (context.cast(builder, *pair, types.float64) for pair in pairs)
    return builder.select(builder.fcmp_ordered(">", test, test.type(None)), then, otherwise)


def _emit_any_above(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    limit = _widen(context, builder, values[1], signature.args[1])
    above = builder.bitcast(builder.fcmp_ordered(">", values[0], limit), ir.IntType(LANES))
    return builder.icmp_unsigned("!=", above, above.type(0))


lower_builtin(splat, types.Number)(_emit_splat)
lower_builtin(load, types.Array, types.Integer)(_emit_load)
lower_builtin(gather, types.Array, _lanes)(_emit_gather)
lower_builtin(store, types.Array, types.Integer, _lanes)(_emit_store)
lower_builtin(if_positive, types.Any, types.Any, types.Any)(_emit_if_positive)
lower_builtin(any_above, _lanes, types.Number)(_emit_any_above)
