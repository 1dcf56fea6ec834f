"""Fitting a sample."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from .._progress import progress
from ..kernels._jit import Floats, Ints
from .blas import one_blas_thread
from .choices import Choices
from .core.backfit import Backfit
from .core.block import Penalised
from .core.fit import Core
from .core.joint import Joint
from .core.nest import MANY_LEVELS
from .core.refine import Refinement
from .core.request import Request
from .core.system import System
from .diagnosis import diagnose
from .dispersion import find_growth, known_dispersion
from .estimate import Estimate
from .families import Family
from .formula.design import Block
from .formula.sample import Observations
from .gather import column_dfs, gather_terms
from .linear import LeastSquares, combine, dot, least_squares, orthonormalise, unit_scale
from .newton import score_columns
from .noise.rows import RowNoise
from .noise.search import Found, NoiseSearch, with_rows
from .rowwise import in_parallel
from .scoring import Response, Scored
from .terms import KINDS

_LAST_STEP = 1e-7  # Newton's method leaves an error of about its square.
_LAST_FISHER_STEP = 1e-10
_FEW_ENTRIES = 5000  # BLAS starts no threads for these, and limiting it would cost a tenth.

Solved = tuple[Scored, list[Floats], Backfit | None]  # As `Refinement.run` gives.


def fit_sample(sample: Observations, family: Family, choices: Choices | None = None) -> Estimate:
    """The `choices` of a former fit to these rows take the place of every search."""
    is_tiny = not sample.design.smooths and sample.y.size * len(sample.design.names) < _FEW_ENTRIES
    with nullcontext() if is_tiny else one_blas_thread():
        return _fit(sample, family, choices)


def _fit(sample: Observations, family: Family, choices: Choices | None) -> Estimate:
    x, family = sample.matrix(), family.suited_to(sample.y)
    if not len(x):
        raise ValueError(f"The formula {sample.design.formula.text!r} has no terms; add some.")
    first = least_squares(x, sample.y - sample.offset, sample.weights)
    if sample.design.smooths:
        estimate = _fit_additive(sample, family, x, first, choices)
    elif family.is_linear:
        eta = combine(first.coefficients, x) + sample.offset
        found = first.coefficients, first.aliased, first.root, eta, True, np.zeros(eta.size, bool)
        estimate = Estimate(sample.design, family, *found)
    else:
        estimate = _fit_generalised(sample, family, x, first)
    return replace(estimate, notes=tuple(diagnose(sample, estimate)))


def _fit_generalised(
    sample: Observations, family: Family, x: Floats, first: LeastSquares
) -> Estimate:
    # On badly conditioned columns, rounding alone would keep the steps from shrinking.
    root, response = first.root * np.sqrt(sample.weights.sum()), sample.response
    q = orthonormalise(x, root)
    tolerance = _LAST_STEP if family.link_name == family.canonical else _LAST_FISHER_STEP
    scored, turn = score_columns(family, response, q, tolerance)
    assert scored.state is not None
    estimate = Estimate(
        sample.design,
        scored.family,
        root @ scored.state,
        first.aliased,
        root @ turn,
        scored.eta,
        scored.converged,
        scored.diverging,
        response.weight_unit,
    )
    estimate = _with_dispersion(estimate, response)
    if estimate.noise is None:
        return estimate
    system = System(q, [], [], response.working(scored.family, scored.eta).weights)
    system.couple()
    return replace(estimate, root=root @ system.root, joint=_joint_of(system, estimate.noise))


def _fit_additive(
    sample: Observations, family: Family, x: Floats, first: LeastSquares, choices: Choices | None
) -> Estimate:
    """`first` is the least-squares fit on the parametric columns `x`, which are overwritten."""
    base, y_unit, response = np.zeros(len(x)), 1.0, sample.response
    if family.is_linear:  # What the columns leave has the size that the tolerances should follow.
        base = first.coefficients
        left = sample.y - sample.offset - combine(base, x)
        left *= np.abs(left).max() > 1e-14 * np.abs(sample.y).max()
        y_unit = float(unit_scale(left))
        left *= y_unit
        response = Response(left, sample.weights, np.broadcast_to(0.0, left.size))
        if not isinstance(family.dispersion, str):
            family = replace(family, dispersion=family.dispersion * y_unit * y_unit)
    root = first.root * np.sqrt(sample.weights.sum())
    q = orthonormalise(x, root)
    with progress(None, "Fitting", "pass") as bar:
        is_stored = choices is not None
        if choices is None:
            blocks = _make_blocks(sample, family)
            core, solved, choices, found = _search(sample, response, family, q, blocks, root, bar)
        # The steps stop early under a prior, and anywhere under separation. Only the same start
        # then gives the values that a stored model will have.
        if is_stored or choices.prior_rows or solved[0].is_by_newton or solved[0].diverging.any():
            blocks = _make_blocks(sample, family)
            core, solved = _solve_again(response, family, q, blocks, choices, bar)
            found = choices.noise and with_rows(choices.noise, sample.noise, blocks)
    scored, states, backfit = solved
    system, eta, family = core.system, scored.eta, scored.family
    terms = gather_terms(core, states, backfit, y_unit)
    if family.is_linear:
        eta = sample.y - (response.y - eta) / y_unit
        if not isinstance(family.dispersion, str):
            family = replace(family, dispersion=family.dispersion / y_unit / y_unit)
    estimate = Estimate(
        sample.design,
        family,
        base + root @ states[0] / y_unit,
        first.aliased,
        root @ system.root,
        eta,
        scored.converged and not choices.notes,
        scored.diverging,
        response.weight_unit,
        eliminated=system.factors.eliminated if system.factors else None,
        terms={block.term.label: terms[block.term.label] for block in sample.design.smooths},
        column_dfs=choices.column_dfs,
        suspects=choices.suspects,
        notes=choices.notes,
        choices=choices,
    )
    estimate = _with_dispersion(estimate, response)
    if found:
        return _with_noise(estimate, found, system, response.y - scored.eta)
    joint = _joint_of(system, estimate.noise)
    return replace(estimate, joint=_with_doubt(joint, system) if core.is_binary else joint)


def _with_doubt(joint: Joint, system: System) -> Joint:
    """Single trials say so little that a true curve is often chosen to be a line, with no bias.

    So the bands also allow for a curve as faint as the noise in its smoothest function.
    """
    biases = joint.biases.copy()
    for block, place in zip(system.dense, system.places, strict=False):
        if block.is_chosen and block.is_curved:
            own = joint.own[place]
            lost = 1 - own * joint.shares[place]
            biases[place] += lost**2 * np.sqrt(block.basis.smoothness(own)) / (own + 1e-300)
    return replace(joint, biases=biases)


def _search(
    sample: Observations,
    response: Response,
    family: Family,
    q: Floats,
    blocks: list[Penalised],
    root: Floats,
    bar: Any,
) -> tuple[Core, Solved, Choices, Found | None]:
    is_white = sample.noise.kind == "white" or (
        family.is_linear and family.dispersion != "estimate"
    )
    search = NoiseSearch(sample.noise) if family.is_linear and not is_white else None
    core = Core(response, family, q, blocks, bar, search.examine if search else None, is_white)
    refinement = Refinement(core)
    solved, found = refinement.run(core.choose()), search.found if search else None
    choices = Choices(
        {block.label: block.choice() for block in blocks},
        solved[0].family.parameter,
        core.prior_rows,
        found and found.without_rows(),
        search.suspects() if search else (),
        column_dfs(core, root @ core.system.root),
        tuple(refinement.notes),
    )
    return core, solved, choices, found


def _solve_again(
    response: Response,
    family: Family,
    q: Floats,
    blocks: list[Penalised],
    choices: Choices,
    bar: Any,
) -> tuple[Core, Solved]:
    for block in blocks:
        block.take_choice(choices.terms[block.label])
    core = Core(
        response, replace(family, parameter=choices.parameter, is_free=False), q, blocks, bar
    )
    scored, states, backfit = Refinement(core, True).run(core.as_before(choices.prior_rows))
    as_asked = replace(scored.family, is_free=family.is_free)
    return core, (replace(scored, family=as_asked), states, backfit)


def _with_noise(estimate: Estimate, found: Found, system: System, residual: Floats) -> Estimate:
    # The curves have taken up some of the noise, so the residuals understate it.
    seen = dot(system.weights * residual, residual) / max(residual.size - estimate.df, 1.0)
    level = max(found.variance / seen, 1.0)  # What a stiff curve cannot follow is noise to it.
    noise = RowNoise(np.full(residual.size, level), found.sharing)
    joint = _joint_of(system, noise)
    return replace(
        estimate, noise=noise, level=level, joint=replace(joint, biases=level * joint.biases)
    )


def _make_blocks(sample: Observations, family: Family) -> list[Penalised]:
    smooths, heavy = sample.design.smooths, _heavy_rows(sample.weights)

    is_crowded = sum(len(v.levels or ()) for b in smooths for v in b.variables) > MANY_LEVELS

    def make(block: Block) -> Penalised:
        smooth, variables = block.term.smooth, block.variables
        assert smooth is not None
        inputs, axes = block.inputs(sample.encoded), [variable.axis for variable in variables]
        levels = [len(variable.levels or ()) for variable in variables]
        request = Request(
            block.term.label, inputs, axes, levels, smooth.options, len(smooths), heavy, is_crowded
        )
        is_lone = smooth.is_grouped and levels == [sample.y.size] and sample.y.size > 2
        if is_lone and family.dispersion == "estimate":
            raise ValueError(
                f"Each level of {block.term.label} has one row, so its effects cannot be told from "
                "the noise; remove it."
            )
        return KINDS[smooth.kind].make(request)

    # Threads take the first and second halves, and like terms tend to be written together.
    order = np.r_[0 : len(smooths) : 2, 1 : len(smooths) : 2]
    made = in_parallel(lambda j: make(smooths[order[j]]), len(smooths), 10 * sample.y.size)
    return [made[j] for j in np.argsort(order)]


def _heavy_rows(weights: Floats) -> Ints:
    """The few rows, if any, that outweigh the rest so far as to pin the fit."""
    if weights.strides == (0,):
        return np.empty(0, np.int64)
    typical = np.median(weights[:: 1 + weights.size // 1000])
    heavy = np.flatnonzero(weights > 1e6 * typical)
    return heavy[np.argsort(-weights[heavy])[:20]]


def _with_dispersion(estimate: Estimate, response: Response) -> Estimate:
    """Settle a dispersion that was left to the data."""
    family = estimate.family
    if family.dispersion != "auto":
        return estimate
    if family.can_overdisperse(response.y):
        working = response.working(family, estimate.eta)
        if known_dispersion(family, response, working, estimate.df) is None:
            estimate = replace(estimate, family=replace(family, dispersion="estimate"))
            if (growth := find_growth(family, response, working)) is None:
                return estimate
            noise = RowNoise(growth(family, family.mean(estimate.eta), response.weights))
            return replace(estimate, growth=growth, noise=noise)
    return replace(estimate, family=replace(family, dispersion=1.0))


def _joint_of(system: System, noise: RowNoise | None) -> Joint:
    """A copy, without the factors that fitting left in it."""
    return replace(system.joint, excess=noise.excess(system) if noise else None)
