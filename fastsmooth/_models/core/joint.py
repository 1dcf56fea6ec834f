"""The whole model as a small dense system: a few hundred unknowns.

Z holds the orthonormal parametric columns and then each block's functions, G = Z'WZ less what the
sparse block absorbs, and u = Z'Wz for a working response z. With g the diagonal of Z'WZ, each block
keeps the share T of its partial residual: `1 / (g + penalty)`, or for local regression an
unsymmetric matrix. So the coefficients satisfy `c = T (u - (G - g) c)`, and `c = M u` with
`M = (I + T (G - g))^-1 T`.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack

from ...kernels._jit import Floats


@dataclass(frozen=True)
class Joint:
    """T is the diagonal `shares`, but for `transfers`, each with the position where it starts.

    `biases` is the variance of the bias that T causes. The covariance of u is G plus any `excess`.
    """

    gram: Floats
    own: Floats
    shares: Floats
    transfers: list[tuple[int, Floats]]
    biases: Floats
    excess: Floats | None = None

    def _keep(self, values: Floats) -> Floats:
        kept = (self.shares * values.T).T
        for first, transfer in self.transfers:
            kept[first : first + len(transfer)] = transfer @ values[first : first + len(transfer)]
        return kept

    @cached_property
    def _factors(self) -> Any:
        matrix = self._keep(self.gram - np.diag(self.own))
        matrix.flat[:: len(matrix) + 1] += 1
        return lapack.dgetrf(matrix)[:2]

    def _invert(self, values: Floats) -> Floats:
        return np.asarray(lapack.dgetrs(*self._factors, values)[0])

    def solve(self, u: Floats) -> Floats:
        """M u."""
        return self._invert(self._keep(u))

    @cached_property
    def solver(self) -> Floats:
        """M."""
        return self.solve(np.eye(len(self.gram)))

    @property
    def kept(self) -> Floats:
        """The degrees of freedom of each coefficient if its block were alone."""
        kept = self.own * self.shares
        for first, transfer in self.transfers:
            kept[first : first + len(transfer)] = np.diag(transfer)
        return kept

    def dfs(self, held: Floats | None = None) -> Floats:
        """The df of each coefficient, which is the diagonal of M G, if `held @ c` is kept at 0."""
        solver = self.solver
        if held is not None and len(held):
            moves = solver @ held.T
            solver = solver - moves @ np.linalg.lstsq(held @ moves, held @ solver, 1e-14)[0]
        return np.asarray(np.einsum("ij,ij->i", solver, self.gram))

    @property
    def spread(self) -> Floats:
        """The covariance of u."""
        return self.gram if self.excess is None else self.gram + self.excess

    @cached_property
    def covariance(self) -> Floats:
        """`M G M'` plus the biases passed through the same system: for splines, the posterior's."""
        spread = self._keep(self._keep(self.spread).T) + np.diag(self.biases)
        return self._invert(self._invert(spread).T)

    def constrain(self, free: Floats, bounds: Floats, room: Floats | float) -> Floats:
        """The best coefficients with `room + bounds @ c >= 0`, given the best of all.

        The multipliers of the bounds solve a least-squares problem in which none is negative.
        """
        from scipy.optimize import nnls

        slack = room + bounds @ free
        if slack.min() >= 0:
            return free
        moves = self.solve(bounds.T)
        matrix = bounds @ moves
        scale = 1 / np.sqrt(np.diag(matrix))
        matrix, slack = matrix * np.outer(scale, scale), slack * scale
        values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
        roots = np.sqrt(np.maximum(values, 1e-14 * values[-1]))
        pushes = nnls((vectors * roots).T, -slack @ vectors / roots, maxiter=50 * slack.size)[0]
        # The matrix is not quite symmetric beside local regression, nor always of full rank.
        # Meeting the held bounds exactly can then break others, which are held in turn.
        held, left = pushes > 0, slack + matrix @ pushes
        while True:
            own = matrix[np.ix_(held, held)]
            pushes[held] -= np.linalg.lstsq(own, left[held], rcond=1e-15)[0]
            left = slack + matrix @ pushes
            if not (broken := ~held & (left < 1e-12 * slack.min())).any():
                return np.asarray(free + moves @ (scale * pushes))
            held |= broken
