"""Simulated trials of the smoothers' defaults. Tests run a few of each, and bench/ many."""

import numpy as np

import fastsmooth as fs

from .signals import LAYOUTS, SHARED_NOISE, SHARP, SMOOTH, filtered

_SIZES_OF_NOISE = 0.1, 0.3, 0.6, 1.0
SPREADS = {
    "growing": lambda t: 0.1 + 0.9 * t,
    "tenfold": lambda t: 0.05 * 10**t,
    "hump": lambda t: 0.1 + 0.7 * np.exp(-(((t - 0.5) / 0.2) ** 2)),
    "two regimes": lambda t: np.where(t < 0.55, 0.7, 0.15),
}


def _pick(table, rng):
    return table[rng.choice(list(table))]


def _setting(n, rng):
    """x, a smooth curve and the size of the noise."""
    return _pick(LAYOUTS, rng)(n, rng), _pick(SMOOTH, rng), rng.choice(_SIZES_OF_NOISE)


def _weighted(x, y, curve, rng):
    """In a third of the trials, weights, with the noise scaled to suit."""
    if rng.uniform() > 1 / 3:
        return y, None
    knots, knot = np.unique(x, return_inverse=True)
    w = rng.uniform(0.4, 2.5, knots.size)[knot]
    return curve(x) + (y - curve(x)) / np.sqrt(w), w


def error_of(fit, truth):
    return np.sqrt(np.mean((fit.fitted - truth) ** 2))


def overshoot(fit, x, y):
    """How far the curve leaves the range of y, as a share of that range."""
    knots = np.unique(x)
    values = fit(np.r_[np.linspace(knots[0], knots[-1], 2000), (knots[1:] + knots[:-1]) / 2])
    return max(values.max() - np.nanmax(y), np.nanmin(y) - values.min()) / (
        np.nanmax(y) - np.nanmin(y)
    )


def least_error(smoother, x, y, w, truth):
    """That at the best df."""
    best, most = np.inf, 0.7 * np.unique(x).size
    for df in np.geomspace(3, 200, 24):
        if df < most:
            error = error_of(smoother(x, y, df=df, weights=w), truth)
            if error > 1.7 * best:
                break
            best = min(best, error)
    return best


def shared_noise_trial(smoother, kind, n, rng, **options):
    """The error over that at the best df."""
    x, curve, sd = _setting(n, rng)
    x, y = SHARED_NOISE[kind](x, curve, sd, rng)
    y, w = _weighted(x, y, curve, rng)
    error = error_of(smoother(x, y, weights=w, **options), curve(x))
    return error / least_error(smoother, x, y, w, curve(x))


def sharp_trial(smoother, name, n, rng):
    """The default's error and LOOCV's, over the size of the white noise."""
    x, sd = LAYOUTS[rng.choice(["even", "even", "uniform"])](n, rng), rng.choice(_SIZES_OF_NOISE)
    truth = SHARP[name](x, rng)
    y = truth + sd * rng.standard_normal(n)
    return [error_of(smoother(x, y, **own), truth) / sd for own in ({}, {"criterion": "loocv"})]


def band_trial(smoother, kind, n, rng, at_given_df):
    """The share of the curve that the 95% band covers, its mean half-width and the fit's error.

    Both sizes are over that of the noise.
    """
    x, curve, sd = _setting(n, rng)
    if isinstance(kind, str):
        x, y = SHARED_NOISE[kind](x, curve, sd, rng)
    else:
        y = curve(x) + sd * filtered(n, rng, [kind])
    df = None
    if at_given_df:  # What white noise of this size would call for.
        df = max(3, fs.spline(x, curve(x) + sd * rng.standard_normal(n), criterion="reml").df)
    points = x[:: 1 + n // 200]
    lower, upper = smoother(x, y, df=df).band(points)
    misses = (lower + upper) / 2 - curve(points)
    covered = np.abs(misses) < (upper - lower) / 2
    return (
        covered.mean(),
        np.sqrt(np.mean((upper - lower) ** 2)) / 2 / sd,
        np.sqrt(np.mean(misses**2)) / sd,
    )


def unequal_trial(smoother, spread, n, rng):
    """The shares of the curve, and of new rows, that 95% bands cover in each fifth of x."""
    x, curve, _ = _setting(n, rng)
    sd = SPREADS[spread](x / x[-1])
    y, w = _weighted(x, curve(x) + sd * rng.standard_normal(n), curve, rng)
    fit = smoother(x, y, weights=w)
    new = curve(x) + sd * rng.standard_normal(n) / (1 if w is None else np.sqrt(w))
    return [
        [part.mean() for part in np.array_split((lower < target) & (target < upper), 5)]
        for target, (lower, upper) in [
            (curve(x), fit.band()),
            (new, fit.band(kind="prediction", weights=w)),
        ]
    ]
