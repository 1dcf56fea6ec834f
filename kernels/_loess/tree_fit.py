"""The tree path: local fits that stay accurate on any layout, at O(log n) for each target.

Three things cancel in power sums, and each has its remedy here.

- The weight near a window's edge. It is (g (3 - 3 g + g^2))^3, with g the distance to the edge in
  bandwidths, and the edges are held as sums of two floats.
- The normal equations, when the weight sits in one or two clusters. The basis is 1, x - a and
  (x - a)(x - b), and a and b move to the roots of the window's orthogonal quadratic.
- The sum over a block of the `tree`. Its error scales with its weight times the largest value of
  the summand on it, which is its part of B in `gram`. A block whose part is too large is opened.

A batch of neighbouring targets, one in each lane, shares its blocks and is summed again until
every lane's bound holds. If that took several attempts, the next batch starts from their outcome,
and from the blocks of `tree_merging`.
"""

from typing import Any, NamedTuple

import numpy as np

from .._jit import Floats, Ints, bare_kernel, step
from .._lanes import (
    LANES,
    Real,
    any_above,
    if_positive,
    larger,
    load,
    magnitude,
    root,
    scratch,
    smaller,
    splat,
    store,
)
from .._linking import separate
from .._threads import threaded
from .gram import (
    NOISE,
    TINY,
    Factors,
    Three,
    amplification,
    backward,
    derivative,
    factor,
    forward,
    inner,
)
from .tree import NODES, Tree
from .tree_batch import (
    BOUNDS,
    DEGREE,
    LOWER,
    PER_H,
    PER_UNIT,
    ROOT_A,
    ROOT_B,
    STRICTNESS,
    TARGET,
    TOTALS,
    UPPER,
    factors_at,
    largest_block,
    mass_of,
    set_lane,
    take_block,
    tricube_at,
    tricube_from_edge,
)
from .tree_merging import LIFETIME, ROOM_FOR_ROWS, ROOM_FOR_VALUES, Merged, merge_blocks
from .windows import Edges, Window, farthest, search

SUMS = 9  # For two channels: the six products of the basis for one, and the basis for the other.
BASIS = 7  # The columns of `Results.basis`.

_LIMIT = 3e4  # On the amplification, as in `sliding`.
_ATTEMPTS = 24  # Each resolves about 15 more orders of magnitude.
_LOOSE_ROWS = 256  # Rows that are not in the same half-window for a whole batch are summed singly.

_LEARNT = TOTALS + SUMS * LANES  # a, b and the strictness, from the batch before.
_RESULTS = _LEARNT + LANES
_WORK = _RESULTS + (2 + BASIS) * LANES


Sums = tuple[Real, Real, Real, Real, Real, Real, Real, Real, Real]


class Band(NamedTuple):
    """The weights on y in the fits, for each batch of `LANES` targets. See `band`."""

    weights: Floats  # Lanes for each of its rows.
    rows: Ints  # Its first row, and the one after its last.


class Results(NamedTuple):
    """Where the fits go, and further sums for those who ask for them."""

    fit: Floats
    unit_leverage: Floats
    requests: Ints  # Rows of two channels and the power of the tricube weight.
    sums: Floats  # For each target and request, `SUMS` sums.
    basis: Floats  # For each target: its degree, p1 and p2 there, inv(G) e, and e's factor.
    band: Band  # Empty unless it is wanted, and then for one piece.


@step
def _added(
    sums: Sums, values: Floats, slot: int, request: Edges, weight: Real, p1: Real, other: Real
) -> Sums:
    s00, s01, s02, s11, s12, s22, t0, t1, t2 = sums
    weight, p2, at = weight * weight if request[2] == 2 else weight, p1 * other, np.uint64(slot)
    v, u = (
        weight * values[np.uint64(request[0]), at],
        weight * values[np.uint64(request[1]), at],
    )
    v1, v2 = v * p1, v * p2
    return (
        s00 + v, s01 + v1, s02 + v2, s11 + v1 * p1, s12 + v1 * p2, s22 + v2 * p2,
        t0 + u, t1 + u * p1, t2 + u * p2,
    )  # fmt: skip


@step
def _with_block(
    sums: Sums, work: Floats, places: Floats, values: Floats, request: Edges, slot: int,
    anchor: float, width: float, above: bool,
) -> Sums:  # fmt: skip
    """A block lies on one side of every target, so g and the factors are lines across it."""
    edge, scale = UPPER if above else LOWER, load(work, PER_UNIT)
    per_h = load(work, PER_H) * (-1.0 if above else 1.0)
    g = ((anchor - load(work, edge)) - load(work, edge + LANES)) * per_h
    p1, other = (anchor - load(work, ROOT_A)) * scale, (anchor - load(work, ROOT_B)) * scale
    for i in range(places.size):
        offset = width * places[i]
        weight = tricube_from_edge(g + offset * per_h)
        sums = _added(
            sums, values, slot + i, request, weight, p1 + offset * scale, other + offset * scale
        )
    return sums


