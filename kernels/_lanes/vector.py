"""The type itself, with its four operators."""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16

Real: TypeAlias = Any  # A float, or one for each lane.

VECTOR = ir.VectorType(ir.DoubleType(), LANES)
LANE_INDEX = ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


lanes = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """`value` as lanes, if it is a number."""
    if kind == lanes:
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(VECTOR(ir.Undefined), number, LANE_INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(LANE_INDEX, LANES)(None))


def lane_by_lane(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Compile `function` as `emit(builder, *vectors)` when any of its arguments is lanes."""

    def result(*kinds: Any) -> Any:
        return lanes if lanes in kinds else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(widen(context, builder, *pair) for pair in pairs))

    type_callable(function)(lambda context: lambda a, b: result(a, b))
    for kinds in (lanes, lanes), (lanes, types.Number), (types.Number, lanes):
        lower_builtin(function, *kinds)(lower)


for _name, _plain, _in_place in [
    ("fadd", operator.add, operator.iadd),
    ("fsub", operator.sub, operator.isub),
    ("fmul", operator.mul, operator.imul),
    ("fdiv", operator.truediv, operator.itruediv),
]:
    for _operator in _plain, _in_place:
        lane_by_lane(
            _operator,
            lambda builder, a, b, name=_name: getattr(builder, name)(a, b, flags=["contract"]),
        )
