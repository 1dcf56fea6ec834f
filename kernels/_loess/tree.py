"""Blocks of rows, each replaced by a few weighted nodes that give the same polynomial sums.

Over a block, a polynomial f of degree below N equals its interpolant at N Chebyshev nodes. So
sum(v[j] f(x[j])) = sum(V[i] f(node[i])), where V[i] sums v times the i-th Lagrange polynomial.
The caller can then evaluate f in factored form, and rounding errors scale with the largest value
that f takes on that block, however large it is elsewhere.

A leaf has 2 N rows and every other block has two halves, so a block is always made from 2 N points.
Each row of `values` is one such v, a channel. Channel 0 holds the weights.
"""

import math
from typing import NamedTuple

import numpy as np

from .._jit import Floats, kernel, portable, step, summing_kernel
from .._linking import separate
from .._threads import threaded
from .windows import TiedGroups, weight_at

NODES = 16  # Enough for the tricube weight (degree 9) times two quadratics.
NODES_SQUARED = 24  # Likewise with the square of that weight.

_LEAVES_IN_A_SHARE = 128


class Tree(NamedTuple):
    x: Floats  # Distinct, rising, and of positive weight.
    values: Floats  # For each channel, a value for each x and then for each node of each block.
    places: Floats  # Of the nodes, as shares of a block's width. Empty if there are no blocks.
    level: float  # What was taken off y in channel 1.


@step
def first_node(rows: int, nodes: int, leaf: int, leaves: int) -> int:
    """Where in `values` the block of `leaves` leaves from the `leaf`-th has its nodes."""
    return rows + (2 * leaf + leaves - 1) * nodes


@summing_kernel
def _condense(
    values: Floats, source: int, gap: int, at: Floats, places: Floats, to: int, work: Floats
) -> None:
    """Turn the points `at`, in [-1, 1], into nodes. Their halves are `gap` apart in `values`."""
    nodes = places.size
    older, newer, moments = work[0], work[1], work[2]
    for channel in values:
        for half in range(2):
            points = channel[source + half * gap :]
            for j in range(nodes):
                newer[half * nodes + j] = points[j]
        for j in range(at.size):
            older[j] = newer[j] * at[j]
        for k in range(nodes):  # The Chebyshev recurrence, with the values as its factor.
            total = 0.0
            for j in range(at.size):
                total += newer[j]
                older[j], newer[j] = newer[j], 2.0 * at[j] * newer[j] - older[j]
            moments[k] = total
        out = channel[to : to + nodes]
        for i in range(nodes):
            weights, total = work[3 + i], 0.0
            for k in range(nodes):
                total += weights[k] * moments[k]
            out[i] = total


@threaded
@separate
@kernel
def _summarise(first: int, last: int, tree: Tree, smallest: int, share: int) -> None:
    """Make the blocks of `smallest` to `share` leaves, in some shares of that many leaves."""
    x, values, places, _ = tree
    nodes = places.size
    at, work = np.empty(2 * nodes), np.empty((3 + nodes, 2 * nodes))
    for i in range(nodes):
        for k in range(nodes):
            work[3 + i, k] = math.cos(math.pi * k * (i + 0.5) / nodes) * min(k + 1, 2) / nodes
    leaves = smallest
    while leaves <= share:
        size = leaves * at.size
        for leaf in range(first * share, min(last * share, x.size // at.size) - leaves + 1, leaves):
            start = leaf * at.size
            scale = 2.0 / (x[start + size - 1] - x[start])
            if leaves == 1:
                source, gap = start, nodes
                for j in range(at.size):
                    at[j] = (x[start + j] - x[start]) * scale - 1.0
            else:
                source, gap = first_node(x.size, nodes, leaf, leaves // 2), leaves * nodes
                for half in range(2):
                    low = start + half * size // 2
                    offset, width = x[low] - x[start], x[low + size // 2 - 1] - x[low]
                    for j in range(nodes):
                        at[half * nodes + j] = (offset + width * places[j]) * scale - 1.0
            _condense(
                values, source, gap, at, places, first_node(x.size, nodes, leaf, leaves), work
            )
        leaves *= 2


@step
def chebyshev_places(nodes: int) -> Floats:
    places = np.empty(nodes)
    for i in range(nodes):
        places[i] = 0.5 + 0.5 * math.cos(math.pi * (i + 0.5) / nodes)
    return places


@separate
@kernel
def empty_tree(groups: TiedGroups, channels: int, nodes: int) -> Tree:
    """The groups of positive weight, with w and w (y - level) as the first two channels."""
    x = np.empty(groups.x.size)
    values = np.empty((channels, x.size * (2 if nodes >= NODES else 1)))
    low, high = np.inf, -np.inf
    for j in range(x.size):
        if weight_at(groups.w, j) > 0:
            low, high = min(low, groups.y[j]), max(high, groups.y[j])
    level, kept = min(max(0.0, low), high), 0  # It makes no |y| larger, nor larger than the range.
    for j in range(x.size):
        w = weight_at(groups.w, j)
        x[kept], values[0, kept], values[1, kept] = groups.x[j], w, w * (groups.y[j] - level)
        kept += int(w > 0)
    return Tree(x[:kept], values, chebyshev_places(nodes), level)


@portable
def grow(tree: Tree) -> Tree:
    """Make the blocks of a tree whose channels have been filled in."""
    if tree.places.size:
        leaves = tree.x.size // (2 * tree.places.size)
        shares = -(-leaves // _LEAVES_IN_A_SHARE)
        cost_ns = 0.3 * tree.x.size * tree.places.size * len(tree.values)
        for stage in range(2):  # Threads make the small blocks, and then one makes the rest.
            smallest, share = (
                (1, _LEAVES_IN_A_SHARE) if stage == 0 else (2 * _LEAVES_IN_A_SHARE, leaves)
            )
            _summarise(1 if stage else shares, cost_ns, tree, smallest, share)
    return tree
