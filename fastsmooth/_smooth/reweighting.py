"""The loop that refits a solver under the weights that a rule makes of its residuals."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ..kernels._jit import Floats
from ..kernels._reweighting import reweigh, rounding_level

State = TypeVar("State")
Rule = Callable[[Floats], Floats | None]  # From fitted values to weights; None to stop.


def reweight(
    fit: tuple[Floats, State],
    refit: Callable[[Floats], tuple[Floats, State]],
    rule: Rule,
    passes: int,
) -> tuple[Floats, State]:
    """The last of up to `passes` refits. A fit is its fitted values, and whatever else it needs."""
    for _ in range(passes):
        if (w := rule(fit[0])) is None:
            break
        fit = refit(w)
    return fit


def bisquare_rule(y: Floats, w: Floats) -> Rule:
    """Cleveland's robustness weights, times the prior weights `w` if there are any."""

    def rule(fitted: Floats) -> Floats | None:
        out = np.empty(y.size)
        return (
            out
            if reweigh(y, fitted, w, rounding_level(y), out[:0], np.empty(y.size), out)
            else None
        )

    return rule
