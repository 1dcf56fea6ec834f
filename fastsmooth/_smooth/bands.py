"""Bands, for every smoother and route.

A simultaneous band is by the tube formula of Hotelling and Weyl. The fit's error over its standard
error leaves [-c, c] with a chance of about `P(|t| > c) + length / pi * (1 + c^2 / v)^(-v / 2)`,
where t has v degrees of freedom. The length is that of the path of the fit's normalised weights as
x moves. Both it and df count the bandwidths in the range of x, so one is a multiple of the other.
"""

from typing import Any, NamedTuple

import numpy as np

from .._data.inputs import check_choice, read_number, read_weights
from ..kernels._jit import Floats

KINDS = "confidence", "prediction", "simultaneous"

# The length for each df, by derivative: of the spline, and of local polynomials of each degree.
_LENGTHS: dict[Any, tuple[float, ...]] = {
    "spline": (1.63, 2.83, 4.0),
    0: (2.06, 4.0, 4.0),
    1: (2.06, 4.0, 4.0),
    2: (1.88, 2.17, 3.06),
}
_NEWTON_STEPS = 12


def tube_length(smoother: Any, deriv: int, df: Floats) -> Floats:
    return np.asarray(_LENGTHS[smoother][deriv] * np.maximum(df - 1, 0))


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

    def whole_curve_quantile(self, residual_df: Floats, length: Floats) -> Floats:
        """That of the largest error along a curve."""
        from scipy.special import stdtr

        v, c = np.maximum(residual_df, 1.0), self.quantile(residual_df)
        for _ in range(_NEWTON_STEPS):  # Both terms fall off nearly as this exponential does.
            fall = np.log1p(c * c / v)
            chance = 2 * stdtr(v, -c) + length / np.pi * np.exp(-0.5 * v * fall)
            c = np.sqrt(
                v * np.expm1(np.maximum(fall + 2 / v * np.log(chance / (1 - self.level)), 0))
            )
        return np.asarray(c)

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
    level: Any,
    kind: Any = "confidence",
    weights: Any = None,
    deriv: int = 0,
    kinds: tuple[str, ...] = KINDS[:2],
) -> BandRequest:
    check_choice(kind, "kind", kinds)
    if deriv and kind == "prediction":
        raise ValueError('A new row has no derivative; with deriv, pass kind="confidence".')
    level = read_number(level, "level")
    if not 0 < level < 1:
        raise ValueError(f"level is {level:g}; pass a share between 0 and 1, such as 0.95.")
    return BandRequest(level, kind, None if weights is None else read_weights(weights), deriv)
