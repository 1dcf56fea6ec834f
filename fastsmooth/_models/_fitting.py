"""Fitting a sample, and saying what went wrong if anything did."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ..kernels._jit import Floats
from ._blas import one_blas_thread
from ._design import Block
from ._estimate import Estimate
from ._families import Family
from ._linear import LeastSquares, combine, least_squares, orthonormalise, refit
from ._sample import Mask, Sample
from ._scoring import MOST_STEPS, Scored, local_scoring
from ._variable import show

_LAST_STEP = 1e-7  # Newton's method leaves an error of about its square.
_RUNAWAY = 15.0  # The spread of a term, on the link scale, that marks it as separating.


@one_blas_thread()
def fit_sample(sample: Sample, family: Family) -> Estimate:
    x = sample.matrix()
    if not len(x):
        raise ValueError(f"The formula {sample.design.formula.text!r} has no terms; add some.")
    first = least_squares(x, sample.y - sample.offset, sample.weights)
    if sample.design.smooths:
        from ._additive import fit_additive

        estimate = fit_additive(sample, family, x, first)
    elif family.is_linear:
        eta = combine(first.coefficients, x) + sample.offset
        scored = Scored(eta, True, np.zeros(eta.size, bool))
        estimate = Estimate(sample.design, first.coefficients, first.aliased, first.root, scored)
    else:
        estimate = _fit_generalised(sample, family, x, first)
    return replace(estimate, notes=(*_diagnose(sample, family, estimate), *estimate.notes))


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


def warn(notes: Iterable[str]) -> None:
    """Warn at the line that called the function that calls this one."""
    for note in notes:
        warnings.warn(note, UserWarning, stacklevel=3)


def listed(names: Iterable[str]) -> str:
    shown = list(names)
    return ", ".join(shown[:8]) + (f" and {len(shown) - 8} more" if len(shown) > 8 else "")


def _diagnose(sample: Sample, family: Family, estimate: Estimate) -> Iterator[str]:
    if estimate.aliased.any():
        names = np.array(sample.design.names)[estimate.aliased]
        yield (
            f"Aliased columns, which are combinations of earlier ones, were left out: "
            f"{listed(names)}. Their coefficients are NaN."
        )
    if family.is_linear and estimate.df >= sample.y.size:
        yield "The model has as many degrees of freedom as rows, so its standard errors are NaN."
    if (separated := _separated_rows(sample, family, estimate)).any():
        yield from _explain_separation(sample, family, estimate, separated)
    elif not estimate.scored.converged and not estimate.notes:
        widest = max(_spreads(sample, estimate).items(), key=lambda item: item[1], default=("1",))
        yield (
            f"The fit did not converge in {MOST_STEPS} steps. Its largest term is {widest[0]}; "
            "simplify or remove it."
        )


def _separated_rows(sample: Sample, family: Family, estimate: Estimate) -> Mask:
    """A penalty keeps a separating smooth finite. Its mark is certainty with a huge error."""
    scored = estimate.scored
    certain = family.is_certain(sample.y, scored.eta)
    if estimate.curves and certain.mean() > 0.01:
        rows = np.flatnonzero(certain)[:: 1 + certain.sum() // 200]
        encoded = {source: values[..., rows] for source, values in sample.encoded.items()}
        variances = estimate.variance(encoded, rows.size) * sample.weights.mean()
        if np.median(variances / scored.eta[rows] ** 2) > 0.25:
            return certain
    return scored.diverging


def _explain_separation(
    sample: Sample, family: Family, estimate: Estimate, separated: Mask
) -> Iterator[str]:
    unexplained = separated.copy()
    consequence = "The estimates and standard errors concerned mean nothing"
    for block in sample.design.blocks:
        if np.ptp(sample.y) and all(variable.levels for variable in block.variables):
            for outcome in (0, 1) if family.name == "binomial" else (0,):
                levels, rows = _levels_with_only(outcome, block, sample)
                if (rows & unexplained).any():
                    unexplained &= ~rows
                    yield (
                        f"Separation: {block.term.label} has {('no', 'only')[outcome]} events at "
                        f"level {listed(levels)}. {consequence}; drop those rows or merge levels."
                    )
    if unexplained.any():
        spreads = _spreads(sample, estimate)
        least = max(_RUNAWAY, max(spreads.values(), default=0) / 10)
        terms = [label for label, spread in spreads.items() if spread > least]
        yield (
            f"Separation: {listed(terms) or 'the intercept'} predicts {unexplained.sum()} of the "
            f"{sample.y.size} rows perfectly. {consequence}; simplify the model."
        )


def _levels_with_only(outcome: int, block: Block, sample: Sample) -> tuple[list[str], Mask]:
    """The levels, or cells of an interaction, where the response is always `outcome`."""
    levels = [variable.levels or [] for variable in block.variables]
    shape = [len(some) for some in levels]
    cells = np.ravel_multi_index(tuple(block.values(sample.encoded)), shape)
    pure = (np.bincount(cells, sample.y != outcome) == 0) & (np.bincount(cells) > 0)
    names = [
        ":".join(show(some[index]) for some, index in zip(levels, cell, strict=True))
        for cell in zip(*np.unravel_index(np.flatnonzero(pure), shape), strict=True)
    ]
    return [repr(name) for name in names], pure[cells]


def _spreads(sample: Sample, estimate: Estimate) -> dict[str, float]:
    spreads = {}
    for block in sample.design.blocks:
        part = estimate.coefficients[block.columns] @ block.matrix(sample.encoded, sample.y.size)
        if curve := estimate.curves.get(block.term.label):
            part += curve(np.vstack(block.values(sample.encoded)))
        spreads[block.term.label] = float(np.ptp(part))
    return spreads
