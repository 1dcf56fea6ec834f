"""Local sums of other channels than w and w y: for standard errors and varying coefficients."""

import numpy as np

from .._jit import Floats, Ints, portable
from .careful import SUMS, Results
from .curve import evaluate_carefully, nodes_for
from .tree import NODES_SQUARED, Tree, empty_tree, grow
from .windows import Groups, Window

_TARGETS_AT_ONCE = 1 << 16


@portable
def local_sums(tree: Tree, window: Window, degree: int, targets: Floats, requests: Ints) -> Results:
    """The `requests` of `careful.Results`, at sorted targets."""
    count = targets.size
    sums, basis = np.empty((count, len(requests), SUMS)), np.empty((count, 6))
    out = Results(np.empty(count), np.empty(count), requests, sums, basis)
    evaluate_carefully(tree, window, degree, targets, np.arange(count), 0, out)
    return out


@portable
def variance_tree(groups: Groups, window: Window, v: Floats) -> Tree:
    """What `variances` needs, given a value `v` for each group."""
    tree = empty_tree(groups, 2, nodes_for(window, groups.x.size, NODES_SQUARED))
    tree.values[1, : tree.x.size] = v if tree.x.size == v.size else v[groups.w > 0]
    return grow(tree)


@portable
def variances(tree: Tree, window: Window, degree: int, targets: Floats) -> Floats:
    """The sum over groups of v (l / w)^2 at sorted targets, where l is the fit's weight on y.

    With v = w this is the fit's variance for noise of variance 1 / w.
    """
    out = np.empty(targets.size)
    for first in range(0, targets.size, _TARGETS_AT_ONCE):
        part = targets[first : first + _TARGETS_AT_ONCE]
        results = local_sums(tree, window, degree, part, np.array([[1, 1, 2]]))
        s, g = results.sums[:, 0].T, results.basis.T
        g0, g1, g2 = g[3], g[4], g[5]
        total = g0 * (g0 * s[0] + 2 * (g1 * s[1] + g2 * s[2]))
        total += g1 * (g1 * s[3] + 2 * g2 * s[4]) + g2 * (g2 * s[5])
        out[first : first + part.size] = np.maximum(total, 0.0)
    return out
