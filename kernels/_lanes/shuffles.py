"""Operations that move values between lanes."""

from typing import Any

from llvmlite import ir

from .vector import LANES

_HALF = LANES // 2  # The doubles in the widest registers; shuffles within one are the cheap kind.
_HALF_VECTOR = ir.VectorType(ir.DoubleType(), _HALF)


def _shuffle(builder: Any, a: Any, b: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), len(order))(order))


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    for bit in 1, 2, 4:
        upper = [k + (_HALF - bit) * bool(k & bit) for k in range(_HALF)]
        lower = [k + bit for k in upper]
        rows = [
            _shuffle(builder, rows[k & ~bit], rows[k | bit], lower if k & bit else upper)
            for k in range(_HALF)
        ]
    return rows
