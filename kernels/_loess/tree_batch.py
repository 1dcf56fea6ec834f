"""A batch of targets on the tree path: their windows and bases, and the blocks that suit them."""

from .._jit import Floats, step
from .._lanes import LANES, Real, any_above, if_positive, larger, load, smaller, splat, store
from .gram import TINY, Three
from .tree import Tree, first_node
from .windows import Edges, Window, bandwidth, rows_about, search

BLOCK_LIMIT = 200.0  # On one block's part of the amplification.

# Lanes in the scratch array. Each edge takes two, and the strictness and the bounds three each.
# The strictness is what a block's bounds count for in the amplification, by the last attempt.
TARGET, LOWER, UPPER, PER_H, PER_UNIT, DEGREE, ROOT_A, ROOT_B, STRICTNESS, BOUNDS, TOTALS = (
    LANES * k for k in (0, 1, 3, 5, 6, 7, 8, 9, 10, 13, 16)
)


@step
def _two_sum(a: float, b: float) -> tuple[float, float]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@step
def set_lane(
    work: Floats, lane: int, x: Floats, target: float, edge_x: float, window: Window, degree: int,
    hints: tuple[Edges, Edges],
) -> tuple[Edges, Edges]:  # fmt: skip
    """Describe one target's window. Return its rows, and those that are clear of its edges.

    Very many rows can lie within rounding of an edge, so each search needs its own hint.
    """
    h, rest = _two_sum(max(edge_x, target), -min(edge_x, target))
    h *= window.stretch
    if window.half:
        h, rest = bandwidth(window, target, 0), 0.0
    # A row that only the rounding of x keeps off the edge does not raise the degree.
    margin = min(9e-16 * (abs(target) + h), 1e-6 * h)
    low, middle, high = clear = rows_about(x, target, h - margin, hints[1])
    degree = min(degree, high - low - 1)
    # A row on the edge has no weight, and may be vastly farther off than the others.
    inner_low, inner_high = low, high - 1
    if degree < 0:  # Nothing inside has any weight, so widen the window to what is nearest.
        nearest = min(abs(x[max(middle - 1, 0)] - target), abs(x[min(middle, x.size - 1)] - target))
        h, rest, degree = max(nearest * (1 + 1e-9), TINY), 0.0, 0
    reach = h * (1 + 5e-16)
    low, high = search(x, x, target, -reach, hints[0][0]), search(x, x, target, reach, hints[0][2])
    for edge, sign in (LOWER, -1.0), (UPPER, 1.0):
        work[edge + lane], error = _two_sum(target, sign * h)
        work[edge + LANES + lane] = error + sign * rest
    if not window.half:
        inner_low, inner_high = low + int(x[low] == edge_x), high - 1 - int(x[high - 1] == edge_x)
    unit = x[inner_high] - x[inner_low] if degree > 0 and window.stretch == 1 else h
    work[TARGET + lane], work[DEGREE + lane] = target, degree
    work[ROOT_A + lane] = work[ROOT_B + lane] = target
    work[PER_H + lane], work[PER_UNIT + lane] = 1.0 / h, 1.0 / unit
    return (low, middle, high), clear


@step
def tricube_from_edge(g: Real) -> Real:
    cube_root = g * (3.0 + g * (g - 3.0))
    return cube_root * cube_root * cube_root


@step
def tricube_at(work: Floats, anchor: float, below: float, above: float) -> Real:
    """The weight at `anchor + below`, or the largest from there to `anchor + above`."""
    from_lower = (anchor - load(work, LOWER)) + (above - load(work, LOWER + LANES))
    to_upper = (load(work, UPPER) - anchor) + (load(work, UPPER + LANES) - below)
    return tricube_from_edge(larger(smaller(from_lower, to_upper), 0.0) * load(work, PER_H))


@step
def factors_at(work: Floats, anchor: float, offset: float, weight: Real) -> tuple[Real, Real]:
    """x - a and x - b, or 0 outside the window, where their powers might overflow."""
    scale = if_positive(weight, load(work, PER_UNIT), 0.0)
    return (
        ((anchor - load(work, ROOT_A)) + offset) * scale,
        ((anchor - load(work, ROOT_B)) + offset) * scale,
    )


@step
def block_bounds(work: Floats, anchor: float, width: float, mass: float) -> tuple[Three, Real]:
    """A block's parts of B in `gram`, and their part of the amplification."""
    b0 = mass * tricube_at(work, anchor, 0.0, width)
    a0, c0 = factors_at(work, anchor, 0.0, b0)
    a1, c1 = factors_at(work, anchor, width, b0)
    b1 = b0 * larger(a0 * a0, a1 * a1)
    b2 = b1 * larger(c0 * c0, c1 * c1)
    part = splat(0.0)
    for k, bound in enumerate((b0, b1, b2)):
        part += bound * load(work, STRICTNESS + k * LANES)
    return (b0, b1, b2), part


@step
def take_block(work: Floats, anchor: float, width: float, mass: float) -> bool:
    """Whether a block's rounding errors are small enough; if so, they are added to the bounds."""
    bounds, part = block_bounds(work, anchor, width, mass)
    if any_above(part, BLOCK_LIMIT):
        return False
    for k, bound in enumerate(bounds):
        store(work, BOUNDS + k * LANES, load(work, BOUNDS + k * LANES) + bound)
    return True


@step
def mass_of(values: Floats, slot: int, nodes: int) -> float:
    mass = 0.0
    for i in range(slot, slot + nodes, 4):  # In fours, to shorten the chain of additions.
        four = values[0, i:]
        mass += (four[0] + four[1]) + (four[2] + four[3])
    return mass


@step
def largest_block(work: Floats, tree: Tree, row: int, end: int) -> tuple[int, int]:
    """The slot and the last row, plus 1, of the largest usable block from `row` short of `end`.

    If there is none, the slot is -1, and the rows are those before the next leaf.
    """
    x, nodes = tree.x, tree.places.size
    if not nodes:
        return -1, x.size
    leaf = row // (2 * nodes)
    leaves = 0 if row != 2 * nodes * leaf or row >= end else leaf & -leaf if leaf else 1 << 40
    while leaves:
        stop = row + 2 * nodes * leaves
        if stop <= end:
            slot = first_node(x.size, nodes, leaf, leaves)
            if take_block(work, x[row], x[stop - 1] - x[row], mass_of(tree.values, slot, nodes)):
                return slot, stop
        leaves >>= 1
    return -1, 2 * nodes * (leaf + 1)
