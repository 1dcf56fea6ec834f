"""Saying what went wrong with a fit, if anything did."""

import inspect
import warnings
from collections.abc import Iterable, Iterator
from itertools import combinations

import numpy as np

from .estimate import Estimate
from .families import Family
from .formula.design import Block
from .formula.sample import Mask, Sample
from .formula.variable import show
from .linear import least_squares
from .scoring import MOST_STEPS

_NEAR_DUPLICATE = 0.999
_SURE = 10.0  # Rows this far out on the link scale say next to nothing of a coefficient.
_RUNAWAY = 15.0  # The spread of a term, on the link scale, that marks it as separating.


def warn(notes: Iterable[str]) -> None:
    """Warn at the user's own line."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("fastsmooth."):
        frame, level = frame.f_back, level + 1
    for note in notes:
        warnings.warn(note, UserWarning, stacklevel=level)


def listed(names: Iterable[str]) -> str:
    shown = list(names)
    return ", ".join(shown[:8]) + (f" and {len(shown) - 8} more" if len(shown) > 8 else "")


def diagnose(sample: Sample, family: Family, estimate: Estimate) -> Iterator[str]:
    if estimate.aliased.any():
        names = np.array(sample.design.names)[estimate.aliased]
        yield (
            f"Aliased columns, which are combinations of earlier ones, were left out: "
            f"{listed(names)}. Their coefficients are NaN."
        )
    for variable in sample.design.variables.values():
        if variable.levels and len(variable.levels) == 1:
            only = show(variable.levels[0])
            yield f"{variable.label} is {only} in every row, so it has no effect."
    if family.is_linear and estimate.df >= sample.y.size:
        yield "The model has as many degrees of freedom as rows, so its standard errors are NaN."
    yield from _near_duplicates(sample)
    if (separated := _separated_rows(sample, family, estimate)).any():
        yield from _explain_separation(sample, family, estimate, separated)
    elif estimate.notes:
        yield from estimate.notes
    elif not estimate.scored.converged:
        widest = max(_spreads(sample, estimate).items(), key=lambda item: item[1], default=("1",))
        yield (
            f"The fit did not converge in {MOST_STEPS} steps. Its largest term is {widest[0]}; "
            "simplify or remove it."
        )


def _near_duplicates(sample: Sample) -> Iterator[str]:
    """Name the pairs of smooths that have predictors in nearly the same order, or its reverse."""
    stride, smooths = 1 + sample.y.size // 2000, sample.design.smooths
    owners = [block.term.label for block in smooths for _ in block.variables]
    columns = [x[0, ::stride] for block in smooths for x in block.values(sample.encoded)]
    if len(smooths) < 2:
        return
    with np.errstate(all="ignore"):
        ranks = [np.unique(x, return_inverse=True)[1] for x in columns]
        closeness = np.asarray(np.corrcoef(ranks))
    for j, k in combinations(range(len(owners)), 2):
        if abs(closeness[j, k]) > _NEAR_DUPLICATE and owners[j] != owners[k]:
            yield (
                f"{owners[j]} and {owners[k]} are near-duplicates: their predictors have rank "
                f"correlation {closeness[j, k]:.4f}. Only their sum is well determined; remove one."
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
    if certain.any() and not scored.diverging.any():
        # Rows far out weigh a little more than they should, which can stall a runaway estimate.
        sure = family.is_certain(sample.y, scored.eta, _SURE)
        if sure.all() or _rank(sample.subset(~sure)) < estimate.root.shape[1]:
            return sure
    return scored.diverging


def _rank(sample: Sample) -> int:
    return len(least_squares(sample.matrix(), sample.y, np.ones(sample.y.size)).root.T)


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
    return {
        block.term.label: float(np.ptp(estimate.term(block, sample.encoded, sample)))
        for block in sample.design.blocks
    }
