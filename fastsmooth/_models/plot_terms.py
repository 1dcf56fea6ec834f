"""A panel for each term of a model."""

from dataclasses import dataclass
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from .._data.inputs import NUMBERS, Axis, check_choice, read_predictor
from .._plots.curve import CURVE_COLOUR, DATA_COLOUR, draw_data, for_display, label_x, literal
from ..kernels._jit import Floats
from .formula.design import Block
from .formula.table import Table, holds_labels
from .formula.variable import gaps, show
from .model import Model

_MOST_POINTS = 4000
_MOST_LABELS = 30
_CURVE_POINTS = 400
_SURFACE_POINTS = 45


@dataclass(frozen=True)
class Style:
    multiple: float  # Of the standard error, in a band.
    residuals: bool
    rug: bool
    surface: bool


def plot_terms(model: Model, terms: Any, ax: Any, style: Style) -> Any:
    blocks = {block.term.label: block for block in model._sample.design.blocks}
    labels = list(blocks) if terms is None else [terms] if isinstance(terms, str) else list(terms)
    for label in labels:
        check_choice(label, "terms", blocks)
    if not labels:
        raise ValueError(f"{model.formula!r} has no terms to draw.")
    table = pd.DataFrame(model._table.where(model._sample.used).columns)
    panels = [_Panel(model, blocks[label], table, style) for label in labels]
    axes = _new_axes(panels) if ax is None else np.ravel(ax)
    if len(axes) < len(panels):
        raise ValueError(f"ax holds {len(axes)} axes for {len(panels)} terms; pass one for each.")
    for panel, own in zip(panels, axes, strict=False):
        panel.draw(own)
    return axes


