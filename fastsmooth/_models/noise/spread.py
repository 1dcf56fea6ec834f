"""A variance that changes along the predictors. Only bands need it, so it is found on first use."""

from dataclasses import replace

import numpy as np

from ..._smooth.noise.variance import measure_variance
from ..core.nest import split_off_chain
from ..core.system import System
from ..estimate import Estimate, Spread, held
from ..formula.sample import Observations
from ..linear import orthonormalise
from .rows import RowNoise
from .search import sweeps_along


def with_spreads(sample: Observations, estimate: Estimate) -> Estimate:
    """The same fit, with the covariance that any plainly unequal variance gives it."""
    if not estimate.suspects or estimate.joint is None:
        return estimate
    blocks = {block.term.label: block for block in sample.design.smooths}
    residual, weights = sample.y - estimate.eta, sample.response.prior.copy()
    spreads, ratios = [], np.ones(residual.size)
    memory = np.full(1, 0.5 / estimate.sharing.spectrum[1] if estimate.sharing else 0.0)
    for label, index, period in estimate.suspects:
        x = blocks[label].inputs(sample.encoded)[index]
        order = np.argsort(x := x % period if period else x)
        sweeps = sweeps_along(x[order], residual[order], (weights / ratios)[order])
        found = measure_variance(sweeps, np.full(1, np.inf), memory).ratios
        if found.x.size:
            spreads.append(Spread(label, index, period, found.x, found.ratios))
            ratios *= spreads[-1](x)
    if not spreads:
        return estimate
    fitted = [held(estimate, block, sample.encoded) for block in blocks.values()]
    q = orthonormalise(sample.matrix(), estimate.root * np.sqrt(residual.size))
    system = System(q, *split_off_chain(fitted), weights)
    system.couple()
    excess = RowNoise(estimate.level * ratios, estimate.sharing).excess(system)
    return replace(estimate, spreads=tuple(spreads), joint=replace(estimate.joint, excess=excess))
