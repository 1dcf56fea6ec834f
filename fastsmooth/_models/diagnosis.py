"""Saying what went wrong with a fit, if anything did."""

import inspect
import warnings
from collections.abc import Iterable, Iterator
from itertools import combinations

import numpy as np

from .estimate import Estimate
from .formula.design import Block
from .formula.sample import Observations
from .formula.variable import show
from .linear import least_squares
from .scoring import Mask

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


def diagnose(sample: Observations, estimate: Estimate) -> Iterator[str]:
    family = estimate.family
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
    if family.dispersion == "estimate" and estimate.df >= sample.y.size:
        yield "The model has as many degrees of freedom as rows, so its standard errors are NaN."
    yield from _near_duplicates(sample)
    if (separated := _separated_rows(sample, estimate)).any():
        yield from _explain_separation(sample, estimate, separated)
    elif estimate.notes:
        yield from estimate.notes
    elif not estimate.converged:
        widest = max(_spreads(sample, estimate).items(), key=lambda item: item[1], default=("1",))
        advice = f"Its largest term is {widest[0]}; simplify or remove it"
        if family.bounds or not (family.link.is_relative or family.is_linear):
            raise ValueError(
                f"The model has no stable fit with the {family.link_name} link. "
                f"{advice}, or use link={family.links[0]!r}."
            )
        yield f"The fit did not converge. {advice}."
    elif rows := int(family.is_at_edge(sample.y, estimate.eta).sum()):
        yield (
            f"The best fit has {rows} of the {sample.y.size} means at the edge of their range, "
            "where standard errors and tests are not to be trusted. "
            f"With link={family.links[0]!r} there is no edge."
        )


def _near_duplicates(sample: Observations) -> Iterator[str]:
    """Name the pairs of smooths that have predictors in nearly the same order, or its reverse."""
    smooths = [b for b in sample.design.smooths if b.term.smooth and b.term.smooth.has_line]
    stride = 1 + sample.y.size // 2000
    owners = [block.term.label for block in smooths for _ in block.variables]
    columns = [x[0, ::stride] for block in smooths for x in block.values(sample.encoded)]
    if len(smooths) < 2:
        return
    with np.errstate(all="ignore"):
        ranks = np.array([np.unique(x).searchsorted(x) for x in columns], float)
        ranks -= ranks.mean(axis=1, keepdims=True)
        products = ranks @ ranks.T
        closeness = products / np.sqrt(np.outer(np.diag(products), np.diag(products)))
    for j, k in combinations(range(len(owners)), 2):
        if abs(closeness[j, k]) > _NEAR_DUPLICATE and owners[j] != owners[k]:
            yield (
                f"{owners[j]} and {owners[k]} are near-duplicates: their predictors have rank "
                f"correlation {closeness[j, k]:.4f}. Only their sum is well determined; remove one."
            )


def _separated_rows(sample: Observations, estimate: Estimate) -> Mask:
    """Only what has no penalty can separate rows."""
    family, y, eta = estimate.family, sample.y, estimate.eta
    if not estimate.diverging.any() and family.is_certain(y, eta).any():
        # Rows far out weigh a little more than they should, which can stall a runaway estimate.
        sure = family.is_certain(y, eta, _SURE)
        if sure.all() or _rank(sample.subset(~sure)) < estimate.rank:
            return sure
    return estimate.diverging


def _rank(sample: Observations) -> int:
    return len(least_squares(sample.matrix(), sample.y, np.ones(sample.y.size)).root.T)


def _explain_separation(sample: Observations, estimate: Estimate, separated: Mask) -> Iterator[str]:
    unexplained = separated.copy()
    is_softened = not estimate.family.is_certain(sample.y, estimate.eta, _SURE)[separated].all()
    consequence = "The estimates and standard errors concerned " + (
        "rest on a weak prior" if is_softened else "mean nothing"
    )
    for block in sample.design.blocks:
        if (
            np.ptp(sample.y)
            and not block.term.smooth
            and all(variable.levels for variable in block.variables)
        ):
            for outcome in (0, 1) if estimate.family.name == "binomial" else (0,):
                levels, rows = _levels_with_only(outcome, block, sample)
                if (rows & unexplained).any():
                    unexplained &= ~rows
                    yield (
                        f"Separation: {block.term.label} has {('no', 'only')[outcome]} events at "
                        f"level {listed(levels)}. {consequence}; drop those rows or merge levels."
                    )
    if unexplained.any():
        spreads = _spreads(sample, estimate)
        widest = max(spreads.values(), default=0)
        least = widest / 3 if is_softened else max(_RUNAWAY, widest / 10)
        terms = [label for label, spread in spreads.items() if spread > least]
        yield (
            f"Separation: {listed(terms) or 'the intercept'} predicts {unexplained.sum()} of the "
            f"{sample.y.size} rows perfectly. {consequence}; simplify the model."
        )


def _levels_with_only(outcome: int, block: Block, sample: Observations) -> tuple[list[str], Mask]:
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


def _spreads(sample: Observations, estimate: Estimate) -> dict[str, float]:
    return {
        block.term.label: float(np.ptp(estimate.term(block, sample.encoded, sample)))
        for block in sample.design.blocks
    }
