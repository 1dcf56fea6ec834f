"""Which span to try next, given those tried. Nothing here knows how a span is fitted.

A search keeps its trials as the rows (span, df, score) of one array, from the widest span down.
"""

import math
from typing import NamedTuple

import numpy as np

from .._jit import Floats, Ints, kernel, portable
from .._linking import separate
from .scores import Scores

MOST_TRIALS = 160
WIDEST_SPAN = 1e12  # Here the tricube weights round to 1, and the fit is one global polynomial.

_ROUNDING = 1e-24  # Scores are in units of the range of y, and those below this are all alike.
_MOST_GCV_DF = 0.8  # As a share of the rows. Nearer to interpolation GCV has spurious minima.


class SpanRange(NamedTuple):
    """A search over the number of rows in the window."""

    rows: int
    fewest: int
    most: int
    ratio: float  # Between the steps of a first sweep over the whole range; 1 for no sweep.
    resolution: float  # A minimum is closed in on until its neighbours are within this ratio.


@portable
def criterion_of(scores: Scores, rows: int, gcv: bool) -> float:
    if gcv and scores.df > _MOST_GCV_DF * rows:
        return np.inf
    return max(scores.gcv if gcv else scores.loocv, _ROUNDING)


@kernel
def with_trial(trials: Floats, span: float, df: float, score: float) -> Floats:
    """The trials, with one more in its place."""
    longer, place = np.empty((len(trials) + 1, 3)), 0
    for k in range(len(trials)):
        wider = int(trials[k, 0] > span)
        place += wider
        for column in range(3):
            longer[k + 1 - wider, column] = trials[k, column]
    longer[place, 0], longer[place, 1], longer[place, 2] = span, df, score
    return longer


@kernel
def was_tried(trials: Floats, span: float) -> bool:
    found = False
    for k in range(len(trials)):
        found |= trials[k, 0] == span
    return found


@kernel
def best_trial(trials: Floats) -> int:
    """The widest span among those whose scores differ from the least only by rounding."""
    best = 0
    for k in range(len(trials)):
        if trials[k, 2] < trials[best, 2] * (1 - 1e-11):
            best = k
    return best


@portable
def best_span(trials: Floats) -> float:
    return float(trials[best_trial(trials), 0])


@separate
@kernel
def next_span(trials: Floats, span_range: SpanRange) -> float:
    """The next span in the search for the least score, or 0 when it is over."""
    rows, fewest, most, ratio, resolution = span_range
    if len(trials) == 0:
        return most / rows
    if len(trials) >= MOST_TRIALS:
        return 0.0
    smallest = round(trials[-1, 0] * rows)
    if ratio > 1 and smallest > fewest:
        return max(fewest, int(smallest / ratio)) / rows
    best = best_trial(trials)
    if trials[best, 2] <= _ROUNDING:
        return 0.0
    for k in range(len(trials)):
        # Scores are jagged, so a lower one may hide in any dip or beside any near rival.
        excess = (trials[k, 2] / trials[best, 2] - 1) * rows  # In df, roughly.
        dips = 0 < k < len(trials) - 1 and trials[k - 1, 2] > trials[k, 2] < trials[k + 1, 2]
        if k != best and not (ratio > 1 and 1e-6 < excess < (2.0 if dips else 0.5)):
            continue
        gap = resolution if k == best or dips else resolution**3
        count = round(trials[k, 0] * rows)
        for side in (-1, 1):
            if 0 <= k + side < len(trials):
                other = round(trials[k + side, 0] * rows)
                if max(count, other) > min(count, other) * gap + 1:
                    return round(math.sqrt(count * other)) / rows
            else:
                beyond = min(max(int(count * resolution**-side) + int(side < 0), fewest), most)
                if (count - beyond) * side > 0:
                    return beyond / rows
    return 0.0


@separate
@kernel
def next_span_for_df(trials: Floats, rows: int, terms: int, df: float) -> float:
    """The next span in the search for `df`, or 0. A trial's score is its distance from `df`.

    A global fit has df `terms`, and the excess over that is close to a power of the span.
    """
    if len(trials) == 0:
        guess = WIDEST_SPAN if df <= terms else min(1.0, 1.1 * terms / df)
    else:
        best, wide = best_trial(trials), 0
        while wide < len(trials) and trials[wide, 1] < df:
            wide += 1
        if trials[best, 2] <= 1e-9 * df or len(trials) >= MOST_TRIALS:
            return 0.0
        high = trials[wide - 1, 0] if wide else WIDEST_SPAN
        low = trials[wide, 0] if wide < len(trials) else 0.0
        if high <= 1 and (high - low) * rows < 1.5:
            return 0.0
        guess = trials[best, 0] * max(trials[best, 1] - terms, 1e-3) / (df - terms)
        if len(trials) > 1:
            other = best - 1 if best + 1 == len(trials) else best + 1
            if best and trials[best - 1, 2] < trials[other, 2]:
                other = best - 1
            rise = math.log((trials[best, 1] - terms) / (trials[other, 1] - terms))
            power = math.log(trials[best, 0] / trials[other, 0]) / rise
            guess = trials[best, 0] * ((df - terms) / (trials[best, 1] - terms)) ** power
        if not low < guess < high or (len(trials) > 8 and len(trials) % 2):  # Ties make steps.
            guess = math.sqrt(low * min(high, 100 * max(low, 1.0))) if low else high / 4
        guess = max(guess, low + 1 / rows) if low < 1 else guess
        guess = min(guess, high - 1 / rows) if high <= 1 else guess
    guess = guess if guess > 1 else max(round(guess * rows), 1) / rows
    return 0.0 if was_tried(trials, guess) else guess


@kernel
def advance_searches(
    trials: Floats,
    tried: Ints,
    which: Ints,
    df: Floats,
    scores: Floats,
    span_range: SpanRange,
    spans: Floats,
) -> None:
    """Give the searches `which` the df and scores of their `spans`, and set their next ones.

    Search s has `tried[s]` trials in `trials[s]`. Once it is over, its span is the negative of the
    best, or NaN if none had a score.
    """
    for k, s in enumerate(which):
        longer = with_trial(trials[s][: tried[s]], spans[s], df[k], scores[k])
        tried[s], spans[s] = len(longer), next_span(longer, span_range)
        for i in range(len(longer)):
            for column in range(3):
                trials[s, i, column] = longer[i, column]
        if not spans[s]:
            spans[s] = -best_span(longer) if longer[best_trial(longer), 2] < np.inf else np.nan
