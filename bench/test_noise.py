"""The statistical scoreboard of the smoothers' defaults. Each test rewrites a table in the docs."""

import timeit
from functools import partial

import numpy as np

import fastsmooth as fs
from tests import trials
from tests.signals import SHARED_NOISE, SHARP, filtered

from .real_tables import column_pairs
from .report import markdown, rewrite

SMOOTHERS = fs.spline, fs.loess


def publish(section, corner, columns, rows, cell):
    """Write a table of `cell(smoother, row, column, rng)`, and return its numbers."""
    rng = np.random.default_rng(0)
    values = np.array(
        [[[cell(f, r, c, rng) for f in SMOOTHERS] for c in columns.values()] for r in rows]
    )
    lines = [
        [
            str(name),
            *(
                " · ".join("/".join(f"{v:.2f}" for v in np.ravel(own)) for own in pair)
                for pair in row
            ),
        ]
        for name, row in zip(rows, values, strict=True)
    ]
    rewrite(section, markdown([[corner, *columns], *lines]))
    return values


def sizes(runs):
    return {f"n = {n:,}": (n, count) for n, count in runs.items()}


def test_shared_noise():
    def cell(smoother, kind, size, rng):
        ratios = [trials.shared_noise_trial(smoother, kind, size[0], rng) for _ in range(size[1])]
        return np.median(ratios), np.mean(ratios)

    values = publish(
        "Shared noise", "Noise", sizes({1000: 80, 3000: 40, 30_000: 8}), SHARED_NOISE, cell
    )
    assert values[..., 0].max() < 1.3
    assert values[..., 1].max() < 1.5


def test_sharp_signals():
    def cell(smoother, name, size, rng):
        errors = np.mean(
            [trials.sharp_trial(smoother, name, size[0], rng) for _ in range(size[1])], 0
        )
        return errors[0] / errors[1]

    runs = sizes({100: 80, 300: 80, 1000: 80, 5000: 16, 100_000: 4})
    assert publish("Sharp signals", "Signal", runs, SHARP, cell).max() < 1.15


def test_bands_under_correlation():
    def cell(smoother, kind, setting, rng):
        n, count, given = setting
        kind = kind if kind in SHARED_NOISE else float(kind.split()[1])
        runs = np.array([trials.band_trial(smoother, kind, n, rng, given) for _ in range(count)])
        return runs[:, 0].mean(), np.linalg.norm(runs[:, 1]) / np.linalg.norm(runs[:, 2]) / 1.96

    columns = {
        f"n = {n:,}{', df given' * given}": (n, count, given)
        for n, count in [(1000, 100), (5000, 60)]
        for given in (False, True)
    }
    kinds = [
        "AR(1) 0.15",
        "AR(1) 0.3",
        "AR(1) 0.6",
        "AR(1) 0.8",
        "moving average of 5",
        "AR(2)",
        "AR(1) and white",
    ]
    values = publish("Bands under correlation", "Noise", columns, kinds, cell)
    assert 0.9 < values[..., 0].min() < values[..., 0].max() < 0.98
    assert values[..., 1].max() < 1.5


def test_bands_under_unequal_noise():
    def cell(smoother, spread, size, rng):
        runs = [trials.unequal_trial(smoother, spread, size[0], rng) for _ in range(size[1])]
        curve, rows = np.mean(runs, 0)
        return curve.min(), rows.min(), rows.max()

    runs = sizes({300: 120, 1000: 80, 10_000: 40})
    values = publish("Bands under unequal noise", "Spread", runs, trials.SPREADS, cell)
    assert values[..., 0].min() > 0.88
    assert 0.92 < values[..., 1].min() < values[..., 2].max() < 0.98


def test_real_curves():
    pairs = list(column_pairs(1000))

    def cell(smoother, noise, limit, rng):
        overshoots = [trials.overshoot(smoother(x, y, noise=noise), x, y) for _, x, y in pairs]
        return 100 * np.mean(np.array(overshoots) > limit)

    columns = {"By its range": 1.0, "By half its range": 0.5}
    values = publish(
        "Real curves", f"`noise`; {len(pairs):,} pairs", columns, ["auto", "white"], cell
    )
    assert values[0, 0].max() <= 0.5


def test_cost():
    shapes = {"100": (100,), "1,000": (1000,), "10,000": (10**4,), "1,000,000": (10**6,)}
    shapes |= {"1,000 series of 200": (200, 1000), "200 series of 2,000": (2000, 200)}

    def cell(smoother, shape, correlation, rng):
        shape = shapes[shape]
        x = np.sort(rng.uniform(size=shape[0]))
        noise = filtered(np.prod(shape), rng, [correlation]).reshape(shape[::-1])
        y = (np.sin(9 * x) + 0.3 * noise).T.copy()
        calls = [partial(smoother, x, y, **options) for options in ({}, {"criterion": "loocv"})]
        number = 1 + 3000 // y.size
        default, loocv = np.min(
            [[timeit.timeit(c, number=number) for c in calls] for _ in range(6)], 0
        )
        return default / loocv

    publish("Cost of the default", "Rows", {"White noise": 0.0, "AR(1) 0.6": 0.6}, shapes, cell)
