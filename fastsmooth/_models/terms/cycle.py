"""What makes a predictor cyclic, as in `s(hour, period=24)`."""

from typing import Any

import numpy as np

from ..._data.inputs import Axis
from ...kernels._jit import Floats
from ..core.mesh import Mesh, spline_mesh

_PHASES = 2.0**36  # In a turn. The same phase in two turns can differ by rounding.


def read_periods(label: str, given: Any, axes: list[Axis]) -> tuple[float, ...]:
    """One for each predictor, and 0 where it is not cyclic."""
    is_list = isinstance(given, list | tuple)
    values = list(given) if is_list else [given] * len(axes)
    if len(values) != len(axes) or not (is_list or given is None or len(axes) == 1):
        raise ValueError(
            f"period in {label} is {given!r}; pass one for each predictor, with None where it is "
            "not cyclic, as in period=(24, None)."
        )
    pairs = zip(axes, values, strict=True)
    return tuple(
        0.0 if v is None else axis.read_length(v, f"period in {label}") for axis, v in pairs
    )


def phases(x: Floats, period: float) -> Floats:
    return np.asarray(np.round(x % period * (_PHASES / period)) % _PHASES * (period / _PHASES))


def cycle_mesh(edges: Floats) -> Mesh:
    """The cubic splines with these knots whose two ends join smoothly."""
    h = np.diff(edges) / (edges[-1] - edges[0])
    here = np.eye(h.size)
    after = np.roll(here, 1, axis=1)
    overlap = (here.T * h @ (2 * here + after) + after.T * h @ (here + 2 * after)) / 6
    # The slope comes back to itself if the second derivative has a mean of 0.
    free = np.linalg.qr((h @ (here + after))[:, None], mode="complete")[0][:, 1:]
    second = free @ np.linalg.inv(np.linalg.cholesky(free.T @ overlap @ free)).T
    mesh = spline_mesh(edges, np.vstack([second, second[:1]]))
    rises = mesh.shapes[-4] - mesh.shapes[0]
    return Mesh(mesh.edges, mesh.lines[:, :1], mesh.shapes - np.outer(mesh.lines[:, 1], rises))
