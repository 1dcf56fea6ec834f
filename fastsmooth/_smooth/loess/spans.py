"""The spans of many series: one for each, or one for all."""

import math
from dataclasses import replace

import numpy as np

from ..._data.batch import Batch
from ..._progress import progress
from ...kernels._jit import Floats, Ints
from ...kernels._loess import many
from ...kernels._loess.choice import MOST_ROWS_UNBINNED, full_plan
from ...kernels._loess.many import Model
from ...kernels._loess.search import (
    MOST_TRIALS,
    advance_searches,
    best_span,
    next_span,
    next_span_for_df,
    with_trial,
)
from ..fits import in_parts
from .options import Options
from .panel import FIT_NS, Panel

_FEWEST_TOGETHER = 16
_SERIES_TOGETHER, _ROWS_TOGETHER = 512, 200_000  # One thread takes up to the larger of these.


def own_spans(panel: Panel, which: Ints, options: Options) -> Floats:
    """The span that each of the series `which` would choose alone."""
    model = Model(np.full(panel.size, np.nan), options.degree, options.robust)
    if options.df is not None:
        few, stand_in = panel.stand_ins(which, np.zeros(panel.size))
        panel.run(many.meet_df_each, few, 5 * FIT_NS, model, options.df)
        return model.spans[stand_in]
    ns_per_row = (60 + (120 + 4 * options.robust) * bool(options.robust)) * FIT_NS
    alike = which[panel.alike[which] & (panel.used[which] <= MOST_ROWS_UNBINNED)]
    if not options.robust and alike.size >= _FEWEST_TOGETHER:
        _choose_in_parts(panel, alike, options, model.spans)
        which = which[np.isnan(model.spans[which])]
    panel.run(many.choose_each, which, ns_per_row, model, options.criterion == "gcv")
    return model.spans


def _choose_in_parts(panel: Panel, alike: Ints, options: Options, out: Floats) -> None:
    def choose(part: slice) -> None:
        out[alike[part]] = _choose_together(panel.subset(alike[part]), options)

    count = panel.used[alike]
    total = int((count + 16).sum())
    pairs = math.ceil(total / 2 / max(_ROWS_TOGETHER, _SERIES_TOGETHER * (count[0] + 16)))
    in_parts(choose, count, 15 * FIT_NS, total // (2 * pairs) + 1)


def _choose_together(panel: Panel, options: Options) -> Floats:
    """The spans of series that differ only in y; NaN for one that no span could score.

    Each follows its own search. The span that most are waiting for goes first, to share its band.
    """
    plan, gcv = full_plan(int(panel.used[0]), options.degree), options.criterion == "gcv"
    trials = np.empty((panel.size, min(MOST_TRIALS, plan.rows), 3))
    tried, spans = (
        np.zeros(panel.size, np.int64),
        np.full(panel.size, next_span(trials[0, :0], plan)),
    )
    while (turn := np.flatnonzero(spans > 0)).size:
        if (common := panel.common_spans(turn, spans)).size:
            turn = np.flatnonzero(spans == common[0])
        table = panel.fit(turn, Model(spans, options.degree, 0))[0][turn]
        scores = many.criteria_of(table, panel.used[turn], gcv)
        advance_searches(trials, tried, turn, table[:, many.DF].copy(), scores, plan, spans)
    return -spans


def shared_span(batch: Batch, panel: Panel, which: Ints, options: Options) -> float:
    """The span that minimises the pooled criterion, or gives the nearest mean df."""
    if options.df is not None:
        return _meet_mean_df(panel, which, options)
    span = _minimise_pooled(panel, which, options)
    for _ in range(2 if options.robust else 0):  # As for one series, outliers must not widen it.
        model = Model(np.full(panel.size, span), options.degree, options.robust)
        rejected = panel.fit(which, model, many.BISQUARE)[1] == 0
        kept = Panel(replace(batch, y=np.where(rejected, np.nan, batch.y)))
        if not rejected.any() or kept.distinct[which].max() < 2:
            break
        span = _minimise_pooled(kept, which[kept.distinct[which] >= 2], options)
    return span


def _plain_scores(panel: Panel, which: Ints, span: float, degree: int) -> Floats:
    return panel.fit(which, Model(np.full(panel.size, span), degree, 0))[0][which]


def _meet_mean_df(panel: Panel, which: Ints, options: Options) -> float:
    trials, rows = np.empty((0, 3)), int(panel.used[which].max())
    few, stand_in = panel.stand_ins(which, np.zeros(panel.size))
    copies = np.bincount(stand_in)[few]
    while span := next_span_for_df(trials, rows, options.degree + 1, options.df):
        df = (
            float(_plain_scores(panel, few, span, options.degree)[:, many.DF] @ copies) / which.size
        )
        trials = with_trial(trials, span, df, abs(df - options.df))
    return best_span(trials)


def _minimise_pooled(panel: Panel, which: Ints, options: Options) -> float:
    trials, plan = np.empty((0, 3)), full_plan(int(panel.used[which].max()), options.degree)
    gcv, used = options.criterion == "gcv", panel.used[which]
    with progress(None, "Choosing the span", "fit") as bar:
        while span := next_span(trials, plan):
            table = _plain_scores(panel, which, span, options.degree)
            scores = many.criteria_of(table, used, gcv)
            if not trials.size:
                widest, shares = (
                    np.where(scores < np.inf, scores, 0.0),
                    _shares(panel, which, table),
                )
            # A series too short to be scored at this span must not rule it out for the others.
            pooled = float(shares @ np.where(scores < np.inf, scores, widest))
            trials = with_trial(trials, span, table[:, many.DF].mean(), pooled)
            bar.update()
    return best_span(trials)


def _shares(panel: Panel, which: Ints, table: Floats) -> Floats:
    """What each series' score counts for: its total weight, times the square of its unit of y."""
    w_unit, unit = panel.w_unit[which], table[:, many.UNIT]
    unit = np.where(table[:, many.MEAN_SQUARE] > 0, unit, np.finfo(float).tiny)  # y is constant.
    logs = np.log(panel.w_sum[which]) + np.log(w_unit) + 2 * np.log(unit)
    shares = np.exp(logs - logs.max())
    return np.asarray(shares / shares.sum())
