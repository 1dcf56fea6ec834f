"""Exact local fits on several predictors, by summing over each target's window.

The basis is the monomials of (x - target) / h, lowest degree first, so the fit is the first
coefficient. G holds the weighted sums of products of the basis and y. If a pivot of G = L D L' is
small, the basis is replaced by inv(L) times itself and the window is summed again, which gives the
accuracy of a QR factorisation. A monomial that the earlier ones span is left out.
"""

import math
from typing import NamedTuple

import numpy as np

from .._jit import Floats, Ints, bare_kernel, kernel, step, summing_kernel
from .._lanes import LANES, Real, if_positive, load, root, scratch, splat, store
from .._threads import threaded
from .cloud import BLOCK, Cloud, Nearby, find_nearby, first_point, runs_within, squared_bandwidth
from .elimination import eliminate

_CHUNK = 256
_BASIS_SIZE = 16 * _CHUNK  # Four predictors have 15 terms.
_SPANNED = 1e-24  # What rounding may leave of the square of a monomial that others span.
_ANYWHERE = 1e300  # A squared distance.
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


class _Place(NamedTuple):
    points: Floats
    runs: Ints  # Pairs of ends of the ranges of points that may lie in the window.
    target: Floats
    scale: float  # 1 / h.


@step
def _tricube(square: Real, distance: Real) -> Real:
    rest = 1.0 - square * distance
    return if_positive(rest - _EDGE, rest * rest * rest, 0.0)


@step
def _scaled_gap(x: Real, target: float, scale: float) -> Real:
    """Clipped outside the window, where its powers might overflow."""
    gap = (x - target) * scale
    return if_positive(4.0 - gap * gap, gap, 2.0)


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
        k = _tricube(uu + vv, math.sqrt(uu + vv)) * w[j]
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


@bare_kernel
def _fill_basis(
    points: Floats, first: int, size: int, target: Floats, scale: float, change: Floats, out: Floats
) -> None:
    """For a chunk of points: a row for each term of `change @ monomials`, then tricube weights."""
    terms = len(change)
    for j in range(0, size, LANES):
        square = splat(0.0)
        store(out[0], j, splat(1.0))
        for axis in range(target.size):
            gap = _scaled_gap(load(points[axis], first + j), target[axis], scale)
            store(out[1 + axis], j, gap)
            square += gap * gap
        term = 1 + target.size
        for a in range(1, term if terms > term else 0):
            for b in range(a, 1 + target.size):
                store(out[term], j, load(out[a], j) * load(out[b], j))
                term += 1
        store(out[terms], j, _tricube(square, root(square)))
    for i in range(terms - 1, 0, -1):
        for k in range(i):
            for j in range(0, size if change[i, k] else 0, LANES):
                store(out[i], j, load(out[i], j) + change[i, k] * load(out[k], j))


@bare_kernel
def _add_products(basis: Floats, w: Floats, y: Floats, sums: Floats) -> None:
    """Add to `sums[i]`, lanes for each k, the weighted products of terms i and k; y comes last."""
    terms = len(sums) - 1
    weights = basis[terms]
    for j in range(0, w.size, LANES):
        store(weights, j, load(weights, j) * load(w, j))
    for i in range(terms + 1):
        row = y if i == terms else basis[i]
        for k in range(
            0, min(i + 1, terms), 4
        ):  # Four at once, to load less; the excess is unused.
            a = b = c = d = splat(0.0)
            for j in range(0, w.size, LANES):
                weighted = load(weights, j) * load(row, j)
                a, b = a + weighted * load(basis[k], j), b + weighted * load(basis[k + 1], j)
                c, d = c + weighted * load(basis[k + 2], j), d + weighted * load(basis[k + 3], j)
            for place, total in enumerate((a, b, c, d)):
                store(sums[i], (k + place) * LANES, load(sums[i], (k + place) * LANES) + total)


@bare_kernel
def _add_channels(basis: Floats, first: int, size: int, g: Floats, job: Job, sums: Floats) -> None:
    shares = basis[g.size]
    for j in range(0, size, LANES):
        share = splat(0.0)
        for i in range(g.size):
            share += g[i] * load(basis[i], j)
        share *= load(shares, j)
        store(shares, j, share * share if job.power == 2 else share)
    for c in range(len(job.channels)):
        total = load(sums, c * LANES)
        for j in range(0, size, LANES):
            total += load(shares, j) * load(job.channels[c], first + j)
        store(sums, c * LANES, total)


@bare_kernel
def _add_lanes(sums: Floats, out: Floats) -> None:
    for k in range(out.size):
        total = 0.0
        for lane in range(LANES):
            total += sums[k * LANES + lane]
        out[k] += total


