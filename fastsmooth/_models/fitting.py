"""Fitting a sample."""

from dataclasses import replace

import numpy as np

from ..kernels._jit import Floats
from .blas import one_blas_thread
from .diagnosis import diagnose
from .estimate import Estimate
from .families import Family
from .formula.sample import Sample
from .linear import LeastSquares, combine, least_squares, orthonormalise, refit
from .scoring import Scored, local_scoring

_LAST_STEP = 1e-7  # Newton's method leaves an error of about its square.


@one_blas_thread()
def fit_sample(sample: Sample, family: Family) -> Estimate:
    x = sample.matrix()
    if not len(x):
        raise ValueError(f"The formula {sample.design.formula.text!r} has no terms; add some.")
    first = least_squares(x, sample.y - sample.offset, sample.weights)
    if sample.design.smooths:
        from .additive.fitter import fit_additive

        estimate = fit_additive(sample, family, x, first)
    elif family.is_linear:
        eta = combine(first.coefficients, x) + sample.offset
        scored = Scored(eta, True, np.zeros(eta.size, bool))
        estimate = Estimate(sample.design, first.coefficients, first.aliased, first.root, scored)
    else:
        estimate = _fit_generalised(sample, family, x, first)
    return replace(estimate, notes=(*diagnose(sample, family, estimate), *estimate.notes))


def _fit_generalised(sample: Sample, family: Family, x: Floats, first: LeastSquares) -> Estimate:
    # On badly conditioned columns, rounding alone would keep the steps from shrinking.
    scale = np.sqrt(sample.weights.sum())
    q = orthonormalise(x, first.root * scale)
    last = first

    def solve(z: Floats, weights: Floats) -> Floats:
        nonlocal last
        last = refit(q, z, weights)
        return combine(last.coefficients, q)

    scored = local_scoring(family, sample, solve, _LAST_STEP)
    coefficients = first.root @ last.coefficients * scale
    root = first.root @ last.root * np.sqrt(sample.y.size)
    return Estimate(sample.design, coefficients, first.aliased, root, scored)
