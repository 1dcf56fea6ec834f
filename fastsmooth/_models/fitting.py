"""Fitting a sample."""

from dataclasses import replace

import numpy as np

from .._progress import progress
from ..kernels._jit import Floats
from .additive.curve import make_curves
from .additive.fitter import Fitter
from .blas import one_blas_thread
from .diagnosis import diagnose
from .estimate import Estimate
from .families import Family
from .formula.sample import Sample
from .linear import LeastSquares, combine, least_squares, orthonormalise, refit, unit_scale
from .scoring import Scored, local_scoring

_LAST_STEP = 1e-7  # Newton's method leaves an error of about its square.


@one_blas_thread()
def fit_sample(sample: Sample, family: Family) -> Estimate:
    x = sample.matrix()
    if not len(x):
        raise ValueError(f"The formula {sample.design.formula.text!r} has no terms; add some.")
    first = least_squares(x, sample.y - sample.offset, sample.weights)
    if sample.design.smooths:
        estimate = _fit_additive(sample, family, x, first)
    elif family.is_linear:
        eta = combine(first.coefficients, x) + sample.offset
        scored = Scored(eta, True, np.zeros(eta.size, bool))
        estimate = Estimate(sample.design, first.coefficients, first.aliased, first.root, scored)
    else:
        estimate = _fit_generalised(sample, family, x, first)
    return replace(estimate, notes=tuple(diagnose(sample, family, estimate)))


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


def _fit_additive(sample: Sample, family: Family, x: Floats, first: LeastSquares) -> Estimate:
    """`first` is the least-squares fit on the parametric columns `x`, which are overwritten."""
    base, y_unit, work = np.zeros(len(x)), 1.0, sample
    if family.is_linear:  # What the columns leave has the size that the tolerances should follow.
        base = first.coefficients
        left = sample.y - sample.offset - combine(base, x)
        left *= np.abs(left).max() > 1e-14 * np.abs(sample.y).max()
        y_unit = float(unit_scale(left))
        left *= y_unit
        work = replace(sample, y=left, offset=np.broadcast_to(0.0, left.size))
    root = first.root * np.sqrt(sample.weights.sum())
    with progress(None, "Fitting", "pass") as bar:
        fitter = Fitter(work, family, orthonormalise(x, root), bar)
        scored = fitter.run()
    if family.is_linear:
        scored = replace(scored, eta=sample.y - (work.y - scored.eta) / y_unit)
    return Estimate(
        sample.design,
        base + root @ fitter.backfit.coefficients / y_unit,
        first.aliased,
        root @ fitter.coarse.root / np.sqrt(sample.weights.mean()),
        scored,
        fitter.coarse.joint,
        make_curves(
            fitter.coarse, fitter.backfit, fitter.z, fitter.weights, sample.weights, y_unit
        ),
        tuple(fitter.notes()),
    )
