"""A grid's smoothness along each axis, by GCV or, under correlated noise, by Cp."""

import numpy as np

from ..._progress import progress
from ...kernels._jit import Floats
from ..noise.sharing import PRICE_OF_A_DF
from .noise import GridNoise
from .solver import TensorSpline

_ROUGH = 1e-3  # The tolerance of a trial.
_PROBED_CELLS = 8000  # A small grid takes several probes, to have as many cells in all.
_FEW_DF = 0.002  # As a share of the cells.
_MOST_DF = 0.8  # As a share of the cells. Nearer to interpolation GCV has spurious minima.


def probes_for(w: Floats, cells: int = _PROBED_CELLS) -> Floats:
    """Random signs, the same in every call, for Hutchinson's (1989) estimate of the trace."""
    count = -(-cells // max(w.size, 200))
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (count, *w.shape))
    return np.where(w > 0, signs / np.sqrt(np.maximum(w, 1e-100)), 0.0)


def trace_from(spline: TensorSpline, probes: Floats, fitted: Floats) -> float:
    """The trace of the smoother, given its fits to the probes."""
    assert spline.w is not None
    # The same probes misjudge the complete grid's trace in much the same way, and that is known.
    signs = np.sign(probes)
    leverage = np.prod(np.meshgrid(*(m.leverage for m in spline.margins), indexing="ij"), axis=0)
    chance = np.sum(signs * spline.smooth(signs)) / len(probes) - leverage[signs[0] != 0].sum()
    return float(np.sum(spline.w * probes * fitted) / len(probes) - chance)


def choose_lams(x: list[Floats], y: Floats, w: Floats | None, noise: GridNoise | None) -> Floats:
    """y has no NaN, and is of about unit size."""
    from scipy.optimize import minimize

    cells = y.size if w is None else np.count_nonzero(w)
    data = y[None] if w is None else np.concatenate([y[None], probes_for(w)])
    weights, kept, dfs = 1.0 if w is None else w, 1.0, dict[bytes, float]()
    # The search is in the log of each axis' bandwidth, counted in its mean steps.
    unit = np.array([(np.ptp(own) / (own.size - 1)) ** 3 for own in x])
    widest, latest = np.log([2.0 * own.size for own in x]), None
    bar = progress(None, "Choosing the smoothness", "fit")

    def score(log_widths: Floats) -> float:
        nonlocal latest
        spline = TensorSpline(x, unit * np.exp(4 * log_widths), w)
        fitted = latest = spline.smooth(spline.completed(data, _ROUGH, latest))
        is_probed = len(data) > 1
        df = trace_from(spline, data[1:], fitted[1:]) if is_probed else kept * spline.complete_df
        squares, dfs[log_widths.tobytes()] = np.sum((y - fitted[0]) ** 2 * weights), df
        bar.update()
        if noise is not None:
            return float(squares + PRICE_OF_A_DF * noise.long_run_variance * df)
        share = df / cells
        excess = 20 * max(share - _MOST_DF, 0.0)
        return float(np.log(squares + 1e-26 * cells) - 2 * np.log(1 - min(share, 0.99)) + excess)

    with bar:
        start = min((np.minimum(t, widest) for t in np.arange(widest.max(), -1.0, -1.2)), key=score)
        if w is not None and (df := dfs[start.tobytes()]) < _FEW_DF * cells:
            # The gaps then take a steady share of the df, and the probes are half of the work.
            kept = df / TensorSpline(x, unit * np.exp(4 * start), None).complete_df
            data, latest = data[:1], None
        simplex = start - np.vstack([np.zeros(len(x)), 0.5 * np.eye(len(x))])
        options = {"initial_simplex": simplex, "xatol": 0.06, "fatol": np.inf, "maxfev": 150}
        found = minimize(
            score, start, method="Nelder-Mead", bounds=[(-2.0, t) for t in widest], options=options
        )
    return np.asarray(unit * np.exp(4 * found.x))
