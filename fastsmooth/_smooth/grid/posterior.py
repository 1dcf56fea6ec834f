"""What missing cells and low weights add to the posterior variance of a complete grid.

In the notation of `solver`, with B = I - D S D, the posterior covariance is `S + S D B^-1 D S`. The
first part is known. The second is that of `S D B^-1 e`, where e has covariance B = W + D (I - S) D.
"""

import numpy as np

from ...kernels._jit import Floats
from .solver import TensorSpline

_DRAWS = 100  # Each variance is then good to 14%, and its root to 7%.
_FEWEST_DRAWS = 12
_MOST_VALUES = 4_000_000
_LONGEST_AXIS = 5000


def draw_excess(spline: TensorSpline) -> Floats:
    """Complete grids, along a first axis, whose fits have that second part as their covariance."""
    assert spline.w is not None
    if (longest := max(spline.w.shape)) > _LONGEST_AXIS:
        raise ValueError(
            f"The grid has {longest} cells along an axis; with missing cells or weights, standard "
            f"errors take at most {_LONGEST_AXIS}."
        )
    rng = np.random.default_rng(0)
    shape = int(np.clip(_MOST_VALUES // spline.w.size, _FEWEST_DRAWS, _DRAWS)), *spline.w.shape
    rough, shrinkage = rng.standard_normal(shape), np.ones(())
    modes = [np.linalg.eigh(spline.matrix(k)) for k in range(len(spline.x))]
    for values, _ in modes:
        shrinkage = np.multiply.outer(shrinkage, values)
    rough *= np.sqrt(np.maximum(1 - shrinkage, 0))
    for _, vectors in modes:  # Each turn brings the next axis to the front.
        rough = np.tensordot(rough, vectors, (1, 1))
    e = np.sqrt(spline.w) * rng.standard_normal(shape) + spline.lack * rough
    return np.asarray(spline.lack * spline.solve(e, np.zeros(shape), 1e-5))
