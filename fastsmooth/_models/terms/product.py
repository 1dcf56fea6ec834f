"""Penalised regression splines in one to three predictors, whose knots multiply as the data need.

Each direction has a penalty: the roughness along it, averaged over the other predictors' values.
In products of the margins' modes, all those penalties are diagonal at once.
"""

import math
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...kernels._jit import Floats
from ...kernels._models.screens import sum_by_part
from ..core.block import Course, Leftover, Penalised, lam_for, shows_pattern
from ..core.request import Request
from .by import for_each_level, multiplied
from .cycle import read_periods
from .margin import Predictor, SplineBasis
from .ridge import RIDGE_ROWS, with_ridge

# By the number of predictors.
_LEAST_CELLS = {1: 10, 2: 5, 3: 3}
_FIRST_CELLS = {1: (4.0, 1 / 5), 2: (1.8, 1 / 7), 3: (1.4, 1 / 9)}  # A factor and a power of rows.
_GROWTH = {1: 2.0, 2: 1.6, 3: 1.4}
_MOST_KEPT = {1: 0.06, 2: 0.45, 3: 0.5}  # Of a margin's roughest mode.
_MOST_FUNCTIONS = {1: 400, 2: 900, 3: 1000}
_PARTS_OF_A_CELL = {1: 8, 2: 4, 3: 2}
_MOST_IN_ALL, _MOST_ALLOWED, _MOST_FOR_SCORING, _ROWS_PER_FUNCTION = 1500, 4000, 400, 100
_PATIENCE = {1: 4, 2: 3, 3: 2}  # Times that a pattern may add knots without adding df.
_kron: Any = np.kron


