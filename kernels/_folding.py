"""Folding x into one period, and sorting the phases."""

import numpy as np

from ._jit import Floats, Ints, kernel, step


@step
def _fold(x: float, start: float, period: float, rounding: float) -> tuple[float, float]:
    cycle = np.floor((x - start + rounding) / period)
    return max(x - cycle * period, start), cycle


@kernel
def _keys(x: Floats, start: float, period: float, rounding: float, bits: int) -> Ints:
    keys, scale = np.empty(x.size, np.int64), 2.0 ** (62 - bits) / period
    for i in range(x.size):
        keys[i] = int((_fold(x[i], start, period, rounding)[0] - start) * scale) << bits | i
    return keys


@kernel
def _unpack(
    keys: Ints, x: Floats, start: float, period: float, rounding: float, bits: int
) -> tuple[Floats, Floats, bool]:
    """Turn the keys into rows. Return their phases and cycles, and whether those are in order."""
    phases, cycles, in_order = np.empty(x.size), np.empty(x.size), True
    for i in range(x.size):
        keys[i] &= (1 << bits) - 1
        phases[i], cycles[i] = _fold(x[np.uint64(keys[i])], start, period, rounding)
    moves = 0
    for i in range(1, x.size):  # Phases that share their leading bits can be out of order.
        j = i
        while j and phases[j] < phases[j - 1] - rounding and moves < x.size:
            phases[j - 1], phases[j] = phases[j], phases[j - 1]
            cycles[j - 1], cycles[j] = cycles[j], cycles[j - 1]
            keys[j - 1], keys[j] = keys[j], keys[j - 1]
            j, moves = j - 1, moves + 1
    for i in range(1, x.size):
        if abs(phases[i] - phases[i - 1]) <= rounding:
            phases[i] = phases[i - 1]
        in_order &= phases[i] >= phases[i - 1]
    return phases, cycles, in_order


def sort_by_phase(
    x: Floats, start: float, period: float, rounding: float
) -> tuple[Ints, Floats, Floats]:
    """The rows in order of phase, their phases from `start` on, and the numbers of their cycles.

    Phases that differ by no more than `rounding` become equal. Each row's number is packed under
    the leading bits of its phase, since NumPy sorts values several times faster than it ranks them.
    """
    bits = x.size.bit_length()
    rows = _keys(x, start, period, rounding, bits)
    rows.sort()
    phases, cycles, in_order = _unpack(rows, x, start, period, rounding, bits)
    if in_order:
        return rows, phases, cycles
    order = phases.argsort(kind="stable")
    return rows[order], phases[order], cycles[order]
