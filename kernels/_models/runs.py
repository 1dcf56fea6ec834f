"""Sums over the rows of a design in which each row has a few runs of four adjacent entries.

Cubic B-splines have one run, and a product of m such margins has 4^(m - 1). A multiplier is part of
a row's values, and its level of a factor is part of its start.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._jit import Floats, bare_kernel, step

Codes = NDArray[np.uint32]

_BLOCK = 512


class Runs(NamedTuple):
    """Run r of row i begins at `start[i] + offsets[r]`. `values` is by margin, row and entry."""

    start: Codes
    values: Floats
    offsets: Codes


@step
def _run(runs: Runs, i: int, r: int) -> tuple[np.uint64, tuple[float, float, float, float]]:
    values, last, factor = runs.values, len(runs.values) - 1, 1.0
    if last > 0:
        factor = values[last - 1, i, r & 3]
    if last > 1:
        factor *= values[0, i, r >> 2]
    four = values[last, i]
    at = np.uint64(runs.start[i]) + np.uint64(runs.offsets[r])
    return at, (factor * four[0], factor * four[1], factor * four[2], factor * four[3])


@step
def _add(row: Floats, at: np.uint64, factor: float, four: tuple[float, ...]) -> None:
    for k in range(4):
        row[at + np.uint64(k)] += factor * four[k]


@step
def _dot(row: Floats, at: np.uint64, four: tuple[float, ...]) -> float:
    total = 0.0
    for k in range(4):
        total += row[at + np.uint64(k)] * four[k]
    return total


@bare_kernel
def b_splines(x: Floats, knots: Floats, cell: Codes, values: Floats) -> None:
    """The cubic B-splines by de Boor's recursion. They go on straight beyond the ends.

    `knots` has four copies of each end.
    """
    for i in range(x.size):
        cell[i] = 0
    for first in range(0, x.size, _BLOCK):  # Bisecting a block at once leaves no branch to miss.
        block, found, size = x[first : first + _BLOCK], cell[first : first + _BLOCK], knots.size - 7
        while size > 1:
            half, ahead = np.uint32(size // 2), knots[3 + size // 2 :]
            for i in range(block.size):
                found[i] += half * np.uint32(block[i] >= ahead[found[i]])
            size -= size // 2
    for i in range(x.size):
        at, near = min(max(x[i], knots[0]), knots[-1]), knots[cell[i] :]
        l1, l2, l3 = at - near[3], at - near[2], at - near[1]
        r1, r2, r3 = near[4] - at, near[5] - at, near[6] - at
        over = 1 / (near[4] - near[3])
        p, q = r1 * over / (r1 + l2), l1 * over / (r2 + l1)
        a, b, c = r1 * p / (r1 + l3), (l2 * p + r2 * q) / (r2 + l2), l1 * q / (r3 + l1)
        before, beyond = 3 * over * min(x[i] - at, 0.0), 3 * over * max(x[i] - at, 0.0)
        values[i, 0], values[i, 1] = r1 * a - before, l3 * a + r2 * b + before
        values[i, 2], values[i, 3] = l2 * b + r3 * c - beyond, l1 * c + beyond


@bare_kernel
def add_values(runs: Runs, coefficients: Floats, out: Floats) -> None:
    """Add the design times `coefficients`."""
    for i in range(out.size):
        total = 0.0
        for r in range(runs.offsets.size):
            at, four = _run(runs, i, r)
            total += _dot(coefficients, at, four)
        out[i] += total


@bare_kernel
def add_sums(runs: Runs, weights: Floats, level: Codes, sums: Floats) -> None:
    """Add each weighted row to the row of `sums` for its level, or without levels to the first."""
    for i in range(weights.size):
        row = sums[level[i] if level.size else 0]
        for r in range(runs.offsets.size):
            at, four = _run(runs, i, r)
            _add(row, at, weights[i], four)


@bare_kernel
def add_turned(runs: Runs, weights: Floats, level: Codes, turn: Floats, sums: Floats) -> None:
    """`add_sums` for the design times `turn`."""
    for i in range(weights.size):
        row, w = sums[level[i]], weights[i]
        for r in range(runs.offsets.size):
            at, (a, b, c, d) = _run(runs, i, r)
            first = np.int64(at)
            ta, tb, tc, td = turn[first], turn[first + 1], turn[first + 2], turn[first + 3]
            a, b, c, d = w * a, w * b, w * c, w * d
            for k in range(row.size):
                row[k] += (a * ta[k] + b * tb[k]) + (c * tc[k] + d * td[k])


@bare_kernel
def add_products(one: Runs, other: Runs, weights: Floats, is_same: bool, sums: Floats) -> None:
    """Add the weighted cross-products. For a design with itself, add their transpose afterwards."""
    for i in range(weights.size):
        for r in range(one.offsets.size):
            first, left = _run(one, i, r)
            for s in range(r if is_same else 0, other.offsets.size):
                second, right = _run(other, i, s)
                w = weights[i] * (0.5 if is_same and r == s else 1.0)
                for k in range(4):
                    _add(sums[first + np.uint64(k)], second, w * left[k], right)


@bare_kernel
def add_forms(one: Runs, other: Runs, matrix: Floats, out: Floats) -> None:
    """Add each row's bilinear form of the two designs."""
    for i in range(out.size):
        total = 0.0
        for r in range(one.offsets.size):
            first, left = _run(one, i, r)
            for s in range(other.offsets.size):
                second, right = _run(other, i, s)
                for k in range(4):
                    total += left[k] * _dot(matrix[first + np.uint64(k)], second, right)
        out[i] += total