@separate
@bare_kernel
def _sum_window(
    work: Floats, tree: Tree, merged: Merged, first: Edges, last: Edges, request: Edges
) -> None:
    """Fill in the sums and bounds of a batch, whose rows are `first` to `last` at each edge."""
    x, zero = tree.x, splat(0.0)
    sums = (zero, zero, zero, zero, zero, zero, zero, zero, zero)
    for k in range(3):
        store(work, BOUNDS + k * LANES, zero)
    row, block = first[0], 0
    while row < last[2]:
        above = row >= last[1]
        end = first[2] if above else first[1] if row >= last[0] else 0
        while 2 * block < merged.rows.size and merged.rows[2 * block] < row:
            block += 1
        ahead = int(merged.rows[2 * block]) if 2 * block < merged.rows.size else last[2]
        values, slot, stop = merged.values, block * NODES, row
        if row == ahead:
            stop, block = int(merged.rows[2 * block + 1]), block + 1
            if stop > end or not take_block(
                work, x[row], x[stop - 1] - x[row], mass_of(values, slot, NODES)
            ):
                continue
        else:
            values, (slot, stop) = tree.values, largest_block(work, tree, row, min(end, ahead))
            stop = min(stop, ahead, last[2])
        if slot >= 0:
            width = x[stop - 1] - x[row]
            sums = _with_block(sums, work, tree.places, values, request, slot, x[row], width, above)
        for single in range(row, stop if slot < 0 else 0):
            anchor = x[np.uint64(single)]
            weight = tricube_at(work, anchor, 0.0, 0.0)
            p1, other = factors_at(work, anchor, 0.0, weight)
            sums = _added(sums, values, single, request, weight, p1, other)
        row = stop
    for k, total in enumerate(sums):
        store(work, TOTALS + k * LANES, total)


@step
def _sum(work: Floats, k: int) -> Real:
    return load(work, TOTALS + k * LANES)


@step
def _move_basis(work: Floats, f: Factors) -> None:
    """Put a and b at the roots of the orthogonal quadratic, with a at the heavier of the two."""
    a, b, scale = load(work, ROOT_A), load(work, ROOT_B), load(work, PER_UNIT)
    mean, tilt = f[3], f[5]
    # With z = (x - a) * scale, that quadratic is z^2 - total * z - constant.
    total, constant = (b - a) * scale + tilt, f[4] - tilt * mean
    gap = root(larger(total * total + 4.0 * constant, 0.0)) + TINY
    small = -2.0 * constant / if_positive(total, total + gap, total - gap)
    near_a, near_b = a + small / scale, b + (tilt - small) / scale
    swap = magnitude(small - mean) - magnitude(total - small - mean)
    # Until the line is well determined, the quadratic's roots mean nothing.
    ready = if_positive(load(work, DEGREE) - 1.0, 1e6 - magnitude(_sum(work, 3)) * f[1], 0.0)
    store(work, ROOT_A, if_positive(ready, if_positive(swap, near_b, near_a), a + mean / scale))
    store(work, ROOT_B, if_positive(ready, if_positive(swap, near_a, near_b), a + mean / scale))


@step
def _begin(work: Floats, warm: bool) -> None:
    """Take over what the batch before learnt, if it is `warm` and the windows hold its a and b."""
    scale = larger(load(work, PER_H), 1e-15 * load(work, PER_UNIT))
    for k in range(2):
        warm = warm and not any_above(
            magnitude(work[_LEARNT + k] - load(work, TARGET)) * scale, 1.0
        )
    for k in range(0 if warm else 2, 5):
        store(work, ROOT_A + k * LANES, splat(work[_LEARNT + k] if warm else 0.0))


@step
def _learn(work: Floats, f: Factors, bounds: Three) -> None:
    for k, bound in enumerate(bounds):
        store(
            work,
            STRICTNESS + k * LANES,
            smaller((f[0], f[1], f[2])[k], 1.0 / (NOISE * bound + TINY)),
        )
    _move_basis(work, f)


