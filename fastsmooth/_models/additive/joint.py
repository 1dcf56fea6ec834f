"""The whole additive model in the coarse spaces of its smooths: a few hundred unknowns.

Z holds the orthonormal parametric columns and then each smooth's modes, G = Z'WZ, and u = Z'Wz for
a working response z. Each block keeps the share T of its partial residual: T is the identity for
the parametric block, diagonal for a spline, and unsymmetric for local regression. So the
coefficients satisfy `c = T (u - (G - I) c)`, and `c = M u` with `M = (I + T (G - I))^-1 T`.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from ...kernels._jit import Floats


@dataclass(frozen=True)
class Joint:
    """G, the share T of each of its `blocks`, and the variance of the bias that T causes."""

    gram: Floats
    blocks: list[slice]
    shares: list[Floats]
    biases: Floats

    def _keep(self, values: Floats) -> Floats:
        pairs = zip(self.shares, self.blocks, strict=True)
        return np.concatenate([share @ values[block] for share, block in pairs])

    @cached_property
    def _factors(self) -> Any:
        identity = np.eye(len(self.gram))
        return lu_factor(identity + self._keep(self.gram - identity), check_finite=False)

    def solve(self, u: Floats) -> Floats:
        """M u."""
        return np.asarray(lu_solve(self._factors, self._keep(u), check_finite=False))

    @cached_property
    def solver(self) -> Floats:
        """M."""
        return self.solve(np.eye(len(self.gram)))

    @cached_property
    def covariance(self) -> Floats:
        """`M G M'` plus the biases passed through the same system: for splines, the posterior's."""
        spread = self._keep(self._keep(self.gram).T) + np.diag(self.biases)
        return np.asarray(lu_solve(self._factors, lu_solve(self._factors, spread).T))
