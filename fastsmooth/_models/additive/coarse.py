"""Between the rows and the coarse spaces of all the smooths. The notation is that of `Joint`."""

from collections.abc import Callable, Sequence
from itertools import accumulate, combinations, pairwise

import numpy as np

from ...kernels._jit import Floats
from ...kernels._models.cells import add_function, add_moments, cross_products
from ...kernels._threads import share
from ..linear import combine, refit
from .joint import Joint
from .smoother import Smoother

_LEAK = 1e-10  # Keeps M finite where two blocks both keep all of some function.


def in_parallel(work: Callable[[int], object], count: int, rows: int) -> None:
    """Call `work(k)` for each k below `count`; each makes a few passes over the rows."""
    share(lambda first, last: [work(k) for k in range(first, last)], count, 4.0 * count * rows)


class Coarse:
    """G for one set of weights. `root` turns the parametric columns `q` into those of Z."""

    def __init__(self, q: Floats, smoothers: Sequence[Smoother], weights: Floats) -> None:
        self.q, self.smoothers, self.weights = q, smoothers, weights
        self.root = refit(q, weights, weights).root
        in_parallel(lambda j: smoothers[j].find_modes(weights), len(smoothers), weights.size)
        sizes = [len(q), *(smoother.modes.smoothness.size for smoother in smoothers)]
        self.linear, *self.blocks = (slice(*ends) for ends in pairwise(accumulate([0, *sizes])))
        self.gram = self._gram(sum(sizes))

    def _gram(self, size: int) -> Floats:
        upper, rows = np.zeros((size, size)), self.weights.size
        pairs = list(combinations(range(len(self.smoothers)), 2))

        def fill_column(k: int) -> None:
            weighted = self.q[k] * self.weights
            for j, block in enumerate(self.blocks):
                upper[k, block] = self.restrict(j, weighted)

        def fill_pair(index: int) -> None:
            j, k = pairs[index]
            one, other = self.smoothers[j], self.smoothers[k]
            cells = one.grid.cells, other.grid.cells
            products = cross_products(one.places, other.places, cells, self.weights)
            upper[self.blocks[j], self.blocks[k]] = (
                one.modes.curves.T @ products @ other.modes.curves
            )

        in_parallel(fill_column, len(self.q), rows)
        in_parallel(fill_pair, len(pairs), rows)
        upper[self.linear] = self.root.T @ upper[self.linear]
        return np.asarray(np.eye(size) + upper + upper.T)

    def restrict(self, j: int, weighted: Floats) -> Floats:
        """The sum over the rows of `weighted` times each mode of smooth j."""
        smoother = self.smoothers[j]
        sums = np.zeros((smoother.grid.cells, 4))
        add_moments(smoother.places, weighted, sums)
        return combine(sums.ravel(), smoother.modes.curves)

    def restrict_linear(self, weighted: Floats) -> Floats:
        return np.asarray(self.root.T @ np.einsum("ji,i->j", self.q, weighted))

    def project(self, z: Floats) -> Floats:
        """u."""
        weighted = self.weights * z
        parts = [self.restrict(j, weighted) for j in range(len(self.blocks))]
        return np.concatenate([self.restrict_linear(weighted), *parts])

    def couple(self) -> None:
        """Take in the smoothers' present smoothness."""
        shares = [(1 - _LEAK) * smoother.transfer() for smoother in self.smoothers]
        biases = [np.zeros(len(self.q)), *(smoother.expected_bias() for smoother in self.smoothers)]
        blocks = [self.linear, *self.blocks]
        self.joint = Joint(
            self.gram, blocks, [np.eye(len(self.q)), *shares], np.concatenate(biases)
        )

    def add_modes(self, j: int, coefficients: Floats, values: Floats) -> None:
        """Add smooth j's part of `Z coefficients` to `values`."""
        smoother = self.smoothers[j]
        pieces = np.einsum("ik,k->i", smoother.modes.curves, coefficients[self.blocks[j]])
        add_function(smoother.places, pieces.reshape(-1, 4), values)
