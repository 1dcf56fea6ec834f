"""The spans of many series: one for each, or one for all."""

import math
from typing import Any

import numpy as np

from ...kernels._jit import Floats, Ints
from ...kernels._loess import many
from ...kernels._loess.choice import MOST_ROWS_UNBINNED, full_range
from ...kernels._loess.many import LocalSettings
from ...kernels._loess.search import (
    MOST_TRIALS,
    advance_searches,
    best_span,
    best_trial,
    next_span,
)
from ..far_rows import Verdict, has_long_tails, judge_far_rows, may_have_long_tails
from ..noise.sharing import (
    may_follow_noise,
    overrules,
    pooled_prices,
    price_of,
    survey_in_parts,
    was_misled,
)
from ..options import Options
from ..parts import in_parts
from ..sweeps import NO_WORK, sweeps_of
from .batch_solver import FIT_NS, BatchSolver
from .noise import cells_of, per_weight
from .search import meet_df, minimise, without_outliers

_FEWEST_TOGETHER = 16
_SERIES_TOGETHER, _ROWS_TOGETHER = 512, 200_000  # One thread takes up to the larger of these.


def own_spans(solver: BatchSolver, which: Ints, options: Options) -> tuple[Floats, Any]:
    """The span that each of the series `which` would choose alone, and where Cp chose it."""
    settings = LocalSettings(np.full(solver.size, np.nan), options.degree, options.robust)
    if options.df is not None:
        few, representative = solver.representatives(which, np.zeros(solver.size))
        solver.run(many.meet_df_each, few, 5 * FIT_NS, settings, options.df)
        return settings.spans[representative], np.False_
    ns_per_row = (60 + (120 + 4 * options.robust) * bool(options.robust)) * FIT_NS
    alike = which[solver.alike[which] & (solver.used[which] <= MOST_ROWS_UNBINNED)]
    rest, df = which, np.full(solver.size, np.nan)
    if not options.robust and alike.size >= _FEWEST_TOGETHER:
        _choose_in_parts(solver, alike, options, settings.spans, df)
        rest = which[np.isnan(settings.spans[which])]
    solver.run(many.choose_each, rest, ns_per_row, settings, options.criterion == "gcv", df)
    if not options.guarded:
        return settings.spans, np.False_
    kept, (misled, prices, pilot_df) = _judge_far_rows(solver, settings)
    if (freed := np.flatnonzero(misled)).size:
        kept.run(many.price_each, freed, 8 * FIT_NS, settings, prices, pilot_df)
        df[freed] = kept.fit(freed, settings._replace(robust=0))[0][freed, many.DF]
    return settings.spans, misled | _allow_for_noise(solver, settings, df, options)


def _judge_far_rows(solver: BatchSolver, settings: LocalSettings) -> tuple[BatchSolver, Verdict]:
    """The rows that robust passes keep, and a verdict whose prices are `per_weight`."""
    batch, tailed = solver.batch, (solver.distinct >= 2) & ~np.isnan(settings.spans)
    tailed[tailed] = may_have_long_tails(batch.x, batch.x_first[tailed], batch.count[tailed])
    if tailed.any():
        tailed &= has_long_tails(sweeps_of(batch).series)
    if not (which := np.flatnonzero(tailed)).size:
        return solver, Verdict(tailed, NO_WORK, NO_WORK)
    kept = solver.without_outliers(which, settings)
    sweeps = sweeps_of(kept.batch)
    fits = (solver.fit(which, settings, want)[1] for want in (many.FITTED, many.LEVERAGE))
    verdict = judge_far_rows(sweeps, tailed, cells_of(sweeps, *fits))
    return kept, verdict._replace(price=per_weight(verdict.price, sweeps.series))


def _allow_for_noise(
    solver: BatchSolver, settings: LocalSettings, df: Floats, options: Options
) -> Any:
    """Replace the spans where shared noise misled LOOCV to this `df`, and say where that was."""
    told = options.noise == "correlated"
    doubtful = may_follow_noise(df, solver.used, solver.distinct, told)
    if not doubtful.any():
        return np.False_
    kept = solver.without_outliers(np.flatnonzero(doubtful), settings)
    sweeps = sweeps_of(kept.batch)
    findings = survey_in_parts(sweeps, doubtful, told)
    overruled, prices = overrules(findings, df, told), per_weight(price_of(findings), sweeps.series)
    which, pilot_df = np.flatnonzero(overruled), findings["df"].copy()
    kept.run(many.price_each, which, 8 * FIT_NS, settings, prices, pilot_df)
    return overruled


