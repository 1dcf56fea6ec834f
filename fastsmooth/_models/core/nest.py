"""The sparse block: random effects with many levels, eliminated ahead of all else.

Its terms form a chain, in which each level of one lies within a single level of the next. Slopes
and intercepts of one factor qualify, as do classes within schools. Eliminating a term then leaves
those after it diagonal, so the factors `A = L D L'` cost one pass over the levels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, cast

import numpy as np

from ...kernels._jit import Floats, Ints
from ..rowwise import in_parallel, in_pieces
from .block import Penalised
from .term_basis import Effects, Inputs

_MOST_DENSE = 40  # Levels.
_LEVELS_AT_ONCE = 2048

Pairs = dict[tuple[int, int], Any]  # For terms i <= j, a value for each level of i.


def split_off_chain(blocks: Sequence[Penalised]) -> tuple[list[Penalised], list[Penalised]]:
    """The dense blocks, and the chain from its finest term up."""
    large = [b for b in blocks if isinstance(b.basis, Effects) and b.size > _MOST_DENSE]
    chain: list[Penalised] = []
    for block in sorted(large, key=lambda block: -block.size):
        if not chain or (_parents(chain[-1], block)[chain[-1].inputs[0]] == block.inputs[0]).all():
            chain.append(block)
    return [block for block in blocks if block not in chain], chain


def _parents(fine: Penalised, coarse: Penalised) -> Ints:
    parents = np.zeros(fine.size, np.int64)
    parents[fine.inputs[0]] = coarse.inputs[0]
    return parents


def _multiplier(block: Penalised) -> Floats:
    return cast(Effects, block.basis).multiplier(block.inputs)


@dataclass(frozen=True)
class Eliminated:
    """How the effects follow the dense coefficients, `B = A^-1 cross`; and entries of `A^-1`."""

    labels: list[str]
    following: list[Floats]
    inverse: Pairs
    parents: Pairs

    def reduce(self, table: Floats, terms: dict[str, tuple[Effects, Inputs]]) -> Floats:
        """Take from rows of the dense design what their effects absorb; return their own variance.

        Unseen levels are left out of account.
        """
        own, known = np.zeros(len(table)), dict[int, tuple[Ints, Floats]]()
        for j, label in enumerate(self.labels):
            if label not in terms:
                continue
            effects, inputs = terms[label]
            level = np.minimum(inputs[0], effects.size - 1)
            known[j] = level, (factor := effects.multiplier(inputs) * (inputs[0] == level))
            table -= factor[:, None] * self.following[j][level]
            for i, (finer, other) in known.items():
                twice = 1 if i == j else 2 * (self.parents[i, j][finer] == level)
                own += twice * factor * other * self.inverse[i, j][finer]
        return own


class Nest:
    """The chain's cross-products with itself, and in `cross` with the dense columns."""

    def __init__(
        self, chain: list[Penalised], q: Floats, root: Floats, dense: list[Penalised], w: Floats
    ) -> None:
        self.chain, self.products, self.parents = chain, Pairs(), Pairs()
        self.parts = [slice(*ends) for ends in pairwise(accumulate([0, *(b.size for b in chain)]))]
        self.cross = [self._cross(block, q, root, dense, w) for block in chain]
        for i, fine in enumerate(chain):
            for j, coarse in enumerate(chain[i:], i):
                self.products[i, j] = fine.sums(w * _multiplier(coarse))
                if i < j:
                    self.parents[i, j] = _parents(fine, coarse)
        self._last: Factors | None = None

    @staticmethod
    def _cross(
        block: Penalised, q: Floats, root: Floats, dense: list[Penalised], w: Floats
    ) -> Floats:
        level, weighted = block.inputs[0].astype(np.uint32), w * _multiplier(block)

        def part(k: int) -> Floats:
            if k == len(dense):
                return np.array([block.sums(w * column) for column in q]).T @ root
            return dense[k].basis.level_sums(dense[k].runs, weighted, level, block.size)

        *others, linear = in_parallel(part, len(dense) + 1, w.size)
        return np.hstack([linear, *others])

    @property
    def information(self) -> list[Floats]:
        return [self.products[i, i] for i in range(len(self.chain))]

    def sums(self, weighted: Floats) -> Floats:
        return np.concatenate([block.sums(weighted) for block in self.chain])

    def factor(self, lams: Floats) -> "Factors":
        if self._last is None or not np.allclose(self._last.lams, lams, 1e-13, 0):
            self._last = Factors(self, lams)
        return self._last


