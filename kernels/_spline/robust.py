"""Bisquare weights for many series, whose rows may lack a y or a weight.

The new weights, `w`, have the layout of y.
"""

from typing import Any

import numpy as np

from .._jit import Floats, inner_kernel, kernel, step
from .._reweighting import raised_floors, reweigh, rounding_level
from .series import Rows, Series, weight_of


@step
def own_rows(values: Floats, one: Any) -> Floats:
    return values[one["y_first"] : one["y_first"] + one["count"]]


@inner_kernel
def _usable(rows: Rows, one: Any, values: Floats, room: Floats) -> Floats:
    """A series' values at its usable rows."""
    if not values.size:
        return values
    own = own_rows(values, one)
    if one["used"] == one["count"]:
        return own
    kept = 0
    for i in range(own.size):
        room[kept] = own[i]
        kept += weight_of(rows, one, i) > 0.0
    return room[:kept]


@step
def room_for(series: Series, arrays: int) -> Floats:
    longest = 0
    for s in range(series.size):
        longest = max(longest, series[s]["count"])
    return np.empty((arrays, longest + 1))


@kernel
def bisquare_weights(
    rows: Rows, series: Series, fitted: Floats, floors: Floats, scales: Floats, w: Floats
) -> Floats:
    """Reweigh the series whose `scales` are not NaN, and note their new scale.

    Returns a y of each that is no outlier; NaN if its weights stand, as its rows fit exactly.
    """
    centres, room = np.empty(series.size), room_for(series, 5)
    for s in range(series.size):
        one, centres[s] = series[s], np.nan
        if not scales[s] >= 0.0:
            continue
        y, g = _usable(rows, one, rows.y, room[0]), _usable(rows, one, fitted, room[1])
        least, sizes, new = (
            _usable(rows, one, floors, room[2]),
            room[3, : y.size],
            room[4, : y.size],
        )
        scale = reweigh(y, g, y[:0], rounding_level(g), least, sizes, new)
        if not scale:
            continue
        x, own = rows.x[one["x_first"] :][: one["count"]], own_rows(w, one)
        if one["used"] < one["count"]:
            kept = y.size
            for i in range(own.size - 1, -1, -1):
                usable = weight_of(rows, one, i) > 0.0
                kept -= usable
                room[4, i] = room[4, kept] if usable else 0.0
            new = room[4, : own.size]
        first, last, middle = 0, own.size - 1, 0
        while first < last and not new[first] > 0.0:
            first += 1
        while last > first and not new[last] > 0.0:
            last -= 1
        while middle < last and not new[middle] > 0.9:
            middle += 1
        if x[first] == x[last]:  # No curve goes through one x.
            continue
        scales[s], centres[s] = scale, own_rows(rows.y, one)[middle]
        if rows.w.size:
            prior = rows.w[one["w_first"] :]
            for i in range(own.size):
                own[i] = new[i] * prior[i]
        else:
            for i in range(own.size):
                own[i] = new[i]
    return centres


@kernel
def raise_floors(
    rows: Rows,
    series: Series,
    plain: Floats,
    robust: Floats,
    windows: Floats,
    scales: Floats,
    floors: Floats,
) -> Floats:
    """`raised_floors` of each series. The `scales` become 0 where they rose, and else NaN."""
    room = room_for(series, 4)
    for s in range(series.size):
        one, scale, scales[s] = series[s], scales[s], np.nan
        if not scale > 0.0:
            continue
        raised = raised_floors(
            _usable(rows, one, rows.y, room[0]),
            _usable(rows, one, plain, room[1]),
            _usable(rows, one, robust, room[2]),
            scale,
            int(windows[s]),
            _usable(rows, one, floors, room[3]),
        )
        if raised.size:
            floors, kept, scales[s] = floors if floors.size else np.zeros(plain.size), 0, 0.0
            for i in range(one["count"]):
                if weight_of(rows, one, i) > 0.0:
                    floors[one["y_first"] + i], kept = raised[kept], kept + 1
    return floors


@kernel
def start_passes(
    rows: Rows, series: Series, scales: Floats, plain: Floats, fitted: Floats, w: Floats
) -> None:
    """Go back to the `plain` fit and the weights of the `rows`, where the `scales` are not NaN."""
    for s in range(series.size):
        one = series[s]
        source, g, own = own_rows(plain, one), own_rows(fitted, one), own_rows(w, one)
        for i in range(g.size if scales[s] >= 0.0 else 0):
            g[i], own[i] = source[i], weight_of(rows, one, i)