def _new_axes(panels: list["_Panel"]) -> Any:
    across = len(panels) if len(panels) < 4 else 2 if len(panels) == 4 else 3
    down = -(-len(panels) // across)
    figure = plt.figure(figsize=(4.2 * across, 3.8 * down), layout="constrained")
    kinds = ["3d" if panel.is_surface and panel.style.surface else None for panel in panels]
    return np.array(
        [figure.add_subplot(down, across, k + 1, projection=kind) for k, kind in enumerate(kinds)]
    )


class _Panel:
    """One term, as a function of the data's columns: at most two `numbers`, and any `groups`."""

    def __init__(self, model: Model, block: Block, table: pd.DataFrame, style: Style) -> None:
        self.model, self.block, self.table, self.style = model, block, table, style
        # Steps and thresholds of a number are drawn against that number.
        self.groups = [
            name
            for name in block.term.columns
            if holds_labels(table[name].dtype)
            or any(v.is_declared and name in v.expression.columns.values() for v in block.variables)
        ]
        self.numbers = [name for name in block.term.columns if name not in self.groups]
        self.has_grid = all(variable.carries_over for variable in block.variables)
        self.is_surface = self.has_grid and len(self.numbers) == 2 and not self.groups
        self.shown = np.random.default_rng(0).permutation(len(table))[:_MOST_POINTS]

    def draw(self, ax: Any) -> None:
        if self.is_surface:
            self._draw_surface(ax)
            return
        if self.has_grid and not self.numbers and all(v.levels for v in self.block.variables):
            x, axis = self._draw_levels(ax), NUMBERS
        else:
            name = (self.numbers or self.groups)[0]
            x, axis = _positions(self.table[name])
            if self.has_grid and len(self.numbers) == 1:
                self._draw_curves(ax, name, axis)
            else:
                shown, values = for_display(axis, x[self.shown]), self._at_rows(self.shown)[0]
                ax.plot(shown, values, ".", color=CURVE_COLOUR, ms=3, zorder=3)
            label_x(ax, axis, name)
        if self.style.residuals:
            sample, estimate = self.model._sample, self.model._estimate
            working, _ = self.model._family.linearise(sample.y, self.model._eta)
            draw_data(ax, axis, x, working + estimate.term(self.block, sample.encoded, sample))
        if self.style.rug:
            shown, foot = for_display(axis, x[self.shown]), np.full(self.shown.size, 0.015)
            ax.plot(shown, foot, "|", c=DATA_COLOUR, alpha=0.25, transform=ax.get_xaxis_transform())
        ax.set_ylabel(literal(f"Effect of {self.block.term.label}"))

    def _draw_levels(self, ax: Any) -> Floats:
        first, position = self._cells(self.block.values(self.model._sample.encoded))
        value, half = self._at_rows(first)
        ax.errorbar(
            np.arange(first.size), value, half, fmt="o", c=CURVE_COLOUR, capsize=4, zorder=3
        )
        variables = self.block.variables
        codes = [values[first] for values in self.block.values(self.model._sample.encoded)]
        columns = [
            [show((v.levels or [])[k]) for k in c] for v, c in zip(variables, codes, strict=True)
        ]
        names = [":".join(parts) for parts in zip(*columns, strict=True)]
        every = -(-first.size // _MOST_LABELS)
        slant = _slant(ax, names[::every])
        ax.set_xticks(range(0, first.size, every), names[::every], parse_math=False, **slant)
        ax.tick_params("x", pad=6)
        ax.set_xlim(-0.6, first.size - 0.4)
        jitter = np.random.default_rng(1).uniform(-0.3, 0.3, position.size)
        return np.asarray(position + jitter)

    def _draw_curves(self, ax: Any, name: str, axis: Axis) -> None:
        first, position = self._cells([self.table[g].factorize(True)[0] for g in self.groups])
        for cell, row in enumerate(first):
            grid = _grid(self.table[name][position == cell], _CURVE_POINTS)
            value, half = self._at(self.table.iloc[np.full(len(grid), row)], {name: grid})
            shown = for_display(axis, axis.read(grid, name))
            colour = f"C{cell}" if self.groups else CURVE_COLOUR
            ax.plot(shown, value, color=colour, linewidth=1.8, zorder=3)
            ax.fill_between(shown, value - half, value + half, fc=(colour, 0.25), lw=0, zorder=2.5)
        if self.groups and first.size <= 12:
            names = [":".join(map(show, self.table[self.groups].iloc[row])) for row in first]
            for text in ax.legend(ax.lines[-first.size :], names, fontsize="small").get_texts():
                text.set_parse_math(False)

    def _draw_surface(self, ax: Any) -> None:
        across, up = (_grid(self.table[name], _SURFACE_POINTS) for name in self.numbers)
        j, i = np.indices((len(up), len(across))).reshape(2, -1)
        changes = dict(zip(self.numbers, [across.iloc[i], up.iloc[j]], strict=True))
        value = self._at(self.table.iloc[np.zeros_like(i)], changes)[0].reshape(len(up), -1)
        (x, x_axis), (y, y_axis) = _positions(across), _positions(up)
        if ax.name == "3d":
            ax.plot_surface(*np.meshgrid(x, y), value, cmap="viridis", lw=0.2, edgecolor="0.3")
        else:
            filled = ax.contourf(for_display(x_axis, x), for_display(y_axis, y), value, levels=12)
            ax.figure.colorbar(filled, ax=ax)
            if self.style.rug:
                rows = (_positions(self.table[name].iloc[self.shown]) for name in self.numbers)
                ax.plot(*(for_display(axis, v) for v, axis in rows), "k.", ms=1.5, alpha=0.3)
        label_x(ax, NUMBERS if ax.name == "3d" else x_axis, self.numbers[0])
        ax.set_ylabel(literal(self.numbers[1]))
        ax.set_title(literal(self.block.term.label), fontsize="medium")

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

    def _at_rows(self, rows: Any) -> tuple[Floats, Floats]:
        return self._with_band(self.model._sample.encoded, rows)

    def _with_band(self, encoded: dict[str, Any], rows: Any) -> tuple[Floats, Floats]:
        """The term at some of the encoded rows, and half the width of its band."""
        model, part = self.model, {source: v[..., rows] for source, v in encoded.items()}
        variance = model._estimate.term_variance(self.block, part, model._sample)
        half = self.style.multiple * model.sigma * np.sqrt(variance)
        return model._estimate.term(self.block, part, model._sample), half


def _positions(column: pd.Series) -> tuple[Floats, Axis]:
    """Where each row goes on an axis. Labels go by their rank."""
    if holds_labels(column.dtype):
        return column.factorize(True)[0].astype(float), NUMBERS
    return read_predictor(column, str(column.name))


def _slant(ax: Any, labels: list[str]) -> dict[str, Any]:
    """Upright tick labels if the longest fits in its share of the axis, and else slanted ones."""
    points = 72 * ax.get_position().width * ax.figure.get_figwidth() / (len(labels) + 0.2)
    size = ax.get_xticklabels()[0].get_size() if ax.get_xticklabels() else 10.0
    if 0.62 * size * max(map(len, labels)) < points:
        return {}
    angle = 30 if points > 2.4 * size else 60 if points > 1.3 * size else 90
    style = {"rotation": angle, "ha": "right", "va": "center", "rotation_mode": "anchor"}
    return style | {"size": min(size, points)}


def _grid(column: pd.Series, count: int) -> pd.Series:
    """Even steps over the range of a column of numbers, dates or durations."""
    low, high = column.min(), column.max()
    if column.dtype.kind == "f":
        return pd.Series(np.linspace(low, high, count))
    return pd.Series(
        [low + type(high - low)((high - low) * share) for share in np.linspace(0, 1, count)]
    )
