"""Piecewise polynomials between a few dozen knots, and their modes from smooth to rough."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from ...kernels._jit import Floats
from ...kernels._models.cells import Places, fill_monomials, locate, own_products
from ...kernels._models.runs import Runs
from .term_basis import ONE_RUN, Inputs, TermBasis

_POINTS_FOR_KNOTS = 50_000
_LEAST_SQUARE = 1e-9  # Of the largest singular value's. The cross-products then leave 7 digits.
_LEAST_SIZE = 1e-6  # Of a mode over the rows, relative to the numbers that it is summed from.


@dataclass(frozen=True)
class Modes:
    """Functions orthonormal over the weighted rows, as columns of pieces (see the kernels).

    `lines` span the constant and linear functions. `curves` are orthogonal in roughness too, and
    the roughness of each is 1 / `smoothness`.
    """

    lines: Floats
    curves: Floats
    smoothness: Floats

    @property
    def both(self) -> Floats:
        return np.hstack([self.lines, self.curves])


@dataclass(frozen=True)
class Mesh:
    """Cells between `edges`, with `lines` and with `shapes` that each have roughness 1."""

    edges: tuple[Floats, ...]
    lines: Floats
    shapes: Floats

    @property
    def cells(self) -> int:
        return len(self.lines) // 4

    def modes(self, places: Places, weights: Floats) -> Modes:
        products = own_products(places, self.cells, weights)
        lengths = np.sqrt(np.diagonal(products, axis1=1, axis2=2))
        divisors = np.where(lengths > 0, lengths, 1.0)
        values, vectors = np.linalg.eigh(products / divisors[:, None] / divisors[:, :, None])
        roots = (
            vectors.swapaxes(1, 2) * np.sqrt(np.maximum(values, 0))[:, :, None] * lengths[:, None]
        )

        def weighted(pieces: Floats) -> Floats:
            """A small matrix with the same inner products as the functions have over the rows."""
            return np.reshape(roots @ pieces.reshape(self.cells, 4, -1), pieces.shape)

        def orthonormal(pieces: Floats) -> tuple[Floats, Floats]:
            sizes, turn = _principal_axes(weighted(pieces))
            turned = pieces @ turn
            gross = np.sqrt(lengths.ravel() ** 2 @ turned**2)
            real = sizes > np.maximum(_LEAST_SIZE * gross, 1e-14 * sizes.max(initial=0))
            return turned[:, real] / sizes[real], sizes[real]

        lines, _ = orthonormal(self.lines)
        if not self.shapes.size:
            return Modes(lines, self.shapes, np.empty(0))

        def less_lines(pieces: Floats) -> Floats:
            return np.asarray(pieces - lines @ (weighted(lines).T @ weighted(pieces)))

        # A far point or cluster makes most of each shape cancel, so each step is done twice.
        curves, sizes = orthonormal(less_lines(less_lines(self.shapes)))
        if sizes.size and sizes[0] > 1e6 * sizes[-1]:
            curves = less_lines(curves)
            curves = curves @ np.linalg.inv(np.linalg.qr(weighted(curves), mode="r"))
        return Modes(lines, curves, sizes**2)


def _principal_axes(matrix: Floats) -> tuple[Floats, Floats]:
    """Its singular values, falling, and right vectors: by its cross-products, if digits allow."""
    squares, axes = np.linalg.eigh(matrix.T @ matrix)
    if squares[0] > _LEAST_SQUARE * squares[-1]:
        return np.sqrt(squares[::-1]), axes[:, ::-1]
    _, sizes, turn = np.linalg.svd(np.linalg.qr(matrix, mode="r"), full_matrices=False)
    return sizes, turn.T


@dataclass(frozen=True)
class MeshBasis(TermBasis):
    """The raw columns are the four monomials of each cell between the `edges`."""

    edges: tuple[Floats, ...]

    def runs(self, inputs: Inputs) -> Runs:
        return as_runs(place(self.edges, np.array(inputs)))


def as_runs(places: Places) -> Runs:
    values = np.empty((1, places.cell.size, 4))
    fill_monomials(places, values[0])
    return Runs(places.cell * np.uint32(4), values, ONE_RUN)


def place(edges: tuple[Floats, ...], x: Floats) -> Places:
    """Where each column of `x` lies among the cells between these edges."""
    cells, t = np.empty(x.shape, np.uint16), np.empty(x.shape, np.float32)
    for k, some in enumerate(edges):
        locate(np.require(x[k], requirements=["C", "W"]), some, cells[k], t[k])
    if len(x) == 1:
        return Places(cells[0], t[0], t[0, :0])
    return Places(cells[0] * np.uint16(edges[1].size - 1) + cells[1], t[0], t[1])


def choose_edges(x: Floats, counts: NDArray[Any] | None, cells: int, crowding: float) -> Floats:
    """About `cells` intervals between some of the sorted distinct `x`, with these `counts` or 1.

    Their number per unit of x follows the rows' density to the power `crowding`. The width over
    which a smoothing spline averages follows its power -1/4, and that of local regression -1.
    """
    if x.size <= cells + 1:
        return x.copy()
    stride = 1 + x.size // _POINTS_FOR_KNOTS
    tail = np.arange(min(20 * stride, x.size))
    keep = np.zeros(x.size, bool)
    keep[::stride] = keep[tail] = keep[-1 - tail] = True
    gaps = np.flatnonzero(np.diff(x) > (x[-1] - x[0]) / (4 * cells))
    keep[gaps] = keep[gaps + 1] = True
    kept = np.flatnonzero(keep)
    x, middles = x[kept], kept if counts is None else (np.cumsum(counts) - counts / 2)[kept]
    lengths = (np.diff(x) / (x[-1] - x[0])) ** (1 - crowding) * np.diff(middles) ** crowding
    for _ in range(30):  # However wide, a gap in the data needs one cell only.
        if lengths.max() <= (most := 1.01 * lengths.sum() / cells):
            break
        lengths = np.minimum(lengths, most)
    along = np.concatenate([[0.0], lengths.cumsum()])
    wanted = np.interp(np.linspace(0, along[-1], cells + 1), along, np.arange(x.size))
    # A cubic across a wide gap has huge coefficients, which would cancel at rows in its cell.
    wide = np.flatnonzero(lengths > 0.9 * along[-1] / cells)
    is_edge = np.zeros(x.size, bool)
    is_edge[wanted.round().astype(int)] = is_edge[wide] = is_edge[wide + 1] = True
    is_edge[0] = is_edge[-1] = True
    return np.asarray(x[is_edge])


def curve_mesh(edges: Floats) -> Mesh:
    """The natural cubic splines with these knots. Roughness is measured with x spanning 1."""
    h = np.diff(edges) / (edges[-1] - edges[0])
    # A spline's second derivative is linear between the knots; these have unit integrated square.
    overlap = np.diag((h[:-1] + h[1:]) / 3)
    overlap.flat[1 :: h.size] = h[1:-1] / 6  # LAPACK reads the upper triangle.
    second = np.zeros((edges.size, edges.size - 2))
    if second.size:
        second[1:-1] = lapack.dtrtri(lapack.dpotrf(overlap)[0])[0]
    return spline_mesh(edges, second)


def spline_mesh(edges: Floats, second: Floats) -> Mesh:
    """The cubic splines whose second derivatives at these knots are the columns of `second`."""
    h, middle = np.diff(edges) / (edges[-1] - edges[0]), (edges.size - 1) // 2
    # One more cell, which is straight, holds the last knot and all beyond it.
    h, left, right = np.append(h, 1.0)[:, None], second, np.vstack([second[1:], second[-1:]])
    slope = _accumulate(h * (left + right) / 2, middle)[:-1]
    rises = [h * slope, h * h * left / 2, h * h * (right - left) / 6]
    shapes = np.hstack([_accumulate(rises[0] + rises[1] + rises[2], middle)[:-1], *rises])
    lines = np.zeros((h.size, 4, 2))
    lines[:, 0, 0], lines[:, 0, 1:], lines[:, 1, 1:] = 1.0, _accumulate(h, middle)[:-1], h
    edges = np.append(edges, 2 * edges[-1] - edges[0])
    return Mesh((edges,), lines.reshape(-1, 2), shapes.reshape(4 * h.size, second.shape[1]))


def _accumulate(steps: Floats, middle: int) -> Floats:
    """Running sums that are 0 at knot `middle`, so that a far point costs the bulk no digits."""
    sums = np.zeros((len(steps) + 1, steps.shape[1]))
    sums[:middle] = -steps[:middle][::-1].cumsum(axis=0)[::-1]
    sums[middle + 1 :] = steps[middle:].cumsum(axis=0)
    return sums


def surface_mesh(x: Floats, degree: int) -> Mesh:
    """Polynomials in the cells' numbers up to total `degree`, each joined up bilinearly."""
    cells = min(2 * degree + 2, 32)
    edges = tuple(choose_edges(*np.unique(v, return_counts=True), cells, 0.5) for v in x)
    across, up = (
        np.polynomial.legendre.legvander(np.linspace(-1, 1, e.size), degree) for e in edges
    )
    i, j = np.indices((degree + 1, degree + 1)).reshape(2, -1)
    wanted = (i + j > 0) & (i + j <= degree) & (i < len(across)) & (j < len(up))
    i, j = i[wanted], j[wanted]
    shapes = across[:, None, i] * up[None, :, j] / (i + j) ** 2
    first, second = ((e - np.median(e)) / np.ptp(e) for e in edges)
    lines = np.stack(np.broadcast_arrays(1.0, first[:, None], second[None, :]), axis=-1)
    return Mesh(edges, _bilinear(lines), _bilinear(shapes))


def _bilinear(corners: Floats) -> Floats:
    across, up = np.diff(corners, axis=0), np.diff(corners, axis=1)
    pieces = [corners[:-1, :-1], across[:, :-1], up[:-1], np.diff(across, axis=1)]
    return np.stack(pieces, axis=2).reshape(-1, corners.shape[2])
