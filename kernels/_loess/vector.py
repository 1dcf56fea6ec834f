"""What the innermost loops need beyond `_lanes`: a few more operations, and no heap."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from .._jit import OPTIONS, Floats, Function, _compile, step
from .._lanes import LANES, Real, _address, _lane_by_lane, _lanes, _widen

SQUARE = LANES * LANES
_HALF = LANES // 2  # The doubles in the widest registers; shuffles within one are the cheap kind.
_FLAT = types.float64[::1]
_HALF_VECTOR = ir.VectorType(ir.DoubleType(), _HALF)


def bare_kernel(function: Function) -> Function:
    """A `kernel` that counts no references, and so can allocate nothing but `scratch`.

    Numba otherwise makes two atomic updates for each array that is passed to a `step` with a loop.
    """
    return _compile(function, OPTIONS | {"_nrt": False})


def scratch(size: int) -> Floats:
    """An array of constant `size` on the calling kernel's stack, aligned to a cache line."""
    return np.zeros(size)


def smaller(a: Real, b: Real) -> Real:
    """The smaller of two values in each lane."""
    return np.minimum(a, b)


def larger(a: Real, b: Real) -> Real:
    """The larger of two values in each lane."""
    return np.maximum(a, b)


@step
def magnitude(a: Real) -> Real:
    """The absolute value of each lane."""
    return larger(a, 0.0 - a)


def root(a: Real) -> Real:
    """The square root of each lane."""
    return np.sqrt(a)


def powers(factor: float, t: float) -> Real:
    """`factor * t**k` in lane k."""
    return factor * t ** np.arange(LANES)


def transpose(array: Floats, first: int) -> None:
    """Transpose in place the `LANES` by `LANES` matrix that starts at `array[first]`."""
    square = array[first : first + SQUARE].reshape(LANES, LANES)
    square[:] = square.T.copy()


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


def _emit_root(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = ir.FunctionType(values[0].type, [values[0].type])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f64")
    return builder.call(function, values)


def _shuffle(builder: Any, a: Any, b: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), len(order))(order))


def _emit_powers(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    wide = (_widen(context, builder, value, types.float64) for value in values)
    low, t = (_shuffle(builder, value, value, [0] * _HALF) for value in wide)
    for bit in 1, 2, 4:
        order = [k + _HALF * bool(k & bit) for k in range(_HALF)]
        low, t = _shuffle(builder, low, builder.fmul(low, t), order), builder.fmul(t, t)
    return _shuffle(builder, low, builder.fmul(low, t), list(range(LANES)))


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    for bit in 1, 2, 4:
        upper = [k + (_HALF - bit) * bool(k & bit) for k in range(_HALF)]
        lower = [k + bit for k in upper]
        rows = [
            _shuffle(builder, rows[k & ~bit], rows[k | bit], lower if k & bit else upper)
            for k in range(_HALF)
        ]
    return rows


def _emit_transpose(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    start = builder.bitcast(
        _address(context, builder, signature, values), _HALF_VECTOR.as_pointer()
    )

    def quarter(row: int, column: int) -> list[Any]:
        halves = (2 * (row * _HALF + k) + column for k in range(_HALF))
        return [cgutils.gep_inbounds(builder, start, half) for half in halves]

    for mirrored in [(0, 0)], [(1, 1)], [(0, 1), (1, 0)]:
        loaded = [
            [builder.load(place, align=8, typ=_HALF_VECTOR) for place in quarter(row, column)]
            for row, column in mirrored
        ]
        for (row, column), rows in zip(mirrored, loaded, strict=True):
            for place, value in zip(quarter(column, row), _transposed(builder, rows), strict=True):
                builder.store(value, place, align=8)
    return context.get_dummy_value()


_lane_by_lane(smaller, lambda build, a, b: build.select(build.fcmp_ordered("<", a, b), a, b))
_lane_by_lane(larger, lambda build, a, b: build.select(build.fcmp_ordered(">", a, b), a, b))
type_callable(powers)(lambda context: lambda factor, t: _lanes)
type_callable(transpose)(lambda context: lambda array, first: types.none)
lower_builtin(powers, types.float64, types.float64)(_emit_powers)
lower_builtin(transpose, types.Array, types.Integer)(_emit_transpose)
type_callable(scratch)(
    lambda context: lambda size: _FLAT if isinstance(size, types.IntegerLiteral) else None
)
lower_builtin(scratch, types.IntegerLiteral)(_emit_scratch)
type_callable(root)(lambda context: lambda a: _lanes)
lower_builtin(root, _lanes)(_emit_root)
