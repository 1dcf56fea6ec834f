"""The waterfall plot of a decomposition."""

from textwrap import fill
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from .._data.text import number
from ..kernels._jit import Floats
from .curve import CURVE_COLOUR, DATA_COLOUR

_KINDS = {
    "mix": (DATA_COLOUR, "mix: the rows changed"),
    "rate": (CURVE_COLOUR, "rate: the effects changed"),
}


class Change(NamedTuple):
    """`table` has the mix and rate of each bar. The columns of the `factors` are indicators."""

    formula: str
    mean_1: float
    mean_2: float
    total: float
    mix: float
    rate: float
    table: pd.DataFrame
    factors: frozenset[str]


def plot_waterfall(change: Change, ax: Any, most: int) -> Any:
    bars = _bars(change.table, most, change.factors)
    if ax is None:
        ax = plt.figure(figsize=(8.5, 2 + 0.33 * len(bars)), layout="constrained").add_subplot()
    ends = change.mean_1 + np.cumsum(np.r_[0.0, bars["size"]])
    places = np.arange(1, len(bars) + 1)
    for kind, (colour, meaning) in _KINDS.items():
        rows = (bars["kind"] == kind).to_numpy()
        label = f"{meaning} ({number(getattr(change, kind), 3, '+')})"
        sizes = bars["size"][rows]
        ax.barh(places[rows], sizes, 0.7, ends[:-1][rows], color=colour, label=label)
    ax.vlines(ends, np.r_[0, places - 0.35], np.r_[places + 0.35, len(bars) + 1], "0.3", lw=0.8)
    ax.plot([change.mean_1, change.mean_2], [0, len(bars) + 1], "ko")
    texts = _amounts(change, bars["size"].to_numpy())
    rights = np.r_[change.mean_1, np.maximum(ends[:-1], ends[1:]), change.mean_2]
    for place, (text, right) in enumerate(zip(texts, rights, strict=True)):
        ax.annotate(text, (right, place), (6, 0), textcoords="offset points", va="center")
    labels = ["Mean before", *bars["label"], "Mean after"]
    ax.set_yticks(range(len(labels)), labels, parse_math=False)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.use_sticky_edges = False
    ax.margins(x=0.12)
    ax.set_title(
        f"{fill(change.formula, 60)}\nChange of {number(change.total, 3, '+')}", parse_math=False
    )
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.07), frameon=False)
    return ax


def _bars(table: pd.DataFrame, most: int, factors: frozenset[str]) -> pd.DataFrame:
    """The mix and then the rate of each row, largest first, each followed by its small change."""
    sizes = np.abs(table[["mix", "rate"]].to_numpy()).ravel()
    least = max(np.sort(sizes)[::-1][:most][-1], 1e-12 * sizes.max(), 1e-300)
    bars = []
    for kind in _KINDS:
        ordered = table.sort_values(kind, key=np.abs, ascending=False)
        large = ordered[kind].abs() >= least
        for name, row in ordered[large].iterrows():
            bars.append((kind, f"{name}{_detail(row, kind, factors)}", row[kind]))
        if abs(rest := ordered[kind][~large].sum()) > 1e-12 * sizes.max():
            bars.append((kind, f"all other {kind}", rest))
    return pd.DataFrame(bars, columns=["kind", "label", "size"])


def _amounts(change: Change, sizes: Floats) -> list[str]:
    """The means and the bars, all with the decimals that give the largest bar two digits."""
    largest = np.abs(sizes).max() if sizes.size else 1.0
    decimals = max(1 - int(np.floor(np.log10(largest))), 0)
    form = f",.{decimals}f" if 1e-6 < largest < 1e12 else ".3g"
    steps = (f"{size:+{form}}" for size in sizes)
    return [f"{change.mean_1:{form}}", *steps, f"{change.mean_2:{form}}"]


def _detail(row: pd.Series, kind: str, factors: frozenset[str]) -> str:
    if "variable" not in row:
        return ""
    column = "share" if kind == "mix" else "estimate"
    words = ("share", "effect") if row["variable"] in factors else ("mean", "slope")
    word = "" if row["variable"] == "Intercept" else f"{words[kind == 'rate']} "
    first, second = (number(row[f"{column}_{period}"], 3) for period in (1, 2))
    return f": {word}{first} → {second}" + (f" ({row['note']})" if row["note"] else "")
