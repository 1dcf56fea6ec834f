"""Further operations that treat each lane by itself."""

from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from .._jit import step
from .vector import LANES, Real, lane_by_lane, lanes, widen


def splat(value: float) -> Real:
    """`value` in every lane."""
    return np.full(LANES, value, np.float64)


def if_positive(test: Real, then: Real, otherwise: Real) -> Real:
    """`then` where `test > 0`, and `otherwise` elsewhere; for floats as well as lanes."""
    return np.asarray(np.where(test > 0, then, otherwise))[()]


def count_above(values: Real, limit: float) -> int:
    """The number of lanes that exceed `limit`."""
    return int((values > limit).sum())


@step
def any_above(values: Real, limit: float) -> bool:
    """Whether any lane exceeds `limit`."""
    return count_above(values, limit) != 0


def smaller(a: Real, b: Real) -> Real:
    """The smaller of two values in each lane."""
    return np.minimum(a, b)


def larger(a: Real, b: Real) -> Real:
    """The larger of two values in each lane."""
    return np.maximum(a, b)


def magnitude(a: Real) -> Real:
    """The absolute value of each lane."""
    return np.abs(a)


def root(a: Real) -> Real:
    """The square root of each lane."""
    return np.sqrt(a)


def _emit_splat(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return widen(context, builder, values[0], signature.args[0])


def _emit_if_positive(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pairs = zip(values, signature.args, strict=True)
    if signature.return_type == lanes:
        test, then, otherwise = (widen(context, builder, *pair) for pair in pairs)
    else:
        test, then, otherwise = (context.cast(builder, *pair, types.float64) for pair in pairs)
    return builder.select(builder.fcmp_ordered(">", test, test.type(None)), then, otherwise)


def _emit_count_above(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    limit = widen(context, builder, values[1], signature.args[1])
    above = builder.bitcast(builder.fcmp_ordered(">", values[0], limit), ir.IntType(LANES))
    return builder.zext(builder.ctpop(above), ir.IntType(64))


def _emit_intrinsic(name: str, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = ir.FunctionType(values[0].type, [values[0].type])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
    return builder.call(function, values)


lane_by_lane(smaller, lambda build, a, b: build.select(build.fcmp_ordered("<", a, b), a, b))
lane_by_lane(larger, lambda build, a, b: build.select(build.fcmp_ordered(">", a, b), a, b))
type_callable(splat)(lambda context: lambda value: lanes)
type_callable(if_positive)(
    lambda context: lambda test, then, otherwise: lanes if test == lanes else types.float64
)
type_callable(count_above)(lambda context: lambda values, limit: types.int64)
lower_builtin(splat, types.Number)(_emit_splat)
lower_builtin(if_positive, types.Any, types.Any, types.Any)(_emit_if_positive)
lower_builtin(count_above, lanes, types.Number)(_emit_count_above)
for _function, _name in (root, "sqrt"), (magnitude, "fabs"):
    type_callable(_function)(lambda context: lambda a: lanes)
    lower_builtin(_function, lanes)(partial(_emit_intrinsic, _name))
