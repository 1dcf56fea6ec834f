"""Splines on a grid. n is the number of cells."""

import numpy as np

from ..job import OURS, Job, Python

SECTION = "Grids"
LAM = 9.0


def cells(axes):
    def make(n):
        rng, x = np.random.default_rng(0), np.arange(float(round(n ** (1 / axes))))
        waves = sum(np.meshgrid(*[9 * x / x.size] * axes, indexing="ij"))
        return {"x": x, "y": np.sin(waves) + 0.3 * rng.standard_normal(waves.shape)}

    return make


def ours(d):
    import fastsmooth as fs

    axes = d["y"].ndim
    return fs.spline((d["x"],) * axes, d["y"], axis=tuple(range(axes)), lam=LAM).fitted


def by_csaps(d):
    from csaps import csaps

    sites = [d["x"]] * d["y"].ndim
    return csaps(sites, d["y"], sites, smooth=1 / (1 + LAM))


def by_scipy(d):
    from scipy.interpolate import make_smoothing_spline

    values = d["y"]
    for axis in range(values.ndim):
        values = make_smoothing_spline(d["x"], values, lam=LAM, axis=axis)(d["x"])
    return values


CONTENDERS = {
    OURS: Python(ours),
    "csaps": Python(by_csaps, largest=1e6),
    "SciPy, axis by axis": Python(by_scipy),
}
JOBS = [
    Job(
        SECTION, f"{axes} axes, fixed lam", (10**4, 10**6, 10**7), cells(axes), CONTENDERS, by_scipy
    )
    for axes in (2, 3)
]