@kernel
def _sum_window(place: _Place, job: Job, change: Floats, plane: bool, basis: Floats) -> Floats:
    """The lower half of G."""
    points, runs, target, scale = place
    terms = len(change)
    gram = np.zeros((terms + 1, terms + 1))
    if plane:
        for run in range(0, runs.size, 2):
            part = slice(runs[run], runs[run + 1])
            a, b = points[0][part], points[1][part]
            _add_plane(a, b, job.w[part], job.y[part], target, scale, gram)
        return gram
    sums = np.zeros((terms + 1, (terms + 3) * LANES))
    for run in range(0, runs.size, 2):
        for first in range(runs[run], runs[run + 1], _CHUNK):
            last = min(first + _CHUNK, runs[run + 1])
            _fill_basis(points, first, last - first, target, scale, change, basis)
            _add_products(basis, job.w[first:last], job.y[first:last], sums)
    for i in range(terms + 1):
        _add_lanes(sums[i], gram[i][: min(i + 1, terms)])
    return gram


@kernel
def _sum_channels(place: _Place, job: Job, g: Floats, basis: Floats, out: Floats) -> None:
    points, runs, target, scale = place
    monomials, sums = np.zeros((g.size, g.size)), np.zeros(out.size * LANES)
    for run in range(0, runs.size, 2):
        for first in range(runs[run], runs[run + 1], _CHUNK):
            size = min(_CHUNK, runs[run + 1] - first)
            _fill_basis(points, first, size, target, scale, monomials, basis)
            _add_channels(basis, first, size, g, job, sums)
    _add_lanes(sums, out)


@kernel
def _fit_window(place: _Place, job: Job, terms: int, basis: Floats, out: Floats) -> bool:
    """Write one target's row of results, unless its window has no weight."""
    dimensions = place.target.size
    change, norms, inverses = np.zeros((terms, terms)), np.zeros(terms), np.empty(terms)
    for i in range(terms):
        change[i, i] = 1.0
    for attempt in range(5):
        gram = _sum_window(place, job, change, attempt == 0 and dimensions == 2, basis)
        if eliminate(gram, norms, change, inverses, _SPANNED):
            break
    if not inverses[0]:
        return False
    g = np.zeros(terms)  # The fit's weight on each monomial.
    for i in range(terms):
        coefficient = gram[terms, i] * inverses[i]
        out[0] += coefficient * change[i, 0]
        for k in range(i + 1):
            g[k] += change[i, k] * inverses[i] * change[i, 0]
            if 0 < k <= dimensions:
                out[1 + k] += coefficient * change[i, k] * place.scale
    out[1] = g[0]
    if len(job.channels):
        _sum_channels(place, job, g, basis, out[2 + dimensions :])
    return True


@step
def _nearest_weight(points: Floats, w: Floats, nearby: Nearby, target: Floats) -> float:
    least = np.inf
    for block in range(nearby.nearest.size):
        first = first_point(nearby, block)
        for j in range(first, first + BLOCK if nearby.nearest[block] < least else 0):
            square = 0.0
            for axis in range(target.size):
                square += (points[axis, j] - target[axis]) ** 2
            least = min(least, square) if w[j] > 0 else least
    return least


@threaded
@kernel
def fit_directly(
    first: int, last: int, cloud: Cloud, job: Job, targets: Floats, out: Floats
) -> None:
    """Add each target's fit, reach, slopes and channel sums to its row of `out`."""
    dimensions, blocks = cloud.low.shape
    room = Nearby(np.empty(blocks, np.int64), np.empty(blocks), np.empty(blocks), np.empty(blocks))
    band = np.empty((2, cloud.counts.size))
    runs, square = np.empty(blocks + 2, np.int64), 1.0
    most = (1, 1 + dimensions, (dimensions + 1) * (dimensions + 2) // 2)[job.degree]
    memory = scratch(_BASIS_SIZE)
    memory.fill(0.0)
    basis = memory.reshape(-1, _CHUNK)
    for i in range(first, last):
        target, moved = targets[i], 0.0
        for axis in range(dimensions):
            moved += (target[axis] - targets[max(i - 1, 0), axis]) ** 2
        # The bandwidth grows by no more than the target has moved.
        bound = (math.sqrt(square) + math.sqrt(moved)) ** 2 * (1 + 1e-9) + 1e-300
        nearby = find_nearby(cloud, target, bound if i > first else _ANYWHERE, room)
        square = squared_bandwidth(cloud, target, job.rows, nearby, band, square)
        limit, terms = square * job.stretch, most
        for _ in range(2):
            count = runs_within(nearby, limit, runs)
            place = _Place(cloud.points, runs[: 2 * count], target, float(1.0 / np.sqrt(limit)))
            if _fit_window(place, job, terms, basis, out[i]):
                break
            # Nothing inside has any weight, so widen the window to what is nearest.
            nearby = find_nearby(cloud, target, _ANYWHERE, room)
            nearest = _nearest_weight(cloud.points, job.w, nearby, target)
            limit, terms = max(nearest * (1 + 1e-6), 1e-300), 1
