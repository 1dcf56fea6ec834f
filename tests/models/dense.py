"""Additive models by dense matrices, straight from their definitions."""

import numpy as np
from scipy.optimize import brentq


def spline_parts(x):
    """The matrix from distinct x to rows, and the roughness matrix of the distinct x."""
    knots, index = np.unique(x, return_inverse=True)
    h = np.diff(knots)
    q = np.diff(np.diff(np.eye(knots.size), axis=0) / h[:, None], axis=0)
    r = np.diag(h[:-1] + h[1:]) / 3 + (np.diag(h[1:-1], 1) + np.diag(h[1:-1], -1)) / 6
    return np.eye(knots.size)[index], q.T @ np.linalg.solve(r, q)


def spline_matrix(x, w, df=None, lam=None):
    rows, roughness = spline_parts(x)

    def matrix(lam):
        return rows @ np.linalg.solve(rows.T * w @ rows + lam * roughness, rows.T * w)

    if lam is None:
        lam = np.exp(brentq(lambda t: np.trace(matrix(np.exp(t))) - df - 1, -20, 8, xtol=1e-12))
    return matrix(lam)


def loess_matrix(x, w, span, degree=1):
    x = np.reshape(x, (len(x), -1))
    trim = int(np.ceil(0.1 * len(x)))
    x = x / np.sort(x, axis=0)[trim:-trim].std(axis=0)
    matrix = []
    for target in x:
        d = x - target
        distance = np.linalg.norm(d, axis=1)
        width = np.sort(distance)[min(int(len(x) * span + 1e-5), len(x)) - 1] * max(span, 1) ** 0.5
        root = np.sqrt(w * np.maximum(1 - (distance / width) ** 3, 0) ** 3)
        squares = [d[:, j] * d[:, k] for j in range(d.shape[1]) for k in range(j + 1)]
        columns = np.column_stack([np.ones(len(x)), d, *squares * (degree == 2)])
        matrix.append(np.linalg.pinv(columns * root[:, None])[0] * root)
    return np.array(matrix)


def hat(columns, w):
    return columns @ np.linalg.solve(columns.T * w @ columns, columns.T * w)


def additive_maps(columns, smooths, w):
    """The matrices from y to the parametric part and to each smooth's nonlinear part.

    `smooths` holds each smooth's predictors and matrix. `columns` includes their linear parts.
    """
    n = len(w)
    parts = [hat(columns, w)] + [s - hat(np.c_[np.ones(n), x], w) @ s for x, s in smooths]
    system = np.block([[np.eye(n) if a is b else a for b in parts] for a in parts])
    return np.linalg.solve(system, np.vstack(parts)).reshape(len(parts), n, n)


def posterior_variances(columns, predictors, lams, w):
    """Bayesian variances of a spline model's fit, and of its first smooth less that one's mean."""
    blocks, penalties = [columns], [np.zeros(columns.shape[1])]
    for x, lam in zip(predictors, lams, strict=True):
        rows, roughness = spline_parts(x)
        values, vectors = np.linalg.eigh(roughness)
        blocks.append(rows @ vectors[:, 2:])
        penalties.append(lam * values[2:])
    z = np.hstack(blocks)
    covariance = np.linalg.inv(z.T * w @ z + np.diag(np.concatenate(penalties)))
    own = np.zeros(z.shape[1], bool)
    own[1] = own[columns.shape[1] :][: blocks[1].shape[1]] = True
    first = (z - np.average(z, axis=0, weights=w)) * own
    return [np.einsum("ij,jk,ik->i", a, covariance, a, optimize=True) for a in (z, first)]
