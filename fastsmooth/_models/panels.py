"""What to draw for each term of a model, as plain data."""

from typing import Any

import numpy as np
import pandas as pd

from .._data.inputs import NUMBERS, Axis, check_choice, read_predictor
from .._plots.terms import Along, Panel, SurfacePanel, Trace, some_rows
from ..kernels._jit import Floats
from .fitted import Fitted
from .formula.design import Block
from .formula.table import Table, holds_labels
from .formula.variable import gaps, show
from .variance import Variance

_CURVE_POINTS = 400
_SURFACE_POINTS = 45


def make_panels(
    fit: Fitted, table: Table, terms: Any, multiple: float, residuals: bool
) -> list[Panel | SurfacePanel]:
    """`table` holds the fitted rows. A band reaches this `multiple` of the standard error."""
    blocks = {block.term.label: block for block in fit.sample.design.blocks}
    labels = list(blocks) if terms is None else [terms] if isinstance(terms, str) else list(terms)
    for label in labels:
        check_choice(label, "terms", blocks)
    if not labels:
        raise ValueError(f"{fit.sample.design.formula.text!r} has no terms to draw.")
    frame, working = pd.DataFrame(table.columns), fit.working().residual if residuals else None
    return [_TermView(fit, blocks[label], frame, multiple).panel(working) for label in labels]


class _TermView:
    """One term, as a function of the data's columns: some `numbers`, and any `groups`."""

    def __init__(self, fit: Fitted, block: Block, table: pd.DataFrame, multiple: float) -> None:
        self.fit, self.block, self.table, self.multiple = fit, block, table, multiple
        # Steps and thresholds of a number are drawn against that number.
        self.groups = [
            name
            for name in block.term.columns
            if holds_labels(table[name].dtype)
            or any(v.is_declared and name in v.expression.columns.values() for v in block.variables)
        ]
        self.numbers = [name for name in block.term.columns if name not in self.groups]
        self.has_grid = all(variable.carries_over for variable in block.variables)

    def panel(self, working: Floats | None) -> Panel | SurfacePanel:
        sample, label = self.fit.sample, self.block.term.label
        if self.has_grid and len(self.numbers) == 2 and not self.groups:
            return self._surface()
        partial = None
        if working is not None:
            partial = working + self.fit.estimate.term(self.block, sample.encoded, sample)
        if self.has_grid and not self.numbers and all(v.levels for v in self.block.variables):
            return self._levels(partial)
        along = self._along((self.numbers or self.groups)[0])
        if self.has_grid and len(self.numbers) == 1:
            return Panel(label, "curves", along, self._curves(along), partial)
        shown = some_rows(len(self.table))
        trace = Trace(along.rows[shown], *self._with_band(sample.encoded, shown))
        return Panel(label, "points", along, [trace], partial)

    def _along(self, name: str) -> Along:
        rows, axis = _positions(self.table[name])
        return Along(name, axis, rows)

    def _levels(self, partial: Floats | None) -> Panel:
        encoded = self.fit.sample.encoded
        first, position = self._cells(self.block.values(encoded))
        trace = Trace(np.arange(first.size, dtype=float), *self._with_band(encoded, first))
        pairs = zip(self.block.variables, self.block.values(encoded), strict=True)
        columns = [[show((v.levels or [])[k]) for k in codes[first]] for v, codes in pairs]
        names = [":".join(parts) for parts in zip(*columns, strict=True)]
        along = Along("", NUMBERS, position)
        return Panel(self.block.term.label, "levels", along, [trace], partial, names)

    def _curves(self, along: Along) -> list[Trace]:
        first, position = self._cells([self.table[g].factorize(True)[0] for g in self.groups])
        traces = []
        for cell, row in enumerate(first):
            grid = _grid(self.table[along.name][position == cell], _CURVE_POINTS)
            name = ":".join(map(show, self.table[self.groups].iloc[row])) if self.groups else None
            both = self._at(self.table.iloc[np.full(len(grid), row)], {along.name: grid})
            traces.append(Trace(along.axis.read(grid, along.name), *both, name))
        return traces

    def _surface(self) -> SurfacePanel:
        across, up = map(self._along, self.numbers)
        first, second = (_grid(self.table[name], _SURFACE_POINTS) for name in self.numbers)
        j, i = np.indices((len(second), len(first))).reshape(2, -1)
        changes = {across.name: first.iloc[i], up.name: second.iloc[j]}
        values = self._at(self.table.iloc[np.zeros_like(i)], changes)[0].reshape(len(second), -1)
        x, y = across.axis.read(first, across.name), up.axis.read(second, up.name)
        return SurfacePanel(self.block.term.label, across, up, x, y, values)

    def _cells(self, codes: list[Any]) -> tuple[Any, Any]:
        """The first row with each combination of `codes`, and each row's combination."""
        cell = np.zeros(len(self.table), np.int64)
        for code in codes:
            cell = cell * (code.max() + 1) + code
        _, first, position = np.unique(cell, return_index=True, return_inverse=True)
        return first, position

    def _at(self, rows: pd.DataFrame, changes: dict[str, pd.Series]) -> tuple[Floats, Floats]:
        table = rows.reset_index(drop=True)
        for name, values in changes.items():
            table[name] = values.reset_index(drop=True)
        grid = Table(dict(table.items()), len(table))
        encoded = {v.expression.source: v.apply(grid, False) for v in self.block.variables}
        known = ~np.logical_or.reduce([gaps(values) for values in encoded.values()])
        both = np.full((2, len(table)), np.nan)
        both[:, known] = self._with_band(encoded, np.flatnonzero(known))
        return both[0], both[1]

    def _with_band(self, encoded: dict[str, Any], rows: Any) -> tuple[Floats, Floats]:
        """The term at some of the encoded rows, and half the width of its band."""
        fit, part = self.fit, {source: v[..., rows] for source, v in encoded.items()}
        variance = Variance(fit.for_bands, self.block, fit.sample)(part, rows.size)
        half = self.multiple * fit.sigma * np.sqrt(variance)
        return fit.estimate.term(self.block, part, fit.sample), half


def _positions(column: pd.Series) -> tuple[Floats, Axis]:
    """Where each row goes on an axis. Labels go by their rank."""
    if holds_labels(column.dtype):
        return column.factorize(True)[0].astype(float), NUMBERS
    return read_predictor(column, str(column.name))


def _grid(column: pd.Series, count: int) -> pd.Series:
    """Even steps over the range of a column of numbers, dates or durations."""
    low, high = column.min(), column.max()
    if column.dtype.kind == "f":
        return pd.Series(np.linspace(low, high, count))
    return pd.Series(
        [low + type(high - low)((high - low) * share) for share in np.linspace(0, 1, count)]
    )
