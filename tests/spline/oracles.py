"""Slow, obvious smoothing splines that share nothing with the kernels."""

from typing import NamedTuple

import gmpy2
import numpy as np

LAYOUTS = ["even", "uniform", "heavy-tailed", "clustered", "tied", "geometric"]


def layout(name, n, rng):
    """Sorted x of a kind that is hard in its own way."""
    x = {
        "even": lambda: np.linspace(0, 1, n),
        "uniform": lambda: rng.uniform(size=n),
        "heavy-tailed": lambda: rng.standard_cauchy(n),
        "clustered": lambda: rng.integers(5, size=n) + 1e-7 * rng.standard_normal(n),
        "tied": lambda: rng.integers(max(4, n // 300), size=n).astype(float) ** 2,
        "geometric": lambda: 10 ** rng.uniform(-12, 0, n),
    }[name]()
    return np.sort(x)


def penalty_matrix(knots):
    """K such that g' K g is the integral of g''^2 for the natural spline through g."""
    h, m = np.diff(knots), knots.size
    q, r = np.zeros((m, m - 2)), np.diag((h[:-1] + h[1:]) / 3)
    for j in range(m - 2):
        q[j : j + 3, j] = 1 / h[j], -1 / h[j] - 1 / h[j + 1], 1 / h[j + 1]
    r += np.diag(h[1:-1] / 6, 1) + np.diag(h[1:-1] / 6, -1)
    return q @ np.linalg.solve(r, q.T)


def smoother_matrix(x, w, lam):
    """The n-by-n matrix that takes y to the fitted values."""
    knots, group = np.unique(x, return_inverse=True)
    inverse = np.linalg.inv(np.diag(np.bincount(group, w)) + lam * penalty_matrix(knots))
    return inverse[np.ix_(group, group)] * w


class Precise(NamedTuple):
    fitted: np.ndarray
    leverage: np.ndarray
    second: np.ndarray  # The second derivative at each row.
    loocv: float


def precise_spline(x, y, w, lam, bits=500):
    """Reinsch's banded system, solved with so many bits that its conditioning does not matter."""
    knots, group = np.unique(x, return_inverse=True)
    with gmpy2.context(precision=bits):
        exact = np.vectorize(gmpy2.mpfr, otypes=[object])
        zero, lam, m = gmpy2.mpfr(0), gmpy2.mpfr(lam), knots.size
        ys, ws = exact(y), exact(w)
        total, mean = np.full(m, zero), np.full(m, zero)
        np.add.at(total, group, ws)
        np.add.at(mean, group, ws * ys)
        mean, give, h = mean / total, lam / total, np.diff(exact(knots))
        # Column j of Q has a[j], b[j], c[j] in rows j, j + 1, j + 2.
        a, c = 1 / h[:-1], 1 / h[1:]
        b = -a - c
        main = (h[:-1] + h[1:]) / 3 + give[:-2] * a * a + give[1:-1] * b * b + give[2:] * c * c
        near = h[1:-1] / 6 + give[1:-2] * b[:-1] * a[1:] + give[2:-1] * c[:-1] * b[1:]
        far = give[2:-2] * c[:-2] * a[2:]
        pivot, l1, l2 = _factor(main, np.append(near, zero), np.append(far, [zero, zero]))
        second = _solve(pivot, l1, l2, a * mean[:-2] + b * mean[1:-1] + c * mean[2:])
        s0, s1, s2 = _inverse_band(pivot, l1, l2)
        pull, form = np.full(m, zero), np.full(m, zero)
        for shift, column in enumerate((a, b, c)):
            pull[shift : m - 2 + shift] += column * second
            form[shift : m - 2 + shift] += column * column * s0
        form[1:-2] += 2 * b[:-1] * a[1:] * s1[:-1]
        form[2:-1] += 2 * c[:-1] * b[1:] * s1[:-1]
        form[2:-2] += 2 * c[:-2] * a[2:] * s2[:-2]
        fitted, hat = (mean - give * pull)[group], ((1 - give * form) / total)[group] * ws
        loocv = np.sum(ws * ((ys - fitted) / (1 - hat)) ** 2) / np.sum(ws)
        second = np.concatenate([[zero], second, [zero]])[group]
        return Precise(fitted.astype(float), hat.astype(float), second.astype(float), float(loocv))


def _factor(main, near, far):
    pivot, l1, l2 = [1, 1], [0, 0], [0, 0]
    for d, e, f in zip(main, near, far, strict=False):
        d = d - l1[-1] ** 2 * pivot[-1] - l2[-2] ** 2 * pivot[-2]
        l1.append((e - l1[-1] * l2[-1] * pivot[-1]) / d)
        l2.append(f / d)
        pivot.append(d)
    return pivot[2:], l1[2:], l2[2:]


def _solve(pivot, l1, l2, rhs):
    z = [0, 0]
    for value, e, f in zip(rhs, [0, *l1], [0, 0, *l2], strict=False):
        z.append(value - e * z[-1] - f * z[-2])
    solution = [0, 0]
    for value, d, e, f in zip(z[:1:-1], pivot[::-1], l1[::-1], l2[::-1], strict=True):
        solution.append(value / d - e * solution[-1] - f * solution[-2])
    return np.array(solution[:1:-1], dtype=object)


def _inverse_band(pivot, l1, l2):
    s0, s1, s2 = [0, 0], [0, 0], [0, 0]
    for d, e, f in zip(pivot[::-1], l1[::-1], l2[::-1], strict=True):
        s2.append(-e * s1[-1] - f * s0[-2])
        s1.append(-e * s0[-1] - f * s1[-1])
        s0.append(1 / d - e * s1[-1] - f * s2[-1])
    return (np.array(band[:1:-1], dtype=object) for band in (s0, s1, s2))
