"""Exact local fits on several predictors, by summing over each target's window.

The basis is the monomials of (x - target) / h, lowest degree first, so the fit is the first
coefficient. G holds the weighted sums of products of the basis and y. If a pivot of G = L D L' is
small, the basis is replaced by inv(L) times itself and the window is summed again, which gives the
accuracy of a QR factorisation. A monomial that the earlier ones span is left out.
"""

import math
from typing import NamedTuple

import numpy as np

from .._jit import Floats, Ints, kernel, step, summing_kernel
from .._threads import threaded
from .cloud import BLOCK, Cloud, runs_within, squared_bandwidth
from .elimination import eliminate

_CHUNK = 256
_LOST_PIVOT = 1e-13  # As a share of its diagonal term.
_EDGE = 1e-10  # Nearer than this to the edge, in bandwidths, only rounding keeps a row inside.


class Job(NamedTuple):
    """What to fit. For a fit `l @ y`, each channel v also gets the sum of v (l / w)^power."""

    w: Floats
    y: Floats
    rows: int  # In a window.
    stretch: float  # Of the squared bandwidth.
    degree: int
    channels: Floats
    power: int


@step
def _tricube(square: float) -> float:
    rest = 1.0 - square * math.sqrt(square)
    return rest * rest * rest if rest > _EDGE else 0.0


