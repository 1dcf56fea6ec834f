"""Dense periodic, robust, quantile and monotone splines that share nothing with the kernels."""

import numpy as np
from scipy.interpolate import BSpline, CubicSpline
from scipy.optimize import lsq_linear

from .oracles import penalty_matrix, smoother_matrix


def ring_penalty(knots, period):
    """K such that g' K g is the integral of g''^2 over a period."""
    h, eye = np.diff(knots, append=knots[0] + period), np.eye(knots.size)
    ahead = np.roll(eye, 1, axis=1)
    slopes = (ahead - eye) / h[:, None]
    q = slopes - np.roll(slopes, 1, axis=0)
    r = np.diag(h + np.roll(h, 1)) / 3 + (h[:, None] * ahead + (h[:, None] * ahead).T) / 6
    return q.T @ np.linalg.solve(r, q)


def periodic_spline(x, y, w, lam, period):
    """The curve, the leverages, and the posterior variance at each row."""
    knots, group = np.unique(x % period, return_inverse=True)
    inverse = np.linalg.inv(np.diag(np.bincount(group, w)) + lam * ring_penalty(knots, period))
    g = inverse @ np.bincount(group, w * y)
    curve = CubicSpline(np.append(knots, knots[0] + period), np.append(g, g[0]), bc_type="periodic")
    return curve, np.diag(inverse)[group] * w, np.diag(inverse)[group]


def robust_spline(x, y, w, lam, passes):
    fitted = smoother_matrix(x, w, lam) @ y
    for _ in range(passes):
        u = np.abs(y - fitted) / (6 * np.median(np.abs(y - fitted)))
        bisquare = np.where(u > 0.999, 0, np.where(u <= 0.001, 1, (1 - u * u) ** 2))
        fitted = smoother_matrix(x, w * bisquare, lam) @ y
    return fitted, bisquare


def quantile_spline(x, y, w, lam, level, period=None):
    """A textbook interior-point solve of `sum(w * check_loss) + lam * integral(g''^2)`."""
    knots, group = np.unique(x if period is None else x % period, return_inverse=True)
    penalty = 2 * lam * (penalty_matrix(knots) if period is None else ring_penalty(knots, period))
    g, dual, mu = np.full(knots.size, y.mean()), w * (level - 0.5), np.ptp(y) * w.mean()
    above, below = (np.maximum(sign * (y - y.mean()), 0) + np.ptp(y) for sign in (1, -1))
    while mu > 1e-11 * np.ptp(y) * w.mean():
        top, bottom = w * level - dual, w * (1 - level) + dual
        mu = 0.1 * (above @ top + below @ bottom) / y.size
        weight = 1 / (above / top + below / bottom)
        value = y - mu / top + mu / bottom
        system = penalty + np.diag(np.bincount(group, weight))
        new = np.linalg.solve(system, np.bincount(group, weight * value + dual))
        change = weight * (value - new[group])
        up, down = (mu + above * change) / top - above, (mu - below * change) / bottom - below
        reach = np.r_[-up / above, -down / below, change / top, -change / bottom].max()
        t = 1 / max(1, reach / 0.95)
        g, dual, above, below = (
            g + t * (new - g),
            dual + t * change,
            above + t * up,
            below + t * down,
        )
    return g[group]


def increasing_spline(x, y, w, lam, parts=6):
    """Cubic B-splines with rising coefficients, on knots `parts` times as fine as x."""
    distinct = np.unique(x)
    steps = np.arange((distinct.size - 1) * parts + 1) / parts
    edges = np.interp(steps, np.arange(distinct.size), distinct)
    knots = np.r_[[edges[0]] * 3, edges, [edges[-1]] * 3]
    basis = BSpline(knots, np.tri(edges.size + 2), 3)
    h = np.diff(edges)
    gauss = [edges[:-1] + h * (0.5 + side / 12**0.5) for side in (-1, 1)]
    bends = [np.sqrt(lam * h / 2)[:, None] * basis(at, 2) for at in gauss]
    design = np.vstack([np.sqrt(w)[:, None] * basis(x), *bends])
    target, lowest = (
        np.r_[np.sqrt(w) * y, np.zeros(2 * h.size)],
        np.r_[-np.inf, np.zeros(h.size + 2)],
    )
    rises = lsq_linear(design, target, (lowest, np.inf), "bvls", tol=1e-14).x
    return BSpline(knots, rises.cumsum(), 3)
