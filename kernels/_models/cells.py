"""Sums over rows for piecewise polynomials on a grid of cells.

Each row lies in one cell, where it has local coordinates a and b. Within a cell every function is
`c0 + c1 a + c2 b + c3 a b`. On a line b is a^2, which makes that a cubic, and 0 left of the first
cell, where it goes on straight. On a plane a and b run along the two axes, which makes it bilinear.
`pieces` lists the four coefficients of each cell.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._jit import Floats, kernel, step
from .._lanes import LANES, Real, load, store

_BLOCK = 512
_FAR = 1e37  # Single precision holds little more.

# The 16 products of two cells' monomials fill the lanes. These mark the lanes of each monomial.
_SELECTORS = np.r_[np.kron(np.eye(4), np.ones(4)), np.kron(np.ones(4), np.eye(4))].ravel()


class Places(NamedTuple):
    """Where each row lies. Single precision suffices: it only bends the functions slightly."""

    cell: NDArray[np.uint16]
    a: NDArray[np.float32]
    b: NDArray[np.float32]  # Empty on a line.


@step
def _coordinates(places: Places, i: int) -> tuple[float, float]:
    a = np.float64(places.a[i])
    return a, np.float64(places.b[i]) if places.b.size else (a * a if a > 0 else 0.0)


@kernel
def locate(x: Floats, edges: Floats, cell: NDArray[np.uint16], t: NDArray[np.float32]) -> None:
    """Find the interval of `edges` that holds each x, and how far across it x is."""
    low = np.empty(_BLOCK, np.uint64)
    for first in range(0, x.size, _BLOCK):
        block, size = x[first : first + _BLOCK], edges.size - 1
        for i in range(block.size):
            low[i] = 0
        while size > 1:  # One step of bisection for a whole block leaves no branch to mispredict.
            half = np.uint64(size // 2)
            for i in range(block.size):
                low[i] += half * np.uint64(block[i] >= edges[low[i] + half])
            size -= size // 2
        for i in range(block.size):
            left, right = edges[low[i]], edges[low[i] + np.uint64(1)]
            cell[first + i] = low[i]
            t[first + i] = min(max((block[i] - left) / (right - left), -_FAR), _FAR)


@kernel
def add_moments(places: Places, values: Floats, sums: Floats) -> None:
    """Add `values` times each monomial to the row of `sums` for its cell."""
    for i in range(values.size):
        cell, (a, b), value = places.cell[i], _coordinates(places, i), values[i]
        sums[cell, 0] += value
        sums[cell, 1] += value * a
        sums[cell, 2] += value * b
        sums[cell, 3] += value * a * b


@kernel
def add_function(places: Places, pieces: Floats, values: Floats) -> None:
    """Add the function with these `pieces` to `values`."""
    for i in range(values.size):
        cell, (a, b) = places.cell[i], _coordinates(places, i)
        low = pieces[cell, 0] + pieces[cell, 1] * a
        values[i] += low + (pieces[cell, 2] + pieces[cell, 3] * a) * b


@step
def _monomials(a: float, b: float, selectors: tuple[Real, ...]) -> Real:
    return selectors[0] + selectors[1] * a + selectors[2] * b + selectors[3] * (a * b)


@step
def _four(array: Floats, at: int) -> tuple[Real, ...]:
    return (
        load(array, at),
        load(array, at + LANES),
        load(array, at + 2 * LANES),
        load(array, at + 3 * LANES),
    )


@kernel
def _add_products(
    one: Places, other: Places, stride: int, weights: Floats, selectors: Floats, sums: Floats
) -> None:
    left, right = _four(selectors, 0), _four(selectors, 4 * LANES)
    for i in range(weights.size):
        at = (int(one.cell[i]) * stride + int(other.cell[i])) * LANES
        (a, b), (c, d) = _coordinates(one, i), _coordinates(other, i)
        product = _monomials(a, b, left) * weights[i] * _monomials(c, d, right)
        store(sums, at, load(sums, at) + product)


def _aligned_zeros(size: int) -> Floats:
    space = np.zeros(size + 8)
    start = -space.ctypes.data % 64 // 8
    return space[start : start + size]


def own_products(places: Places, cells: int, weights: Floats) -> Floats:
    """For each cell, the 4 by 4 weighted sums of products of its monomials."""
    sums = _aligned_zeros(cells * LANES)
    _add_products(places, places, 0, weights, _SELECTORS, sums)
    return sums.reshape(cells, 4, 4)


def cross_products(one: Places, other: Places, cells: tuple[int, int], weights: Floats) -> Floats:
    """The weighted sums of products of every monomial of one grid with every one of another."""
    sums = _aligned_zeros(cells[0] * cells[1] * LANES)
    _add_products(one, other, cells[1], weights, _SELECTORS, sums)
    return sums.reshape(*cells, 4, 4).swapaxes(1, 2).reshape(4 * cells[0], 4 * cells[1])


@kernel
def fill_monomials(places: Places, values: Floats) -> None:
    for i in range(len(values)):
        a, b = _coordinates(places, i)
        values[i, 0], values[i, 1], values[i, 2], values[i, 3] = 1.0, a, b, a * b