@summing_kernel
def _add_plane(
    a: Floats, b: Floats, w: Floats, y: Floats, target: Floats, scale: float, gram: Floats
) -> None:
    """The first G for two predictors, the common case, with all its sums in registers."""
    m = ma = mb = maa = mab = mbb = maaa = maab = mabb = mbbb = 0.0
    maaaa = maaab = maabb = mabbb = mbbbb = t = ta = tb = taa = tab = tbb = 0.0
    a0, b0 = target[0], target[1]
    for j in range(a.size):
        u, v = _scaled_gap(a[j], a0, scale), _scaled_gap(b[j], b0, scale)
        uu, uv, vv = u * u, u * v, v * v
        k = _tricube(uu + vv) * w[j]
        kuu, kvv, ky = k * uu, k * vv, k * y[j]
        m, ma, mb, maa, mab, mbb = m + k, ma + k * u, mb + k * v, maa + kuu, mab + k * uv, mbb + kvv
        maaa, maab, mabb, mbbb = maaa + kuu * u, maab + kuu * v, mabb + kvv * u, mbbb + kvv * v
        maaaa, maaab, maabb = maaaa + kuu * uu, maaab + kuu * uv, maabb + kuu * vv
        mabbb, mbbbb = mabbb + kvv * uv, mbbbb + kvv * vv
        t, ta, tb = t + ky, ta + ky * u, tb + ky * v
        taa, tab, tbb = taa + ky * uu, tab + ky * uv, tbb + ky * vv
    sums = (
        m,
        ma, maa,
        mb, mab, mbb,
        maa, maaa, maab, maaaa,
        mab, maab, mabb, maaab, maabb,
        mbb, mabb, mbbb, maabb, mabbb, mbbbb,
    )  # fmt: skip
    terms = len(gram) - 1
    for i in range(terms):
        gram[terms, i] += (t, ta, tb, taa, tab, tbb)[i]
        for j in range(i + 1):
            gram[i, j] += sums[i * (i + 1) // 2 + j]


@step
def _scaled_gap(x: float, target: float, scale: float) -> float:
    """Clipped outside the window, where its powers might overflow."""
    gap = (x - target) * scale
    gap = gap if gap < 2.0 else 2.0
    return gap if gap > -2.0 else -2.0


@kernel
def _fill_basis(
    points: Floats, first: int, size: int, target: Floats, scale: float, change: Floats, out: Floats
) -> None:
    """For a chunk of points: a row for each term of `change @ monomials`, then tricube weights."""
    terms, weights = len(change), out[len(change)]
    for j in range(size):
        out[0, j], weights[j] = 1.0, 0.0
    for axis in range(target.size):
        x, row = points[axis, first:], out[1 + axis if terms > 1 else -1]
        for j in range(size):
            row[j] = _scaled_gap(x[j], target[axis], scale)
            weights[j] += row[j] * row[j]
    for j in range(size):
        weights[j] = _tricube(weights[j])
    term = 1 + target.size
    for a in range(1, term if terms > term else 0):
        for b in range(a, 1 + target.size):
            for j in range(size):
                out[term, j] = out[a, j] * out[b, j]
            term += 1
    for i in range(terms - 1, 0, -1):
        for k in range(i):
            share = change[i, k]
            for j in range(size if share else 0):
                out[i, j] += share * out[k, j]


@summing_kernel
def _add_products(basis: Floats, w: Floats, y: Floats, gram: Floats) -> None:
    terms = len(gram) - 1
    weights, weighted = basis[terms], basis[-1]
    for i in range(terms + 1):
        row = y if i == terms else basis[i]
        for j in range(w.size):
            weighted[j] = weights[j] * w[j] * row[j]
        for k in range(min(i + 1, terms)):
            total, other = 0.0, basis[k]
            for j in range(w.size):
                total += weighted[j] * other[j]
            gram[i, k] += total


@summing_kernel
def _add_channels(basis: Floats, first: int, size: int, g: Floats, job: Job, out: Floats) -> None:
    shares, weights = basis[-1], basis[g.size]
    for j in range(size):
        shares[j] = 0.0
    for i in range(g.size):
        for j in range(size):
            shares[j] += g[i] * basis[i, j]
    for j in range(size):
        share = shares[j] * weights[j]
        shares[j] = share * share if job.power == 2 else share
    for c in range(out.size):
        total, channel = 0.0, job.channels[c, first:]
        for j in range(size):
            total += shares[j] * channel[j]
        out[c] += total


@kernel
def _fit_window(
    points: Floats, job: Job, runs: Ints, target: Floats, scale: float, terms: int, out: Floats
) -> bool:
    """Write one target's row of results, unless its window has no weight."""
    change, norms, inverses = np.zeros((terms, terms)), np.zeros(terms), np.empty(terms)
    basis = np.empty((terms + 2, _CHUNK))
    for i in range(terms):
        change[i, i] = 1.0
    for attempt in range(5):
        gram = np.zeros((terms + 1, terms + 1))
        for run in range(0, runs.size, 2):
            a, b = runs[run], runs[run + 1]
            if attempt == 0 and target.size == 2:
                _add_plane(
                    points[0, a:b], points[1, a:b], job.w[a:b], job.y[a:b], target, scale, gram
                )
                continue
            for first in range(a, b, _CHUNK):
                last = min(first + _CHUNK, b)
                _fill_basis(points, first, last - first, target, scale, change, basis)
                _add_products(basis, job.w[first:last], job.y[first:last], gram)
        if eliminate(gram, norms, change, inverses, _LOST_PIVOT):
            break
    if not inverses[0]:
        return False
    g = np.zeros(terms)  # The fit's weight on each monomial.
    for i in range(terms):
        coefficient = gram[terms, i] * inverses[i]
        out[0] += coefficient * change[i, 0]
        for k in range(i + 1):
            g[k] += change[i, k] * inverses[i] * change[i, 0]
            if 0 < k <= target.size:
                out[1 + k] += coefficient * change[i, k] * scale
    out[1] = g[0]
    if len(job.channels):
        monomials = np.zeros((terms, terms))
        for run in range(0, runs.size, 2):
            for first in range(runs[run], runs[run + 1], _CHUNK):
                size = min(_CHUNK, runs[run + 1] - first)
                _fill_basis(points, first, size, target, scale, monomials, basis)
                _add_channels(basis, first, size, g, job, out[2 + target.size :])
    return True


@step
def _nearest_weight(points: Floats, w: Floats, to_boxes: Floats, target: Floats) -> float:
    least = np.inf
    for block in range(to_boxes.size):
        for j in range(block * BLOCK, (block + 1) * BLOCK if to_boxes[block] < least else 0):
            square = 0.0
            for axis in range(target.size):
                square += (points[axis, j] - target[axis]) ** 2
            least = min(least, square) if w[j] > 0 else least
    return least


@kernel
def _fit_directly(
    first: int, last: int, cloud: Cloud, job: Job, targets: Floats, out: Floats
) -> None:
    """Add each target's fit, reach, slopes and channel sums to its row of `out`."""
    dimensions, blocks = cloud.low.shape
    boxes, band = np.empty((2, blocks)), np.empty((2, cloud.counts.size))
    runs, square = np.empty(blocks + 2, np.int64), 1.0
    most = (1, 1 + dimensions, (dimensions + 1) * (dimensions + 2) // 2)[job.degree]
    for i in range(first, last):
        target = targets[i]
        square = squared_bandwidth(cloud, target, job.rows, boxes, band, square)
        limit, terms = square * job.stretch, most
        for _ in range(2):
            count = runs_within(boxes[0], limit, runs)
            scale = 1.0 / math.sqrt(limit)
            if _fit_window(cloud.points, job, runs[: 2 * count], target, scale, terms, out[i]):
                break
            # Nothing inside has any weight, so widen the window to what is nearest.
            nearest = _nearest_weight(cloud.points, job.w, boxes[0], target)
            limit, terms = max(nearest * (1 + 1e-6), 1e-300), 1


fit_directly = threaded(_fit_directly)