@step
def _settle(
    work: Floats,
    tree: Tree,
    merged: Merged,
    first: Edges,
    last: Edges,
    deriv: int,
    warm: bool,
    learn: bool,
) -> bool:
    """Sum a batch until its bounds hold, and leave its results in the order of `Results`.

    Returns whether the next batch should start `warm`. To `learn` for it moves the basis on.
    """
    _begin(work, warm)
    was_stable = done = False
    request: Any = np.int64(0), np.int64(1), np.int64(1)  # Literals would be compiled apart.
    for attempt in range(_ATTEMPTS):
        _sum_window(work, tree, merged, first, last, request)
        gram = (
            _sum(work, 0),
            _sum(work, 1),
            _sum(work, 2),
            _sum(work, 3),
            _sum(work, 4),
            _sum(work, 5),
        )
        f = factor(gram, load(work, DEGREE))
        b0 = load(work, BOUNDS) + magnitude(gram[0])
        b1 = load(work, BOUNDS + LANES) + magnitude(gram[3])
        b2 = load(work, BOUNDS + 2 * LANES) + magnitude(gram[5])
        target, scale = load(work, TARGET), load(work, PER_UNIT)
        p1, other = (target - load(work, ROOT_A)) * scale, (target - load(work, ROOT_B)) * scale
        e = forward(f, splat(1.0), p1, p1 * other)
        unit_leverage, growth = inner(f, e, e), amplification(f, b0, b1, b2)
        # Far from all weight, the second test fails however good the basis is.
        stable = not any_above(growth, _LIMIT)
        accurate = was_stable or not any_above(
            growth * growth * gram[0] * unit_leverage, _LIMIT * _LIMIT
        )
        if (stable and accurate) or attempt == _ATTEMPTS - 1:
            data = forward(f, _sum(work, 6), _sum(work, 7), _sum(work, 8))
            e, units = derivative(f, p1, other, scale, deriv)
            fit = inner(f, e, data)  # In a window of one x it is 0, and the units overflow.
            fit = fit * if_positive(magnitude(fit), units, 1.0) + (0.0 if deriv else tree.level)
            g0, g1, g2 = backward(f, e)
            for k, value in enumerate(
                (fit, unit_leverage, load(work, DEGREE), p1, p1 * other, g0, g1, g2, units)
            ):
                store(work, _RESULTS + k * LANES, value)
            warm = learn and stable and (warm or attempt > 0)
            if not warm:
                return False
            done = True
        was_stable = stable
        _learn(work, f, (b0, b1, b2))
        if done:
            break
    for k in range(5):
        work[_LEARNT + k] = work[ROOT_A + (k + 1) * LANES - 1]
    return bool(abs(work[_LEARNT] + work[_LEARNT + 1]) < np.inf)


@step
def _give_band(work: Floats, tree: Tree, band: Band, batch: int, first: int, last: int) -> None:
    weights, at = band.weights[batch], _RESULTS + 5 * LANES
    g0, g1, g2 = load(work, at), load(work, at + LANES), load(work, at + 2 * LANES)
    band.rows[batch, 0], band.rows[batch, 1] = first, last
    for row in range(first, min(last, first + weights.size // LANES)):
        weight = tricube_at(work, tree.x[row], 0.0, 0.0)
        p1, other = factors_at(work, tree.x[row], 0.0, weight)
        weight *= tree.values[0, row]
        store(weights, (row - first) * LANES, weight * (g0 + p1 * (g1 + g2 * other)))


@threaded
@separate
@bare_kernel
def fit_by_tree(
    first: int,
    last: int,
    pieces: int,
    tree: Tree,
    window: Window,
    targets: Floats,
    which: Ints,
    degree: int,
    deriv: int,
    out: Results,
) -> None:
    """Fit at `targets[which]`, which must be sorted, and write to the same places in `out`."""
    work, banded = scratch(_WORK), len(out.band.rows) > 0
    # A band and further sums need the basis that `_settle` had, so it must not move on.
    learn = tree.places.size == NODES and not banded and not len(out.requests)
    room = Merged(scratch(ROOM_FOR_ROWS), scratch(ROOM_FOR_VALUES).reshape(2, -1))
    for piece in range(first, last):
        i, end = which.size * piece // pieces, which.size * (piece + 1) // pieces
        start, count, edges, warm = 0, 0, (0, 0, 0), False
        low = high = clear = edges
        merged, age = Merged(room.rows[:0], room.values), LIFETIME
        while i < end:
            for lane in range(min(LANES, end - i)):
                target = targets[which[i + lane]]
                start = search(window.x, window.far, target, 0.0, start)
                edge_x = farthest(window.x, window.far, target, start)
                hints = edges, clear
                edges, clear = set_lane(work, lane, tree.x, target, edge_x, window, degree, hints)
                if lane == 0:
                    low = high = edges
                elif sum(edges) - sum(low) > _LOOSE_ROWS and not banded:
                    break
                low = min(low[0], edges[0]), min(low[1], edges[1]), min(low[2], edges[2])
                high = max(high[0], edges[0]), max(high[1], edges[1]), max(high[2], edges[2])
                count = lane + 1
            for lane in range(count, LANES):
                for at in range(0, STRICTNESS, LANES):
                    work[at + lane] = work[at]
            warm, age = _settle(work, tree, merged, low, high, deriv, warm, learn), age + 1
            for lane in range(count):
                out.fit[which[i + lane]] = work[_RESULTS + lane]
                out.unit_leverage[which[i + lane]] = work[_RESULTS + LANES + lane]
                for k in range(out.basis.shape[1]):
                    out.basis[which[i + lane], k] = work[_RESULTS + (2 + k) * LANES + lane]
            if banded:
                _give_band(work, tree, out.band, i // LANES, low[0], high[2])
            for r in range(len(out.requests)):
                request = out.requests[r, 0], out.requests[r, 1], out.requests[r, 2]
                _sum_window(work, tree, merged, low, high, request)
                for lane in range(count):
                    for k in range(SUMS):
                        out.sums[which[i + lane], r, k] = work[TOTALS + k * LANES + lane]
            i += count
            if age >= LIFETIME and warm and end - i > 2 * LANES:
                blocks = merge_blocks(work, tree, low, high, room)
                merged, age = Merged(room.rows[: 2 * blocks], room.values), 0
