"""Backfitting with exact smoothers, corrected in the coarse space.

The solution has residuals e orthogonal to the parametric columns, and each smooth's nonlinear part
f equal to the smooth of `e + f`, less its linear part. Every pass smooths all the partial residuals
at once, so the order of the terms is of no account. Left there, the terms would each answer to the
same residual, and crawl or diverge if their predictors are correlated. The coarse model says how
they react to each other's changes, and adding that reaction leaves a thousandth of the error or so.
Where it leaves more, Anderson's method takes over, which on a linear system is GMRES.
"""

from typing import Any

import numpy as np

from ...kernels._jit import Floats
from ..linear import combine
from .coarse import Coarse, in_parallel

_MOST_PASSES, _PASSES_IN_ALL = 200, 800
_PATIENCE = 25  # Passes without progress.
_SLOW = 0.1  # The share of the error that a pass may leave before Anderson's method starts.
_HISTORY_ENTRIES = 10**7


class Backfit:
    """The parametric `coefficients` and each smooth's nonlinear `parts`, by row, in one `state`."""

    def __init__(self, columns: int, smooths: int, rows: int, bar: Any) -> None:
        self._columns, self._shape, self._bar = columns, (smooths, rows), bar
        self.state = np.zeros(columns + smooths * rows)
        self.coefficients, self.parts = self._split(self.state)
        self.errors = np.zeros(smooths)  # An estimate of what is left in each part.
        self._rate, self._passes = 1.0, 0

    def _split(self, state: Floats) -> tuple[Floats, Floats]:
        return state[: self._columns], state[self._columns :].reshape(self._shape)

    def fitted(self, q: Floats) -> Floats:
        total = combine(self.coefficients, q)
        for part in self.parts:
            total += part
        return total

    def start(self, coarse: Coarse, solution: Floats) -> None:
        """Take the coarse model's own solution."""
        self.state[:], self._rate, self._passes = 0.0, 1.0, 0
        self.coefficients[:] = coarse.root @ solution[coarse.linear]
        in_parallel(lambda j: coarse.add_modes(j, solution, self.parts[j]), *self._shape)
        self._bar.update()

    def solve(
        self, coarse: Coarse, z: Floats, weights: Floats, tolerance: float, share: float
    ) -> None:
        """Iterate until the error is below `tolerance`, or `share` of the first pass's change."""
        change, mixer = np.empty_like(self.state), _Anderson(self.state.size)
        previous, best, stalled = np.nan, np.inf, 0
        for count in range(_MOST_PASSES):
            sizes = self._find_change(coarse, z, weights, change)
            size = max(sizes.max(), np.abs(change[: self._columns]).max())
            if count:
                self._rate = max(size / previous, self._rate if count > 1 else 0.0)
            else:
                tolerance = max(tolerance, share * size)
            # Later passes gain less than the first, whose error lay mostly in the fine detail.
            left = min(1.0, 10 * self._rate)
            self.errors, previous = sizes * left, size
            best, stalled = (size, 0) if size < 0.9 * best else (best, stalled + 1)
            self._bar.update()
            self._passes += 1
            if size * left <= tolerance or stalled > _PATIENCE or self._passes > _PASSES_IN_ALL:
                self.state += change
                return
            if count and self._rate > _SLOW:
                mixer.advance(self.state, change)
            else:
                self.state += change

    def _find_change(self, coarse: Coarse, z: Floats, weights: Floats, change: Floats) -> Floats:
        """Fill `change` with one pass's change of the state, and return its size in each part."""
        linear, parts = self._split(change)
        residual = self.fitted(coarse.q)
        np.subtract(z, residual, out=residual)

        def smooth(j: int) -> None:
            coarse.smoothers[j].find_change(residual, self.parts[j], weights, parts[j])

        in_parallel(smooth, *self._shape)
        for part in parts:
            residual -= part
        residual *= weights
        pushes = np.empty(len(coarse.gram))
        pushes[coarse.linear] = coarse.restrict_linear(residual)
        total = parts.sum(axis=0, out=residual)

        def push(j: int) -> None:
            others = parts[j] - total
            others *= weights
            pushes[coarse.blocks[j]] = coarse.restrict(j, others)

        in_parallel(push, *self._shape)
        reaction, sizes = coarse.joint.solve(pushes), np.empty(len(parts))
        linear[:] = coarse.root @ reaction[coarse.linear]

        def react(j: int) -> None:
            coarse.add_modes(j, reaction, parts[j])
            sizes[j] = max(parts[j].max(), -parts[j].min())

        in_parallel(react, *self._shape)
        return sizes


class _Anderson:
    """Moves to the mixture of recent results whose changes cancel best."""

    def __init__(self, size: int) -> None:
        self._depth = int(np.clip(_HISTORY_ENTRIES // size, 3, 60))
        self._last: tuple[Floats, Floats] | None = None
        self._history: list[tuple[Floats, Floats]] = []  # Orthonormal in their changes.

    def advance(self, state: Floats, change: Floats) -> None:
        state += change
        if self._last is not None:
            moved, turned = state - self._last[0], change - self._last[1]
            self._history = self._history[1 - self._depth :]
            before = np.linalg.norm(turned)
            for old_moved, old_turned in self._history:
                overlap = turned @ old_turned
                moved -= overlap * old_moved
                turned -= overlap * old_turned
            if (length := np.linalg.norm(turned)) > 1e-8 * before:
                self._history.append((moved / length, turned / length))
        self._last = state.copy(), change.copy()
        for moved, turned in self._history:
            state -= (change @ turned) * moved
