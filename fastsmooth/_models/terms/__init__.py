"""The kinds of penalised term. A new kind is a file here and a line in `KINDS`."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from ..core.block import Penalised
from .loess import make_local
from .request import Request
from .spline import SplineTerm

__all__ = ["FUNCTIONS", "KINDS", "Request", "find_kind"]


class Kind(NamedTuple):
    """How a term is written, and what makes its block.

    `settings` may be given in this order without their names. `variables` are keywords whose values
    come from the data. If a kind `has_line`, its predictors are also parametric columns.
    """

    function: str
    usage: str
    make: Callable[[Request], Penalised]
    predictors: tuple[int, ...]
    settings: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    has_line: bool = False


# The first kind that takes all of a term's arguments is the one that it gets.
KINDS = {
    "spline": Kind("s", "s(x, df)", SplineTerm, (1,), ("df",), has_line=True),
    "loess": Kind(
        "lo", "lo(x, span=, degree=), lo(x1, x2)", make_local, (1, 2), ("span", "degree"), (), True
    ),
}
FUNCTIONS = tuple(dict.fromkeys(kind.function for kind in KINDS.values()))


def find_kind(
    function: str, predictors: int, unnamed: int, keywords: Collection[str]
) -> str | None:
    for name, kind in KINDS.items():
        allowed = {*kind.settings[unnamed:], *kind.variables}
        fits = predictors in kind.predictors and unnamed <= len(kind.settings)
        if kind.function == function and fits and allowed.issuperset(keywords):
            return name
    return None
