"""Curves, layouts of x and kinds of noise for simulations. The scoreboard in bench/ shares them."""

import numpy as np
from scipy.signal import lfilter

_BURN_IN = 2000


def _bumps(t, centres, widths, heights):
    return sum(
        h * np.exp(-0.5 * ((t - c) / w) ** 2)
        for c, w, h in zip(centres, widths, heights, strict=True)
    )


SMOOTH = {
    "sine": lambda t: np.sin(3 * np.pi * t),
    "waves": lambda t: np.sin(12 * np.pi * t) + t,
    "hill": lambda t: 2 * np.exp(-(((t - 0.4) / 0.12) ** 2)) + t,
    "growth": lambda t: 3 / (1 + np.exp(-10 * (t - 0.5))),
}


def _peaks(count, width):
    def curve(t, rng):
        widths = np.maximum(width, 1.5 / t.size) * rng.uniform(0.7, 1.5, count)
        return _bumps(t, rng.uniform(size=count), widths, rng.uniform(1, 4, count))

    return curve


def _steps(count):
    def curve(t, rng):
        return rng.normal(0, 1.2, count + 1)[np.sort(rng.uniform(size=count)).searchsorted(t)]

    return curve


def _pulses(rows, duty):
    return lambda t, rng: 2.0 * (t * t.size / rows % 1 < duty)


def _season(rows):
    return lambda t, rng: np.sin(2 * np.pi * t * t.size / rows) + t


SHARP = {
    "few peaks": _peaks(8, 0.006),
    "spectrum": _peaks(30, 0.002),
    "few steps": _steps(4),
    "many steps": _steps(25),
    "switch": lambda t, rng: (-1.0) ** np.cumsum(rng.uniform(size=t.size) < min(40 / t.size, 0.05)),
    "doppler": lambda t, rng: 4 * np.sqrt(t * (1 - t)) * np.sin(2.1 * np.pi / (t + 0.05)),
    "chirp": lambda t, rng: np.sin(2 * np.pi * min(t.size / 16, 300) * t**2),
    "12-row season": _season(12),
    "50-row season": _season(50),
    "pulses": _pulses(40, 0.15),
    "square wave": _pulses(25, 0.5),
    "heartbeat": lambda t, rng: 3 * np.exp(-0.5 * ((t * t.size % 80 - 40) / 2) ** 2),
}

LAYOUTS = {
    "even": lambda n, rng: np.linspace(0, 1, n),
    "uniform": lambda n, rng: np.sort(rng.uniform(size=n)),
    "skewed": lambda n, rng: np.sort(rng.beta(1.2, 2.5, n)),
    "gaps": lambda n, rng: (
        np.sort(rng.choice(np.r_[0:30, 36:70, 75:100], n) + rng.uniform(size=n)) / 100
    ),
}


def filtered(n, rng, ar=(), ma=(), draw=None):
    """An ARMA series of variance 1."""
    top, bottom = np.r_[1, ma], np.r_[1, np.negative(ar)]
    shocks = (draw or np.random.Generator.standard_normal)(rng, n + _BURN_IN)
    gain = np.linalg.norm(lfilter(top, bottom, np.eye(1, _BURN_IN)[0]))
    return lfilter(top, bottom, shocks)[_BURN_IN:] / gain


def _added(noise):
    return lambda x, curve, sd, rng: (x, curve(x) + sd * noise(x.size, rng))


def _resampled(x, curve, sd, rng):
    rows = np.sort(rng.integers(x.size, size=x.size))
    return x[rows], (curve(x) + sd * rng.standard_normal(x.size))[rows]


def _filled_forward(x, curve, sd, rng):
    source = np.maximum.accumulate(np.arange(x.size) * (rng.uniform(size=x.size) > 1 / 3))
    return x, (curve(x) + sd * rng.standard_normal(x.size))[source]


def _clustered(x, curve, sd, rng):
    sites = x[::25].repeat(25)[: x.size]
    effects = rng.standard_normal(x[::25].size).repeat(25)[: x.size]
    return sites, curve(sites) + sd * (0.6 * effects + 0.8 * rng.standard_normal(x.size))


def _heavy(rng, n):
    return rng.standard_t(4, n) / np.sqrt(2)


# Each takes x, the curve, the noise's standard deviation and a generator, and returns x and y.
SHARED_NOISE = {
    "AR(1) 0.35": _added(lambda n, rng: filtered(n, rng, [0.35])),
    "AR(1) 0.6": _added(lambda n, rng: filtered(n, rng, [0.6])),
    "AR(1) 0.85": _added(lambda n, rng: filtered(n, rng, [0.85])),
    "resample": _resampled,
    "filled forward": _filled_forward,
    "shared effects": _clustered,
    "moving average of 5": _added(lambda n, rng: filtered(n, rng, ma=[1] * 4)),
    "AR(2)": _added(lambda n, rng: filtered(n, rng, [0.5, 0.25])),
    "smooth AR(2)": _added(lambda n, rng: filtered(n, rng, [1.1, -0.35])),
    "AR(1) and white": _added(
        lambda n, rng: 0.8 * filtered(n, rng, [0.8]) + 0.6 * rng.standard_normal(n)
    ),
    "heavy-tailed AR(1)": _added(lambda n, rng: filtered(n, rng, [0.6], draw=_heavy)),
    "growing AR(1)": _added(lambda n, rng: filtered(n, rng, [0.6]) * np.linspace(0.4, 1.6, n)),
}
