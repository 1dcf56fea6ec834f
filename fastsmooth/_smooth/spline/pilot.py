"""A short cut to the lam of a long series whose noise is white about a slow curve.

The centroids of runs of rows have nearly the rows' own minimum, and cost little to search. They
cannot show what is finer than a run, but then there is nothing there to find. The minimum is
settled on all rows. Wherever there is doubt, the whole search is made on all rows instead.
"""

import math

import numpy as np

from ...kernels._jit import Floats
from ...kernels._spline.fit import wanted_by
from ...kernels._spline.path import LOG_LAM, VALUE, Search, chosen_df, score
from ...kernels._spline.pooling import variances_by_scale
from ...kernels._spline.sweep import DF, LOO_RSS, RSS
from ..far_rows import has_long_tails
from ..noise.sharing import may_follow_noise
from ..options import Options
from ..sweeps import FirstRound, MemorySweeps
from .choice import Choice, goal_of

_FEWEST_ROWS = 150_000
_RUNS_PER_ROOT, _RUNS_PER_DF = 16, 32  # The first is for each square root of the rows.
_CHANCE = 5.0  # In standard errors. Detail that a criterion would follow is over 15.
_MOST_UNEVEN = 2.0  # The mean weight times the mean inverse. The test for detail has no weights.
_RIVAL = 0.5  # In variances of a row. The centroids' scores are good to about a tenth of one.
# In log lam. The centroids' minimum is mostly within the first of these.
_STEPS, _WIDE_STEPS = np.linspace(-0.03, 0.03, 3), np.linspace(-0.15, 0.15, 4)
_FURTHEST, _MOST_ROUNDS = 0.5, 3
_NEARLY_STRAIGHT = 3.0  # In df.


def choose_by_pilot(sweeps: MemorySweeps, options: Options) -> Choice | None:
    """For a single series without missing rows; None if the short cut does not serve."""
    rows, one = sweeps.rows, sweeps.series[0]
    if rows.y.size < _FEWEST_ROWS or not options.criterion or options.noise == "correlated":
        return None
    runs = int(_RUNS_PER_ROOT * math.sqrt(rows.y.size))
    if has_long_tails(one) or not _has_no_detail(sweeps, runs):
        return None
    goal, centroids = goal_of(options)[0], sweeps.pooled(np.array([runs]))
    pilot = centroids.search(goal)[0]
    df = chosen_df(pilot)[0]
    is_rough = _RUNS_PER_DF * df > runs or may_follow_noise(df, one["used"], one["distinct"], False)
    if is_rough or (log_lam := _clear_minimum(pilot, centroids.series[0]["used"])) is None:
        return None
    if df >= _NEARLY_STRAIGHT:
        return _settle(sweeps, centroids, goal, log_lam)
    search = _AboutTheLine(sweeps, log_lam).search(goal)[0]
    return Choice(search.lam, None, None) if abs(chosen_df(search)[0] / df - 1) < 0.2 else None


def _settle(rows: MemorySweeps, centroids: MemorySweeps, goal: int, start: float) -> Choice | None:
    """By the cubic through three trials on all rows that is as lopsided as the centroids' score."""

    def scores(sweeps: MemorySweeps, moves: Floats) -> Floats:
        trials = sweeps.totals(np.exp(-start - moves)[None], wanted_by(goal))[0]
        values = np.log([score(sweeps.series[0], own, goal, 0.0) for own in trials])
        return np.asarray(values - values[0])

    for _ in range(_MOST_ROUNDS):
        third, second = np.polyfit(_WIDE_STEPS, scores(centroids, _WIDE_STEPS), 3)[:2]
        skew, (curvature, slope, _) = third / second, np.polyfit(_STEPS, scores(rows, _STEPS), 2)
        move = -slope / curvature / 2
        if not (curvature > 0 and abs(move) < _FURTHEST):
            return None
        # A parabola takes the cubic term for a slope, and misses its own slope at the minimum.
        start += move + skew * (_STEPS[-1] ** 2 - 3 * move * move) / 2
        if abs(move) < 2 * _STEPS[-1]:
            return Choice(np.exp([start]), None, None)
    return None


def _has_no_detail(sweeps: MemorySweeps, runs: int) -> bool:
    _, y, w = sweeps.rows
    with np.errstate(all="ignore"):
        if w.size and not w.mean() * (1 / w).mean() < _MOST_UNEVEN:
            return False
        fine, within, between = variances_by_scale(y, sweeps.series[0]["y_unit"], y.size // runs)
    return bool(
        abs(fine - within) < _CHANCE * within / math.sqrt(y.size)
        and abs(between - within) < _CHANCE * within * 2 / math.sqrt(runs)
    )


def _clear_minimum(search: Search, rows: float) -> float | None:
    """Its log lam, or for the line that of the next trial; None if another dip is nearly as low."""
    path = search.path[0, : search.tried[0]]
    values = np.concatenate([[np.inf], path[:, VALUE], [np.inf]])
    is_dip = (path[:, VALUE] < values[:-2]) & (path[:, VALUE] <= values[2:])
    if np.count_nonzero(is_dip & (path[:, VALUE] < values.min() + _RIVAL / rows)) != 1:
        return None
    best = path[:, VALUE].argmin()
    if best == 0:
        return float(path[1, LOG_LAM])
    is_answer = (
        best < len(path) - 1 and abs(math.log(search.lam[0] + 1e-300) - path[best, LOG_LAM]) < 1
    )
    return math.log(search.lam[0]) if is_answer else None


class _AboutTheLine(MemorySweeps):
    """Its searches begin with the line and three close trials."""

    def __init__(self, sweeps: MemorySweeps, log_lam: float) -> None:
        super().__init__(sweeps.rows, sweeps.series)
        self._log_lam = log_lam

    def first_round(self, k: Floats, want: int) -> FirstRound:
        near = np.exp(_STEPS - self._log_lam)
        scored = self.totals(np.array([[0.0, *near]]), want)
        # A path runs from the line to the interpolant. The latter is given a poor score.
        totals = scored[:, [0, -3, -2, -1, 0]]
        totals[0, -1, RSS : LOO_RSS + 1] *= 2
        totals[0, [0, -1], DF] = 2, self.series[0]["distinct"]
        return FirstRound(np.array([[0.0, *near, np.nanmax(k)]]), totals)
