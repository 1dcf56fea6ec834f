"""The waterfall plot of a decomposition."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from .._inputs import check_choice
from ..basis._basis import read_count
from .decomposition import Decomposition

_KINDS = {"mix": ("C0", "mix: the share changed"), "rate": ("C1", "rate: the effect changed")}


def plot_waterfall(change: Decomposition, ax: Any, by: str, most: int) -> Any:
    check_choice(by, "by", ("level", "variable"))
    table = change.table if by == "level" else change.variables
    bars = _bars(table, read_count(most, "most", 1))
    if ax is None:
        ax = plt.figure(figsize=(8.5, 1.8 + 0.33 * len(bars)), layout="constrained").add_subplot()
    ends = change.mean_1 + np.cumsum(np.r_[0.0, bars["size"]])
    places = np.arange(1, len(bars) + 1)
    for kind, (colour, meaning) in _KINDS.items():
        rows = (bars["kind"] == kind).to_numpy()
        label = f"{meaning} ({getattr(change, kind):+.3g})"
        sizes = bars["size"][rows]
        ax.barh(places[rows], sizes, 0.7, ends[:-1][rows], color=colour, label=label)
    ax.vlines(ends, np.r_[0, places - 0.35], np.r_[places + 0.35, len(bars) + 1], "0.3", lw=0.8)
    ax.plot([change.mean_1, change.mean_2], [0, len(bars) + 1], "ko")
    # Two significant digits in the largest bar, and as many decimals in the others.
    largest = bars["size"].abs().max() if len(bars) else 1.0
    digits = 1 - int(np.floor(np.log10(largest)))
    form = f".{digits}f" if 0 <= digits < 7 else ".2g"
    texts = [
        f"{change.mean_1:.4g}",
        *(f"{s:+{form}}" for s in bars["size"]),
        f"{change.mean_2:.4g}",
    ]
    rights = np.r_[change.mean_1, np.maximum(ends[:-1], ends[1:]), change.mean_2]
    for place, (text, right) in enumerate(zip(texts, rights, strict=True)):
        ax.annotate(text, (right, place), (6, 0), textcoords="offset points", va="center")
    labels = ["Mean before", *bars["label"], "Mean after"]
    ax.set_yticks(range(len(labels)), labels, parse_math=False)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.use_sticky_edges = False
    ax.margins(x=0.12)
    ax.set_title(f"{change.formula}: change of {change.total:+.3g}", parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.07), frameon=False)
    return ax


def _bars(table: pd.DataFrame, most: int) -> pd.DataFrame:
    """The mix and then the rate of each row, largest first, each followed by its small change."""
    sizes = np.abs(table[["mix", "rate"]].to_numpy()).ravel()
    least = max(np.sort(sizes)[::-1][:most][-1], 1e-12 * sizes.max(), 1e-300)
    bars = []
    for kind in _KINDS:
        ordered = table.sort_values(kind, key=np.abs, ascending=False)
        large = ordered[kind].abs() >= least
        for name, row in ordered[large].iterrows():
            bars.append((kind, f"{name}{_detail(row, kind)}", row[kind]))
        if abs(rest := ordered[kind][~large].sum()) > 1e-12 * sizes.max():
            bars.append((kind, f"all other {kind}", rest))
    return pd.DataFrame(bars, columns=["kind", "label", "size"])


def _detail(row: pd.Series, kind: str) -> str:
    column, word = ("share", "share") if kind == "mix" else ("estimate", "effect")
    if f"{column}_1" not in row:
        return ""
    note = f" ({row['note']})" if row["note"] else ""
    return f": {word} {row[f'{column}_1']:.3g} → {row[f'{column}_2']:.3g}{note}"
