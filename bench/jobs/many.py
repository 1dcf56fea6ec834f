"""Many series in one call. n is the number of series."""

from functools import partial

import numpy as np

from ..job import OURS, Job, Python
from .loess import fastlowess
from .spline import csaps_spline, scatter_smooth, scipy_spline

SECTION = "Many series"
POINTS, GROUP_ROWS, CHECKED = 1_000, 20, 20


def matrix(series):
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(size=POINTS))
    waves = np.sin(np.outer(x, rng.uniform(3, 20, series)))
    return {"x": x, "y": waves + 0.3 * rng.standard_normal(waves.shape), "lam": 1e-3}


def long_table(groups):
    rng = np.random.default_rng(0)
    label = rng.permutation(np.arange(groups).repeat(rng.integers(12, 2 * GROUP_ROWS - 11, groups)))
    x = rng.uniform(size=label.size)
    return {
        "x": x,
        "y": np.sin(6 * x) + 0.3 * rng.standard_normal(x.size),
        "label": label,
        "lam": 1e-3,
    }


def ours(smoother, d, **options):
    import fastsmooth as fs

    return getattr(fs, smoother)(d["x"], d["y"], by=d.get("label"), **options).fitted


def column_by_column(smooth, d, count=None):
    return np.column_stack([smooth(d | {"y": np.ascontiguousarray(y)}) for y in d["y"].T[:count]])


def first_columns(d):
    return np.arange(d["y"].size).reshape(d["y"].shape)[:, :CHECKED].ravel()


def on_matrix(name, series, smooth, peers):
    contenders = {
        OURS: Python(smooth),
        f"{OURS} in a loop": Python(partial(column_by_column, smooth)),
    }
    alone = partial(column_by_column, smooth, count=CHECKED)
    return Job(
        SECTION, name, (series,), matrix, contenders | peers, alone, first_columns, timeout=150
    )


def group_by_group(smooth, d, count=np.inf):
    import pandas as pd

    table = pd.DataFrame({name: d[name] for name in ("x", "y", "label")}).query("label < @count")
    return (
        table.groupby("label", group_keys=False)
        .apply(lambda g: pd.Series(smooth({"x": g.x.to_numpy(), "y": g.y.to_numpy()}), g.index))
        .sort_index()
    )


def on_groups(name, smooth, peer_name, peer):
    contenders = {
        OURS: Python(smooth),
        f"groupby.apply, {peer_name}": Python(partial(group_by_group, peer)),
    }
    alone = partial(group_by_group, smooth, count=CHECKED)
    return Job(
        SECTION,
        name,
        (100_000,),
        long_table,
        contenders,
        alone,
        lambda d: d["label"] < CHECKED,
        timeout=150,
    )


def looped(smooth, **options):
    return Python(partial(column_by_column, partial(smooth, **options)))


SPLINE, LOESS = partial(ours, "spline"), partial(ours, "loess")
JOBS = [
    on_matrix(
        "Splines of 1,000 points, fixed lam",
        10_000,
        partial(SPLINE, lam=1e-3),
        {
            "csaps": Python(lambda d: csaps_spline(**d)),
            "SciPy": Python(lambda d: scipy_spline(**d)),
            "scatter-smooth in a loop": looped(scatter_smooth, lamval=1e-3),
        },
    ),
    on_matrix(
        "Splines of 1,000 points, chosen by GCV",
        10_000,
        partial(SPLINE, criterion="gcv"),
        {"scatter-smooth in a loop": looped(scatter_smooth, gcv=True)},
    ),
    on_matrix(
        "Local lines of 1,000 points, span 0.3",
        10_000,
        partial(LOESS, span=0.3, degree=1),
        {"fastlowess in a loop": looped(fastlowess, span=0.3)},
    ),
    on_matrix("Local quadratics of 1,000 points, chosen by LOOCV", 1_000, LOESS, {}),
    on_groups(
        "Splines of about 20 rows, fixed lam",
        partial(SPLINE, lam=1e-3),
        "scatter-smooth",
        partial(scatter_smooth, lamval=1e-3),
    ),
    on_groups(
        "Local lines of about 20 rows, span 0.75",
        partial(LOESS, span=0.75, degree=1),
        "fastlowess",
        partial(fastlowess, span=0.75),
    ),
]
