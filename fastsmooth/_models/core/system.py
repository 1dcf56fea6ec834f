"""The cross-products of a whole model for one set of weights. The notation is that of `Joint`."""

from collections.abc import Sequence
from itertools import accumulate, combinations_with_replacement, pairwise
from typing import Any

import numpy as np

from ...kernels._jit import Floats
from ..linear import combine, refit
from ..rowwise import in_parallel
from .block import Penalised
from .joint import Joint
from .nest import Factors, Nest

_LEAK = 1e-10  # Keeps M finite where two smoothers both keep all of some function.
_ALIASED = 1e-9  # The share of a function's sum of squares that is new.


class System:
    """`root` turns the parametric columns `q` into those of Z.

    A vector of coefficients or sums has the `linear` part, then each of the `dense` blocks at its
    one of the `places`, and then the effects of the `chain`.
    """

    joint: Joint
    factors: Factors | None = None

    def __init__(
        self,
        q: Floats,
        dense: Sequence[Penalised],
        chain: Sequence[Penalised],
        weights: Floats,
        spare: list[Floats] | None = None,
    ) -> None:
        """`spare` is the `cross` of an earlier nest. Fresh memory costs as much as filling it."""
        self.q, self.dense, self.chain, self.weights = q, list(dense), list(chain), weights
        self.blocks = [*dense, *chain]
        self.root = refit(q, weights, weights).root
        in_parallel(lambda j: dense[j].reweigh(weights), len(dense), weights.size)
        self._lay_out()
        self.gram = self.products(weights)
        self._drop_aliased()
        self.nest = (
            Nest(self.chain, q, self.root, self.dense, weights, spare or []) if chain else None
        )
        self._bases = [block.basis for block in self.blocks]

    def is_current(self, weights: Floats, slack: float, light: float) -> bool:
        """A weight counts as at least the share `light` of their mean."""
        pairs = zip(self.blocks, self._bases, strict=True)
        if any(block.basis is not basis for block, basis in pairs):
            return False
        if weights is self.weights:
            return True
        sizes = np.maximum(self.weights, light * weights.mean()) if light else self.weights
        return not (np.abs(weights - self.weights) > slack * sizes).any()

    def _lay_out(self) -> None:
        ends = list(accumulate([0, len(self.q), *(block.size for block in self.blocks)]))
        self.linear, *self.places = (slice(*pair) for pair in pairwise(ends))
        self.size = ends[1 + len(self.dense)]

    def products(self, weights: Floats) -> Floats:
        """The dense part of Z'WZ, for these weights or any others."""
        gram, q, dense = np.zeros((self.size, self.size)), self.q, self.dense
        pairs = list(combinations_with_replacement(range(len(dense)), 2))[::-1]
        is_own = weights is self.weights

        def fill_column(k: int) -> None:
            weighted = q[k] * weights
            if not is_own:
                gram[k, self.linear] = self.linear_sums(weighted)
            for block, place in zip(dense, self.places, strict=False):
                gram[k, place] = block.sums(weighted)

        def fill_pair(index: int) -> None:
            j, k = pairs[index]
            if j == k and is_own:
                products = dense[j].own_products(weights)
            else:
                products = dense[j].products(dense[k], weights)
            gram[self.places[j], self.places[k]] = products
            gram[self.places[k], self.places[j]] = products.T

        in_parallel(fill_column, len(q), weights.size * len(dense))
        in_parallel(fill_pair, len(pairs), weights.size)
        gram[self.linear] = self.root.T @ gram[self.linear]
        gram[:, self.linear] = gram[self.linear].T
        if is_own:
            gram[self.linear, self.linear] = np.eye(len(q))
        return gram

    def _drop_aliased(self) -> None:
        """Of the blocks' unpenalised functions, leave out those that earlier ones can make."""
        is_free = [~block.basis.roughness.any(axis=0) for block in self.dense]
        # Only once: later weights can all but vanish, which makes other functions look alike.
        is_new = [block for block in self.dense if block.aliased is None]
        free = np.flatnonzero(np.concatenate([np.zeros(len(self.q), bool), *is_free]))
        if not (free.size and is_new):
            return
        across, unwanted = self.gram[self.linear, free], np.zeros(self.size, bool)
        left = self.gram[np.ix_(free, free)] - across.T @ across
        for k, column in enumerate(free):
            if left[k, k] > _ALIASED * self.gram[column, column] > 0:
                left[k + 1 :, k + 1 :] -= np.outer(left[k + 1 :, k], left[k, k + 1 :] / left[k, k])
            else:
                unwanted[column] = True
        for block, place in zip(self.dense, self.places, strict=False):
            unwanted[place] &= block in is_new
            if block in is_new:
                block.drop(unwanted[place][~block.basis.roughness.any(axis=0)])
        self.gram = self.gram[np.ix_(~unwanted, ~unwanted)]
        self._lay_out()

    @property
    def information(self) -> Floats:
        """The diagonal of the whole G."""
        return np.concatenate([np.diag(self.gram), *(self.nest.information if self.nest else [])])

    @property
    def penalty(self) -> Floats:
        return np.concatenate([np.zeros(len(self.q)), *(block.penalty for block in self.blocks)])

    def linear_sums(self, weighted: Floats) -> Floats:
        return np.asarray(self.root.T @ np.einsum("ji,i->j", self.q, weighted))

    def project(self, z: Floats) -> Floats:
        """u."""
        weighted = self.weights * z
        parts = in_parallel(lambda j: self.blocks[j].sums(weighted), len(self.blocks), z.size)
        return np.concatenate([self.linear_sums(weighted), *parts])

    def tabulate(self, rows: Any) -> Floats:
        """These rows of the dense part of Z, less what the sparse block absorbs."""
        parts = [block.basis.tabulate([x[rows] for x in block.inputs]) for block in self.dense]
        table = np.hstack([self.q[:, rows].T @ self.root, *parts])
        if self.factors:
            chain: Any = {b.label: (b.basis, [x[rows] for x in b.inputs]) for b in self.chain}
            self.factors.eliminated.reduce(table, chain)
        return table

    def aim(self) -> None:
        for block, place in zip(self.dense, self.places, strict=False):
            if not block.is_chosen:
                block.aim(self.gram[place, place])

    def couple(self) -> None:
        """Take in the blocks' present smoothness."""
        gram, own = self.gram, np.diag(self.gram).copy()
        if self.nest:
            self.factors = self.nest.factor(np.concatenate([block.lams for block in self.chain]))
            gram = gram - self.factors.absorbed
        penalty = self.penalty[: self.size]
        keep = 1 / (own + penalty)
        biases, transfers = keep * (1 - keep * own), []
        keep[self.linear.stop :] *= 1 - _LEAK
        for block, place in zip(self.dense, self.places, strict=False):
            biases[place] *= block.inflation * block.has_bias()
            if (transfer := block.transfer()) is not None:
                transfers.append((place.start, (1 - _LEAK) * transfer))
        self.joint = Joint(gram, own, keep, transfers, biases)

    def solve(self, u: Floats, present: Floats | None = None) -> Floats:
        """M u: a change to the `present` coefficients that leaves them within their constraints."""
        dense, sparse = u[: self.size], u[self.size :]
        if self.factors:
            dense = dense - self.factors.reduce(sparse)[0]
        solved = self.joint.solve(dense)
        if (bounds := self.constraints()) is not None:
            room = 0.0 if present is None else bounds @ present[: self.size]
            solved = self.joint.constrain(solved, bounds, room)
        return np.r_[solved, self.factors.follow(sparse, solved)] if self.factors else solved

    def constraints(self) -> Floats | None:
        parts = []
        for block, place in zip(self.dense, self.places, strict=False):
            if (some := block.constraints()) is not None:
                parts.append(np.zeros((len(some), self.size)))
                parts[-1][:, place] = some
        return np.vstack(parts) if parts else None

    def states(self, coefficients: Floats) -> list[Floats]:
        """The coefficients of `q`, and the state of each block."""
        pairs = zip(self.blocks, self.places, strict=True)
        linear = self.root @ coefficients[self.linear]
        return [linear, *(block.to_state(coefficients[place]) for block, place in pairs)]

    def values(self, states: list[Floats]) -> Floats:
        total = combine(states[0], self.q)
        for block, state in zip(self.blocks, states[1:], strict=True):
            block.add(state, total)
        return total