class SplineProduct(Penalised):
    """`has_margins` says whether it holds the functions of fewer than all of its predictors."""

    basis: SplineBasis
    has_margins, most_functions = True, _MOST_IN_ALL

    def __init__(self, request: Request) -> None:
        label, inputs, options = request.label, request.inputs, request.options
        self.label, self.inputs, self._df = label, inputs, options.get("df")
        count = len(inputs) - ("by" in options)
        self._levels, self._has_by = request.levels[-1], "by" in options
        self._periods = read_periods(label, options.get("period"), request.axes[:count])
        self._predictors = [
            Predictor(label, x, p) for x, p in zip(inputs, self._periods, strict=False)
        ]
        copies, (factor, power) = max(self._levels, 1), _FIRST_CELLS[count]
        self._most = min(_MOST_FUNCTIONS[count], _MOST_IN_ALL // copies, self.most_functions)
        cells = max(_LEAST_CELLS[count], round(factor * (inputs[0].size / copies) ** power))
        if self._df is not None:
            cells = max(
                cells, int(8 * self._df + 24) if count == 1 else int(2 * self._df ** (1 / count))
            )
        cells = max(min(cells, int(self._most ** (1 / count)) - 1), 3)
        if copies * (cells + 1) ** count > _MOST_ALLOWED:
            raise ValueError(
                f"{label} has {copies:,} levels, too many for a curve each; merge some, or use "
                "re(g) and re(g, slope=x)."
            )
        self._build([cells] * count)
        self._patience, self._spent = _PATIENCE[count], 0.0
        super().__init__(label, inputs, self.basis)
        self.is_chosen = self.is_free = self._df is None

    def _build(self, cells: list[int]) -> None:
        self._cells = [
            min(some, p.most_cells) for some, p in zip(cells, self._predictors, strict=True)
        ]
        self._build_on([p.edges(c) for p, c in zip(self._predictors, self._cells, strict=True)])

    def _build_on(self, edges: list[Floats]) -> None:
        margins = [p.margin(own) for p, own in zip(self._predictors, edges, strict=True)]
        modes = np.indices([margin.roughness.size for margin in margins]).reshape(len(margins), -1)
        wanted = modes.min(axis=0) > 0 if not self.has_margins else np.ones(modes.shape[1], bool)
        functions = reduce(_kron, [margin.functions for margin in margins])[:, wanted]
        roughness = np.array(
            [m.roughness[k] for m, k in zip(margins, modes[:, wanted], strict=True)]
        )
        knots = tuple(margin.knots for margin in margins)
        self.basis = self._one = SplineBasis(functions, roughness, knots, self._periods)
        if self._levels:
            self.basis = for_each_level(
                self._one, self.inputs, self._levels, self.has_margins, self._df is None
            )
        elif self._has_by:
            self.basis = multiplied(self._one, self.inputs[-1])
        modes = np.tile(modes[:, wanted], max(self._levels, 1))
        self._is_roughest = modes == modes.max(axis=1, keepdims=True)
        if self._df is None:
            self.basis = with_ridge(self.basis, self.inputs, np.count_nonzero(modes, axis=0))
        self.runs = self.basis.runs(self.inputs)
        if self.aliased is not None:
            self.drop(self.aliased)

    def choice(self) -> dict[str, Any]:
        return super().choice() | {"knots": [knots[3:-3] for knots in self.basis.knots]}

    def take_choice(self, choice: dict[str, Any]) -> None:
        edges = [p.nearest_edges(k) for p, k in zip(self._predictors, choice["knots"], strict=True)]
        if max(self._levels, 1) * math.prod(own.size for own in edges) > 4 * _MOST_ALLOWED:
            raise ValueError(f"{self.label} has too many knots.")
        self._build_on(edges)
        super().take_choice(choice)

    def drop(self, aliased: NDArray[np.bool_]) -> NDArray[np.bool_]:
        self._is_roughest = self._is_roughest[:, (kept := super().drop(aliased))]
        return kept

    def reweigh(self, weights: Floats) -> None:
        self._row_weight = float(weights.mean())

    def log_range(self, information: Floats) -> Floats:
        ranges = super().log_range(information)
        if self.basis.has_ridge:
            least, most = np.log(np.multiply(RIDGE_ROWS, self._row_weight))
            ranges[-1] = np.clip(ranges[-1], least if len(self._cells) == 1 else -np.inf, most)
        return ranges

    def own_products(self, weights: Floats) -> Floats:
        self._raw_products = self.raw_products(self, weights)
        return self.basis.from_raw(self.basis.from_raw(self._raw_products).T)

    def aim(self, gram: Floats) -> None:
        """Each level gets the df on its own, with one lam for all directions."""
        one, spectra = self._one, []
        roughness, size = one.roughness.sum(axis=0), one.raw_size
        rough, wanted = (
            roughness > 0,
            (self._df or 0.0) - np.count_nonzero(roughness == 0) + self.has_margins,
        )
        for first in range(0, len(self._raw_products), size):
            own = one.from_raw(
                one.from_raw(self._raw_products[first : first + size, first : first + size]).T
            )
            across = own[np.ix_(~rough, rough)]
            left = (
                own[np.ix_(rough, rough)]
                - across.T @ np.linalg.lstsq(own[np.ix_(~rough, ~rough)], across, 1e-12)[0]
            )
            values, vectors = np.linalg.eigh(left)
            is_real = values > 1e-11 * np.diag(own).max()
            root = vectors[:, is_real] * np.sqrt(values[is_real]) / np.sqrt(roughness[rough, None])
            spectra.append(np.linalg.svd(root, compute_uv=False) ** 2 + 1e-300)
        if self.lams.size == len(self._cells):
            wanted, spectra = wanted * len(spectra), [np.concatenate(spectra)]
        self.lams = np.repeat([lam_for(some, wanted) for some in spectra], len(self._cells))

    def adapt(self, leftover: Leftover, state: Floats, dfs: Floats) -> bool:
        count, most = len(self._cells), self._most
        if not leftover.is_linear:
            affordable = max(_MOST_FOR_SCORING, self.inputs[0].size // _ROWS_PER_FUNCTION)
            most = min(most, affordable, 2 * affordable // max(self._levels, 1))
        most = min(most, self.inputs[0].size // max(self._levels, 1))
        has_room = np.less(self._cells, [p.most_cells for p in self._predictors])
        if not has_room.any() or 1.2 * math.prod(c + 1 for c in self._cells) > most:
            return False
        grows = has_room & [
            dfs[row].max(initial=0) > _MOST_KEPT[count] for row in self._is_roughest
        ]
        self._patience -= dfs.sum() < 1.1 * self._spent + 1
        self._spent = float(dfs.sum())
        if not grows.any():
            if self._patience <= 0 or not self._has_detail(leftover):
                return False
            # The likelihood has a second maximum at a flat term, which a smooth start would find.
            grows, self._first_share, self.lams = has_room, 0.7, np.nan * self.lams
        room = (most / math.prod(c + 1 for c in self._cells)) ** (1 / grows.sum())
        factors = np.where(grows, min(_GROWTH[count], room), 1.0)
        cells = [
            max(int((c + 1) * f) - 1, c + (f > 1))
            for c, f in zip(self._cells, factors, strict=True)
        ]
        self._build(cells)
        return True

    def _has_detail(self, leftover: Leftover) -> bool:
        """Whether the residuals differ between the parts of the cells."""
        runs, count = self.runs, len(self._cells)
        parts, (residual, weights, *_) = _PARTS_OF_A_CELL[count], leftover
        multiplier = np.empty(0)
        if self._has_by and not self._levels:
            runs, multiplier = self._one.runs(self.inputs[:-1]), self.inputs[-1] / self.basis.unit
        sums = np.zeros((self.basis.raw_size * parts**count, 3))
        sum_by_part(runs, parts, multiplier, residual, weights, sums)
        sums[:, 2] *= leftover.scatter * self.inflation
        halves = sums.reshape(-1, *[2, parts // 2] * count, 3)
        coarser = halves.sum(axis=tuple(range(2, 2 * count + 1, 2))).reshape(-1, 3)
        return shows_pattern(sums) or shows_pattern(coarser)

    def straight_columns(self) -> list[Floats]:
        if not self.has_margins:
            return []
        *_, by = self.inputs
        if self._has_by and not self._levels:
            return [by]
        means = [1.0 * (by == level) for level in range(self._levels * (self._levels < 50))]
        return means + [x for x, p in zip(self.inputs, self._periods, strict=False) if not p]

    def courses(self) -> list[Course]:
        series: Any = self.inputs[-1] if self._levels else None
        return [
            Course(k, x % period if period else x, series, period)
            for k, (x, period) in enumerate(zip(self.inputs, self._periods, strict=False))
        ]

    def settings(self, weight_unit: float) -> dict[str, float]:
        if self.lams.size - self.basis.has_ridge > 1:
            return {}
        width, unit = float(np.ptp(self.basis.knots[0])), self.basis.unit
        return {"lam": float(self.lams[0]) * width * weight_unit * width * width * unit * unit}
