"""Bands, for every smoother and route."""

from typing import Any, NamedTuple

import numpy as np

from .._data.inputs import check_choice, read_number, read_weights
from ..kernels._jit import Floats


class BandRequest(NamedTuple):
    """The arguments of a `band` method, checked."""

    level: float
    kind: str
    weights: Floats | None  # Of the new rows; None for the mean weight of the fitted ones.
    deriv: int

    def quantile(self, residual_df: Any) -> Any:
        """That of Student's t."""
        from scipy.special import stdtrit

        # Below one degree of freedom the quantile explodes, although the fit's errors do not.
        return stdtrit(np.maximum(residual_df, 1.0), 0.5 + self.level / 2)

    def limits(self, centre: Any, error: Any, residual_df: Any) -> tuple[Any, Any]:
        """The band about an estimate with this standard error."""
        half_width = self.quantile(residual_df) * error
        return centre - half_width, centre + half_width

    def with_noise(self, error: Any, noise_sd: Any, mean_weight: Any) -> Any:
        """The standard deviation of a new row about an estimate with this standard error."""
        weights = mean_weight if self.weights is None else self.weights
        if np.shape(weights) not in ((), np.shape(error)):
            raise ValueError(f"weights has shape {np.shape(weights)}; pass one for each of x_new.")
        with np.errstate(divide="ignore"):
            return np.hypot(error, noise_sd / np.sqrt(weights))


def read_band(
    level: Any, kind: Any = "confidence", weights: Any = None, deriv: int = 0
) -> BandRequest:
    check_choice(kind, "kind", ("confidence", "prediction"))
    if deriv and kind == "prediction":
        raise ValueError('A new row has no derivative; with deriv, pass kind="confidence".')
    level = read_number(level, "level")
    if not 0 < level < 1:
        raise ValueError(f"level is {level:g}; pass a share between 0 and 1, such as 0.95.")
    return BandRequest(level, kind, None if weights is None else read_weights(weights), deriv)
