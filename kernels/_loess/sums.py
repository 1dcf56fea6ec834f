"""Local sums of other channels than w and w y: for standard errors and varying coefficients."""

import numpy as np

from .._jit import Floats, Ints, kernel, portable
from .._linking import routine
from .careful import SUMS, Band, Results
from .curve import evaluate_carefully, nodes_for
from .tree import NODES_SQUARED, Tree, empty_tree, grow
from .windows import TiedGroups, Window, at_rows, weight_at

_TARGETS_AT_ONCE = 1 << 16


@portable
def local_sums(tree: Tree, window: Window, degree: int, targets: Floats, requests: Ints) -> Results:
    """The `requests` of `careful.Results`, at sorted targets."""
    count = targets.size
    sums, basis = np.empty((count, len(requests), SUMS)), np.empty((count, 6))
    out = Results(
        np.empty(count), np.empty(count), requests, sums, basis, Band(basis[:0], requests[:0])
    )
    evaluate_carefully(tree, window, degree, targets, np.arange(count), 0, out)
    return out


@kernel
def _fill_channel(groups: TiedGroups, w: Floats, factors: Floats, out: Floats) -> None:
    """The total of `w * factors` over the rows of each group of positive weight."""
    starts, kept = groups.starts, 0
    for j in range(groups.x.size):
        if weight_at(groups.w, j) > 0:
            first, last = (starts[j], starts[j + 1]) if starts.size else (j, j + 1)
            total = 0.0
            for row in range(first, last):
                total += weight_at(w, row) * weight_at(factors, row)
            out[kept], kept = total, kept + 1


@routine
def variance_tree(groups: TiedGroups, window: Window, w: Floats, factors: Floats) -> Tree:
    """What `variances` needs, where v is `w * factors` for each row. Empty arrays stand for 1."""
    tree = empty_tree(groups, 2, nodes_for(window, groups.x.size, NODES_SQUARED))
    _fill_channel(groups, w, factors, tree.values[1])
    return grow(tree)


@kernel
def _quadratic_forms(sums: Floats, basis: Floats, out: Floats) -> None:
    for i in range(len(sums)):
        s, g0, g1, g2 = sums[i, 0], basis[i, 3], basis[i, 4], basis[i, 5]
        total = g0 * (g0 * s[0] + 2 * (g1 * s[1] + g2 * s[2]))
        total += g1 * (g1 * s[3] + 2 * g2 * s[4]) + g2 * (g2 * s[5])
        out[i] = max(total, 0.0)


@routine
def variances(tree: Tree, window: Window, degree: int, targets: Floats) -> Floats:
    """The sum over rows of v (l / w)^2 at sorted targets, where l is the fit's weight on y.

    With v = w this is the fit's variance for noise of variance 1 / w.
    """
    out, request = np.empty(targets.size), np.empty((1, 3), np.int64)
    request[0, 0], request[0, 1], request[0, 2] = 1, 1, 2
    for first in range(0, targets.size, _TARGETS_AT_ONCE):
        results = local_sums(tree, window, degree, targets[first:][:_TARGETS_AT_ONCE], request)
        _quadratic_forms(results.sums, results.basis, out[first:])
    return out


@portable
def sum_of_squares(groups: TiedGroups, window: Window, degree: int, w: Floats) -> float:
    """The sum of the squares of the smoother matrix, for rows of weights w."""
    sums = variances(variance_tree(groups, window, w, w), window, degree, groups.x)
    return float(at_rows(sums, groups.starts).sum())
