"""What a fit finds, and the values and variances that follow from it on any rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ..kernels._jit import Floats
from ._blas import one_blas_thread
from ._design import Block, Design, Encoded
from ._linear import combine
from ._sample import Mask, Sample
from ._scoring import Scored

if TYPE_CHECKING:
    from ._curve import Curve
    from ._joint import Joint

_ENTRIES_AT_ONCE = 2**21


@dataclass(frozen=True)
class Estimate:
    """The linear predictor is `coefficients @ X` plus the `curves`, by term, plus the offset.

    Aliased columns have coefficient 0. `root' X` is orthonormal under the working weights.
    """

    design: Design
    coefficients: Floats
    aliased: Mask
    root: Floats
    scored: Scored
    joint: "Joint | None" = None
    curves: dict[str, "Curve"] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def df(self) -> float:
        return self.root.shape[1] + sum(curve.nonlinear_df for curve in self.curves.values())

    @property
    def covariance(self) -> Floats:
        """At unit dispersion, for the coefficients of `root' X` and then each curve's modes."""
        return np.eye(self.root.shape[1]) if self.joint is None else self.joint.covariance

    def predictor(self, encoded: Encoded, rows: int) -> Floats:
        """The linear predictor without its offset, on complete rows."""
        eta = np.empty(rows)
        for part, values in self._chunks(encoded, rows):
            eta[part] = combine(self.coefficients, self.design.matrix(values, eta[part].size))
        for block in self.design.smooths:
            eta += self.curves[block.term.label](np.concatenate(block.values(encoded)))
        return eta

    @one_blas_thread()
    def variance(self, encoded: Encoded, rows: int) -> Floats:
        """The variance of the linear predictor at unit dispersion."""
        total = np.zeros(rows)
        for block in self.design.smooths:
            total += self.curves[block.term.label].fine_variance(np.vstack(block.values(encoded)))
        for part, values in self._chunks(encoded, rows):
            pieces = [self.root.T @ self.design.matrix(values, total[part].size)]
            for block in self.design.smooths:
                pieces.append(self.curves[block.term.label].modes(np.vstack(block.values(values))))
            total[part] += _quadratic(self.covariance, np.vstack(pieces))
        return np.maximum(total, 0.0)

    @one_blas_thread()
    def contribution(
        self, block: Block, encoded: Encoded, rows: int, sample: Sample
    ) -> tuple[Floats, Floats]:
        """One term less its weighted mean over `sample`, and its variance at unit dispersion."""
        rank, shares = self.root.shape[1], sample.weights / sample.weights.sum()
        centre = block.matrix(sample.encoded, shares.size) @ shares
        value, variance, wanted = np.zeros(rows), np.zeros(rows), np.arange(rank)
        if curve := self.curves.get(block.term.label):
            x = np.vstack(block.values(encoded))
            value, variance = curve(x) - curve.mean, curve.fine_variance(x)
            wanted = np.append(wanted, curve.positions)
        covariance = self.covariance[np.ix_(wanted, wanted)]
        for part, values in self._chunks(encoded, rows):
            centred = block.matrix(values, value[part].size) - centre[:, None]
            value[part] += self.coefficients[block.columns] @ centred
            pieces = [self.root[block.columns].T @ centred]
            if curve:
                pieces.append(curve.modes(x[:, part]) - curve.mode_means[:, None])
            variance[part] += _quadratic(covariance, np.vstack(pieces))
        return value, np.maximum(variance, 0.0)

    def _chunks(self, encoded: Encoded, rows: int) -> Iterator[tuple[slice, Encoded]]:
        length = _ENTRIES_AT_ONCE // (
            self.coefficients.size + (len(self.joint.gram) if self.joint else 0)
        )
        for start in range(0, rows, length):
            part = slice(start, start + length)
            yield part, {source: values[..., part] for source, values in encoded.items()}


def _quadratic(matrix: Floats, vectors: Floats) -> Floats:
    return np.asarray(np.einsum("ji,ji->i", matrix @ vectors, vectors))
