"""What a fit finds, and the values and variances that follow from it on any rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from ..kernels._jit import Floats, Ints
from .additive.curve import Curve
from .additive.grid import Expansion
from .additive.joint import Joint
from .blas import one_blas_thread
from .formula.design import Block, Design, Encoded
from .formula.sample import Mask, Sample
from .linear import combine
from .scoring import Scored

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
    joint: Joint | None = None
    curves: dict[str, Curve] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def df(self) -> float:
        return len(self.root.T) + sum(curve.nonlinear_df for curve in self.curves.values())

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

    def variance(self, encoded: Encoded, rows: int) -> Floats:
        """The variance of the linear predictor at unit dispersion."""
        return self._variance(self.design.matrix, self.root, self.design.smooths, encoded, rows)

    def term(self, block: Block, encoded: Encoded, sample: Sample) -> Floats:
        """One term less its weighted mean over `sample`."""
        value = combine(self.coefficients[block.columns], sample.centred(block, encoded))
        if curve := self.curves.get(block.term.label):
            value += curve(np.vstack(block.values(encoded))) - curve.mean
        return value

    def term_variance(self, block: Block, encoded: Encoded, sample: Sample) -> Floats:
        """That of `term`, at unit dispersion."""
        root, smooths = self.root[block.columns], [block] if block.term.smooth else []
        return self._variance(
            lambda values, _: sample.centred(block, values),
            root,
            smooths,
            encoded,
            block.rows(encoded),
            True,
        )

    @one_blas_thread()
    def _variance(
        self,
        matrix: Callable[[Encoded, int], Floats],
        root: Floats,
        smooths: list[Block],
        encoded: Encoded,
        rows: int,
        centred: bool = False,
    ) -> Floats:
        """For the sum of the columns that `matrix` gives, which have this `root`, and `smooths`."""
        covariance, rank, total = self.covariance, root.shape[1], np.zeros(rows)
        coarse: list[tuple[Expansion, Ints]] = []
        for block in smooths:
            curve, x = self.curves[block.term.label], np.vstack(block.values(encoded))
            total += curve.fine_variance(x)
            coarse.append((modes := curve.modes(x, centred), curve.positions))
            for other, positions in coarse:
                shared = covariance[np.ix_(curve.positions, positions)]
                modes.add_form(shared if other is modes else 2 * shared, other, total)
        crosses = [2 * root @ covariance[:rank, positions] for _, positions in coarse]
        for part, values in self._chunks(encoded, rows):
            columns = matrix(values, total[part].size)
            turned = root.T @ columns
            weighed = turned if self.joint is None else covariance[:rank, :rank] @ turned
            total[part] += np.einsum("ji,ji->i", weighed, turned)
            for (modes, _), cross in zip(coarse, crosses, strict=True):
                for column, coefficients in zip(columns, cross, strict=True):
                    total[part] += column * modes.combine(coefficients, part)
        return np.maximum(total, 0.0)

    def _chunks(self, encoded: Encoded, rows: int) -> Iterator[tuple[slice, Encoded]]:
        length = _ENTRIES_AT_ONCE // self.coefficients.size
        for start in range(0, rows, length):
            part = slice(start, start + length)
            yield part, {source: values[..., part] for source, values in encoded.items()}