def _choose_in_parts(
    solver: BatchSolver, alike: Ints, options: Options, spans: Floats, df: Floats
) -> None:
    def choose(part: slice) -> None:
        spans[alike[part]], df[alike[part]] = _choose_together(solver.subset(alike[part]), options)

    count = solver.used[alike]
    total = int((count + 16).sum())
    pairs = math.ceil(total / 2 / max(_ROWS_TOGETHER, _SERIES_TOGETHER * (count[0] + 16)))
    in_parts(choose, count, 15 * FIT_NS, total // (2 * pairs) + 1)


def _choose_together(solver: BatchSolver, options: Options) -> tuple[Floats, Floats]:
    """The spans and df of series that differ only in y; NaN for one that no span could score.

    Each follows its own search. The span that most are waiting for goes first, to share its band.
    """
    span_range, gcv = full_range(int(solver.used[0]), options.degree), options.criterion == "gcv"
    trials = np.empty((solver.size, min(MOST_TRIALS, span_range.rows), 3))
    tried, spans = (
        np.zeros(solver.size, np.int64),
        np.full(solver.size, next_span(trials[0, :0], span_range)),
    )
    while (turn := np.flatnonzero(spans > 0)).size:
        if (common := solver.common_spans(turn, spans)).size:
            turn = np.flatnonzero(spans == common[0])
        table = solver.fit(turn, LocalSettings(spans, options.degree, 0))[0][turn]
        scores = many.criteria_of(table, solver.used[turn], gcv)
        advance_searches(trials, tried, turn, table[:, many.DF].copy(), scores, span_range, spans)
    chosen = (trials[:, :, 0] == -spans[:, None]) & (np.arange(trials.shape[1]) < tried[:, None])
    return -spans, trials[np.arange(solver.size), chosen.argmax(axis=1), 1]


def shared_span(solver: BatchSolver, which: Ints, options: Options) -> tuple[float, Any]:
    """The span that minimises the pooled criterion or is nearest in mean df, and if Cp chose it."""
    if options.df is not None:
        return _meet_mean_df(solver, which, options.df, options.degree), np.False_

    def kept_rows(span: float) -> BatchSolver | None:
        settings = LocalSettings(np.full(solver.size, span), options.degree, options.robust)
        kept = solver.without_outliers(which, settings)
        return kept if kept is not solver and kept.distinct[which].max() >= 2 else None

    def search(some: BatchSolver, prices: Floats | None = None) -> Floats:
        return _minimise_pooled(some, which[some.distinct[which] >= 2], options, prices)

    trials = without_outliers(search(solver), kept_rows, search)
    (span, df, _), overruled = trials[best_trial(trials)].tolist(), np.False_
    if options.guarded:
        settings = LocalSettings(np.full(solver.size, span), options.degree, options.robust)
        kept, verdict = _judge_far_rows(solver, settings)
        if overruled := verdict.misled.any():
            trials = search(kept, verdict.price)
            span, df, _ = trials[best_trial(trials)].tolist()
        kept, told = kept_rows(span) or solver, options.noise == "correlated"
        sweeps = sweeps_of(kept.batch)
        if (prices := pooled_prices(sweeps, df, told)) is not None:
            calm = search(kept, per_weight(prices, sweeps.series))
            if told or was_misled(df, calm[best_trial(calm), 1]):
                return best_span(calm), np.True_
    return span, overruled


def _plain_scores(solver: BatchSolver, which: Ints, span: float, degree: int) -> Floats:
    return solver.fit(which, LocalSettings(np.full(solver.size, span), degree, 0))[0][which]


def _meet_mean_df(solver: BatchSolver, which: Ints, df: float, degree: int) -> float:
    few, representative = solver.representatives(which, np.zeros(solver.size))
    shares = np.bincount(representative)[few] / which.size

    def mean_df(span: float) -> float:
        return float(_plain_scores(solver, few, span, degree)[:, many.DF] @ shares)

    return best_span(meet_df(mean_df, int(solver.used[which].max()), degree + 1, df))


def _minimise_pooled(
    solver: BatchSolver, which: Ints, options: Options, prices: Floats | None
) -> Floats:
    """A series that has a price above 0 is scored by Cp."""
    gcv, used = options.criterion == "gcv", solver.used[which]
    table = _plain_scores(solver, which, 1.0, options.degree)
    widest, shares = many.criteria_of(table, used, gcv), _shares(solver, which, table)
    widest[~(widest < np.inf)] = 0.0

    def trial(span: float) -> tuple[float, float]:
        own = table if span == 1 else _plain_scores(solver, which, span, options.degree)
        scores = many.criteria_of(own, used, gcv)
        if prices is not None:
            mallows = own[:, many.MEAN_SQUARE] + prices[which] * own[:, many.DF]
            scores = np.where(prices[which] > 0, mallows, scores)
        # A series too short to be scored at this span must not rule it out for the others.
        return own[:, many.DF].mean(), float(shares @ np.where(scores < np.inf, scores, widest))

    return minimise(trial, full_range(int(used.max()), options.degree))


def _shares(solver: BatchSolver, which: Ints, table: Floats) -> Floats:
    """What each series' score counts for: its total weight, times the square of its unit of y."""
    w_unit, unit = solver.w_unit[which], table[:, many.UNIT]
    unit = np.where(table[:, many.MEAN_SQUARE] > 0, unit, np.finfo(float).tiny)  # y is constant.
    logs = np.log(solver.w_sum[which]) + np.log(w_unit) + 2 * np.log(unit)
    shares = np.exp(logs - logs.max())
    return np.asarray(shares / shares.sum())
