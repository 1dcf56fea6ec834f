"""A Numba type for `LANES` floats that stay in vector registers.

The compiler's own vectoriser gives up on a recurrence with many arrays, and does so silently. With
this type the vector code is explicit: `+ - * /` work on lanes as on floats and mix with floats, so
one `step` serves both. With the JIT off, lanes are NumPy arrays.
"""

from .arithmetic import any_above, count_above, if_positive, larger, magnitude, root, smaller, splat
from .memory import gather, load, scratch, store
from .moments import POWERS, first_powers, transpose_differences
from .reductions import lane_max, lane_min, lane_sum
from .runs import give, lanes_from
from .vector import LANES, Real

__all__ = [
    "LANES",
    "POWERS",
    "Real",
    "any_above",
    "count_above",
    "first_powers",
    "gather",
    "give",
    "if_positive",
    "lane_max",
    "lane_min",
    "lane_sum",
    "lanes_from",
    "larger",
    "load",
    "magnitude",
    "root",
    "scratch",
    "smaller",
    "splat",
    "store",
    "transpose_differences",
]