class Factors:
    """`L` and `D` at given lams. `absorbed` is what the chain takes from the dense G."""

    def __init__(self, nest: Nest, lams: Floats) -> None:
        products, parents, cross, count = nest.products, nest.parents, nest.cross, lams.size
        self.lams, self._parents, self._parts = lams, parents, nest.parts
        self._labels = [block.label for block in nest.chain]
        left = {(i, j): values + lams[i] * (i == j) for (i, j), values in products.items()}
        self._pivots, self._lower = [left[i, i] for i in range(count)], Pairs()
        for (i, j), parent in parents.items():
            self._lower[i, j] = ratio = left[i, j] / left[i, i]
            for k in range(j, count):
                left[j, k] -= np.bincount(parent, ratio * left[i, k], left[j, k].size)
        self.log_determinant = sum(float(np.log(pivots).sum()) for pivots in self._pivots)
        self._cross, self._forward_cross = cross, self._forward(cross)
        self.absorbed = sum(map(_square, self._forward_cross, [p**-0.5 for p in self._pivots]))

    @cached_property
    def _links(self) -> Pairs:
        """The blocks of L."""
        from scipy.sparse import csc_array

        return {
            (i, j): csc_array(
                (self._lower[i, j], parent, np.arange(parent.size + 1)),
                (self._pivots[j].size, parent.size),
            )
            for (i, j), parent in self._parents.items()
        }

    def _forward(self, sides: list[Floats]) -> list[Floats]:
        sides = list(sides)
        for i, j in self._parents:
            sides[j] = sides[j] - self._links[i, j] @ sides[i]
        return sides

    def _backward(self, sides: list[Floats]) -> list[Floats]:
        solved = [(side.T / pivots).T for side, pivots in zip(sides, self._pivots, strict=True)]
        for i, j in reversed(self._parents):
            solved[i] -= self._links[i, j].T @ solved[j]
        return solved

    def solve(self, side: Floats) -> Floats:
        """`A^-1 side`, where the effects of all the terms are in one vector."""
        return np.concatenate(self._backward(self._forward([side[part] for part in self._parts])))

    def push(self, effects: Floats) -> Floats:
        """`cross' effects`."""
        pairs = zip(self._parts, self._cross, strict=True)
        return np.asarray(sum(effects[part] @ cross for part, cross in pairs))

    def follow(self, side: Floats, coefficients: Floats) -> Floats:
        """The effects that go with these dense coefficients."""
        return self.solve(side - np.concatenate([cross @ coefficients for cross in self._cross]))

    @cached_property
    def inverse(self) -> Pairs:
        """The entries of `A^-1` where A has any, by Takahashi's recurrence."""
        inverse, count = Pairs(), len(self._pivots)
        for i in reversed(range(count)):
            later = range(i + 1, count)
            for j in later:
                inverse[i, j] = -sum(
                    self._lower[i, k] * inverse[min(j, k), max(j, k)][self._parents[i, min(j, k)]]
                    for k in later
                )
            inverse[i, i] = 1 / self._pivots[i] - sum(
                self._lower[i, k] * inverse[i, k] for k in later
            )
        return inverse

    @cached_property
    def slopes(self) -> list[Floats]:
        """The derivative of what is left of the dense G by each log lam: `lam B' B`."""
        if len(self._pivots) == 1:
            return [_square(self._cross[0], np.sqrt(self.lams[0]) / self._pivots[0])]
        pairs = zip(self._backward(self._forward_cross), np.sqrt(self.lams), strict=True)
        return [_square(part, np.full(len(part), root)) for part, root in pairs]

    def lost(self, covariance: Floats) -> Floats:
        """The df that the penalty takes from each term, given the dense part's covariance."""
        own = self.lams * [self.inverse[i, i].sum() for i in range(self.lams.size)]
        return np.asarray(own + [(covariance * slope).sum() for slope in self.slopes])

    @cached_property
    def eliminated(self) -> Eliminated:
        following = self._backward(self._forward_cross)
        return Eliminated(self._labels, following, self.inverse, self._parents)


def _square(matrix: Floats, scales: Floats) -> Floats:
    """The Gram matrix of the scaled rows."""

    def part(rows: slice) -> Floats:
        total = np.zeros((matrix.shape[1],) * 2)
        for first in range(rows.start, rows.stop, _LEVELS_AT_ONCE):
            some = slice(first, min(first + _LEVELS_AT_ONCE, rows.stop))
            scaled = matrix[some] * scales[some, None]
            total += scaled.T @ scaled
        return total

    return np.asarray(sum(in_pieces(part, len(matrix), max(_LEVELS_AT_ONCE, len(matrix) // 8 + 1))))
