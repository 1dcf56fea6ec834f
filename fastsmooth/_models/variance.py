"""The variance, at unit dispersion, of the linear predictor or of some of its terms."""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from ..kernels._jit import Floats
from ..kernels._models.runs import add_forms, add_values
from .blas import one_blas_thread
from .estimate import Estimate, FittedTerm, chunks
from .formula.design import Block, Encoded
from .formula.sample import Observations

_FEW_ROWS = 300


class Variance:
    """Of the whole linear predictor, or of one `block` less its mean over `sample`."""

    def __init__(
        self, estimate: Estimate, block: Block | None = None, sample: Observations | None = None
    ) -> None:
        self._estimate, self._block, self._sample = estimate, block, sample
        blocks = estimate.design.smooths if block is None else [block] * bool(block.term.smooth)
        self._terms = [(block, estimate.terms[block.term.label]) for block in blocks]
        self._joint = estimate.joint
        self._root = estimate.root if block is None else estimate.root[block.columns]
        self.size = estimate.rank if self._joint is None else len(self._joint.gram)
        self._shift = np.zeros(self.size)
        for _, term in self._terms * (block is not None):
            if term.place:
                self._shift[term.place] = -term.means

    @one_blas_thread()
    def __call__(self, encoded: Encoded, rows: int) -> Floats:
        is_dense = rows < _FEW_ROWS or any(term.place is None for _, term in self._terms)
        total = np.empty(rows)
        for part, values in chunks(encoded, rows, self.size if is_dense else len(self._root)):
            count = part.stop - part.start
            if is_dense and self._joint:
                table, own = self.table(values, count)
                total[part] = own + self.of_rows(table)
            else:
                total[part] = self._by_forms(values, count)
        for block, term in self._terms:
            inputs = block.inputs(encoded)
            if np.any(unseen := term.basis.unseen(inputs)):
                total += unseen * term.inflation / term.lams[0] / self._estimate.weight_unit
            fine = _fine_variance(term, inputs) * self._estimate.level / self._estimate.weight_unit
            for spread in self._estimate.spreads:
                fine *= spread(inputs[spread.input]) if spread.label == block.term.label else 1
            total += fine
        return np.maximum(total, 0.0)

    def _columns(self, encoded: Encoded, rows: int) -> Floats:
        if self._block is None or self._sample is None:
            return self._estimate.design.matrix(encoded, rows)
        return self._sample.centred(self._block, encoded)

    def table(self, encoded: Encoded, rows: int) -> tuple[Floats, Floats]:
        """Each row's loadings on the joint system, and the variance that the sparse block adds."""
        table, sparse = np.tile(self._shift, (rows, 1)), dict[str, Any]()
        table[:, : self._estimate.rank] = self._columns(encoded, rows).T @ self._root
        for block, term in self._terms:
            if term.place:
                table[:, term.place] += term.basis.tabulate(block.inputs(encoded))
            else:
                sparse[block.term.label] = term.basis, block.inputs(encoded)
        eliminated = self._estimate.eliminated
        own = eliminated.reduce(table, sparse) if eliminated else np.zeros(rows)
        return table, own / self._estimate.weight_unit

    def of_rows(self, table: Floats) -> Floats:
        joint = self._joint
        weighed = table if joint is None else table @ joint.covariance
        return np.asarray(np.einsum("ij,ij->i", weighed, table) / self._estimate.weight_unit)

    def _by_forms(self, encoded: Encoded, rows: int) -> Floats:
        """The functions are never tabulated, so a row costs the same however many there are."""
        estimate, rank = self._estimate, self._estimate.rank
        axes, turn = np.eye(rank), self._root.T
        if len(self._root) < rank:
            axes, turn = np.linalg.qr(turn)
        columns = turn @ self._columns(encoded, rows)
        if self._joint is None:
            return np.asarray(np.einsum("ji,ji->i", columns, columns) / estimate.weight_unit)
        loadings = np.vstack([axes, np.zeros((self.size - rank, axes.shape[1]))])
        if self._shift.any():
            columns, loadings = np.vstack([columns, np.ones(rows)]), np.c_[loadings, self._shift]
        covariance = self._joint.covariance
        crosses = covariance @ loadings
        total = np.einsum("ji,ji->i", loadings.T @ crosses @ columns, columns)
        parts = [
            (t.basis, t.place, t.basis.runs(block.inputs(encoded))) for block, t in self._terms
        ]
        for basis, place, runs in parts:
            for column, raw in zip(columns, basis.to_raw(crosses[place]).T, strict=True):
                add_values(runs, 2 * raw, values := np.zeros(rows))
                total += column * values
        for one, other in combinations_with_replacement(parts, 2):
            shared = covariance[one[1], other[1]] * (1 if one is other else 2)
            raw = one[0].to_raw(other[0].to_raw(shared.T).T)
            add_forms(one[2], other[2], np.ascontiguousarray(raw), total)
        return np.asarray(total / estimate.weight_unit)


def _fine_variance(term: FittedTerm, inputs: Any) -> Floats | float:
    """The variance of an exact smoother on its own that its coarse space misses."""
    if (curve := term.curve) is None:
        return 0.0
    variance, runs = curve.variance(np.array(inputs)), term.basis.runs(inputs)
    if 4 * variance.size < len(curve.modes):  # Only the raw columns of these rows are needed.
        wanted = (runs.start[:, None] + np.arange(4)).ravel()
        modes, runs = (
            curve.modes[wanted],
            runs._replace(start=np.arange(0, wanted.size, 4, dtype=np.uint32)),
        )
    else:
        modes = curve.modes
    add_forms(runs, runs, -modes @ curve.lone @ modes.T, variance)
    return variance * term.inflation
