"""The tensor-product smoothing spline, with any weights.

On a complete grid the smoother is S, the Kronecker product of the axes' own: smooth along each
axis in turn (de Boor's tensor-product scheme). That minimises `|y - g|^2 + g' P g`, where
`I + P = S^-1`. With weights W of at most 1 the fit solves `(W + P) g = W y`. Writing D for the
root of `I - W`, that is

    (I - D S D) u = D S W y,    g = S (W y + D u),

which conjugate gradients solve with S alone. P itself is too ill-conditioned to apply.
"""

from collections.abc import Callable
from functools import cached_property, reduce
from math import prod

import numpy as np

from ..._data.sample import read_sample
from ..._data.stack import read_stack
from ...kernels._jit import Floats, Ints
from ..options import Options
from ..spline.many import SplineFits
from ..spline.one import SplineFit

EXACT = 1e-13  # A tolerance for `solve`.
_LONGEST_DENSE = 64
_PLAIN_STEPS, _MOST_STEPS = 80, 4000
_MOST_FACTORED = {2: 500_000, 3: 40_000}  # Empty cells, by the number of axes.


class TensorSpline:
    """Methods take a grid of values, after any leading axes. `lams` are for weights of 1."""

    def __init__(self, x: list[Floats], lams: Floats, w: Floats | None) -> None:
        self.x, self.lams, self.w = x, lams, w
        self._options = [Options(lam=float(lam), noise="white") for lam in lams]
        self._matrices: dict[int, Floats] = {}

    def along(self, k: int, values: Floats) -> SplineFits:
        """The splines along axis k."""
        at = values.ndim - len(self.x) + k
        return SplineFits(read_stack(self.x[k], values, None, at), self._options[k])

    def smooth(self, values: Floats) -> Floats:
        """S times the values."""
        for k in reversed(range(len(self.x))):
            values = self._smooth_along(k, values)
        return values

    def _smooth_along(self, k: int, values: Floats) -> Floats:
        if self.w is None or self.x[k].size > _LONGEST_DENSE:
            return self.along(k, values).fitted
        # Conjugate gradients smooth many times, and on a short axis a product is far the quicker.
        at = values.ndim - len(self.x) + k
        return np.moveaxis(np.tensordot(values, self.matrix(k), (at, 0)), -1, at)

    def matrix(self, k: int) -> Floats:
        """The smoother of axis k, which is symmetric."""
        if k not in self._matrices:
            alone = TensorSpline(self.x[k : k + 1], self.lams[k : k + 1], None)
            self._matrices[k] = alone.smooth(np.eye(self.x[k].size))
        return self._matrices[k]

    @cached_property
    def margins(self) -> list[SplineFit]:
        """A spline for each axis, for what does not depend on y."""
        pairs = zip(self.x, self._options, strict=True)
        return [SplineFit(read_sample(x, x, None), options) for x, options in pairs]

    @property
    def complete_df(self) -> float:
        return prod(margin.df for margin in self.margins)

    @cached_property
    def lack(self) -> Floats:
        """D."""
        assert self.w is not None
        return np.sqrt(1 - self.w)

    def completed(self, y: Floats, tolerance: float = EXACT, near: Floats | None = None) -> Floats:
        """The grid of weight 1 that has the same fit as y. `near` is a guess at that fit."""
        if self.w is None:
            return y
        known = self.w * y
        start = self.lack * (y if near is None else near)
        return np.asarray(
            known + self.lack * self.solve(self.lack * self.smooth(known), start, tolerance)
        )

    def solve(self, right: Floats, u: Floats, tolerance: float) -> Floats:
        """`(I - D S D)^-1 right`, from the guess u."""

        def apply(v: Floats) -> Floats:
            lost = self.smooth(self.lack * v)
            lost *= self.lack
            return np.subtract(v, lost, out=lost)

        enough = tolerance * (_inner(right, right) ** 0.5 + _inner(u, u) ** 0.5)
        u, done = _conjugate_gradients(apply, right, u, lambda r: r, enough, _PLAIN_STEPS)
        if not done and tolerance < 1e-4:  # A rougher answer is for the observed cells alone.
            u, done = _conjugate_gradients(apply, right, u, self._precondition, enough, _MOST_STEPS)
            if not done:
                raise ValueError(
                    "y has holes that are too wide, or weights too uneven, for so little "
                    "smoothing; pass a smaller df or a larger lam, or crop the grid."
                )
        return u

    @cached_property
    def _holes(self) -> tuple[Ints, Callable[[Floats], Floats]] | None:
        """The cells of next to no weight, and a solver of W + P there, by finite differences."""
        from scipy import sparse
        from scipy.sparse.linalg import splu

        assert self.w is not None
        cells = np.flatnonzero(self.w < 0.01)
        if not 0 < cells.size <= _MOST_FACTORED[len(self.x)]:
            return None
        matrix = sparse.diags_array(self.w.ravel()[cells] + 1e-14)
        for k, (x, lam) in enumerate(zip(self.x, self.lams, strict=True)):
            if x.size < 3:
                continue
            h = np.diff(x) / np.ptp(x)
            steps = [1 / h[:-1], -1 / h[:-1] - 1 / h[1:], 1 / h[1:]]
            bends = sparse.diags_array(steps, offsets=[0, 1, 2], shape=(x.size - 2, x.size))
            scale = np.sqrt(min(lam / np.ptp(x) ** 3, x.size) * 2 / (h[:-1] + h[1:]))
            factors = [sparse.eye_array(other.size) for other in self.x]
            factors[k] = sparse.diags_array(scale) @ bends
            root = reduce(sparse.kron, factors).tocsc()[:, cells]
            matrix = matrix + root.T @ root
        options = {"SymmetricMode": True}
        return cells, splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0.0, options=options).solve

    def _precondition(self, residual: Floats) -> Floats:
        """Deep in a hole, `I - S` is nearly P, and plain steps would creep in from its edge."""
        if self._holes is None:
            return residual
        (cells, solve), out = self._holes, np.array(residual, order="C")
        flat = out.reshape(-1, self.lack.size)
        flat[:, cells] += solve(flat[:, cells].T).T
        return out


def _conjugate_gradients(
    apply: Callable[[Floats], Floats],
    right: Floats,
    u: Floats,
    precondition: Callable[[Floats], Floats],
    enough: float,
    steps: int,
) -> tuple[Floats, bool]:
    u, residual, direction, before = u.copy(), right - apply(u), np.zeros(u.shape), 1.0
    for _ in range(steps):
        step = precondition(residual)
        if _inner(step, step) <= enough * enough:
            return u, True
        size = _inner(residual, step)
        direction *= size / before
        direction += step
        change, before = apply(direction), size
        length = size / _inner(direction, change)
        residual -= np.multiply(change, length, out=change)
        u += np.multiply(direction, length, out=change)
    return u, False


def _inner(a: Floats, b: Floats) -> float:
    """Without a copy, and without waking BLAS's threads, which would spin against the kernels'."""
    axes = "ijkl"[: a.ndim]
    return float(np.einsum(f"{axes},{axes}", a, b))
