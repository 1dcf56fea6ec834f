"""A run of rows as a map of `Line`s, so that runs can be swept apart and joined exactly.

Write z for (value, slope). If z0 at the row before the run were known, z1 at the run's last row
would be normal with mean `A z0 + b` and a covariance C, and the run's rows would have a cost in z0,
the `inner` line. Those carry a line across the run in either direction, and two runs make one.

C is held as a kink of variance `kink`, a distance `behind` the last row, and a jump in value of
variance `jump`. Like a `Line`, that form leaves determinants as sums of squares.
"""

from .._jit import step
from .._lanes import Real, if_positive
from .line import EMPTY, Line, blur, pool

Passage = tuple[Real, Real, Real, Real, Real, Real, Real]  # A by rows, det A, b
Noise = tuple[Real, Real, Real]  # behind, kink, jump
Covariance = tuple[Real, Real, Real, Real]  # C00, C01, C11, det C
Bridge = tuple[Passage, Noise, Line]

_NEGLIGIBLE = 1e-280


@step
def lengthen(
    passage: Passage, covariance: Covariance, h: Real, w: Real, y: Real, k: Real
) -> tuple[Passage, Covariance]:
    """Add a gap and a row to a run: a step of the Kalman filter that starts from a known z0."""
    a00, a01, a10, a11, det_a, b0, b1 = passage
    c00, c01, c11, det_c = covariance
    kink = k * h
    det_c = det_c + kink * (c00 + h * (c01 + h * (1.0 / 3.0) * (c11 + 0.25 * kink)))
    c00 = c00 + h * (2.0 * c01 + h * (c11 + kink * (1.0 / 3.0)))
    c01 = c01 + h * (c11 + 0.5 * kink)
    kept = 1.0 / (1.0 + w * c00)
    c00, c01, c11 = c00 * kept, c01 * kept, (c11 + kink + w * det_c) * kept
    a00, a01, b0 = a00 + h * a10, a01 + h * a11, b0 + h * b1
    gain = w * c01
    return (
        (
            a00 * kept,
            a01 * kept,
            a10 - gain * a00,
            a11 - gain * a01,
            det_a * kept,
            b0 * kept + w * c00 * y,
            b1 + gain * (y - b0),
        ),
        (c00, c01, c11, det_c * kept),
    )


@step
def as_noise(covariance: Covariance) -> Noise:
    """Factor a covariance."""
    inverse = if_positive(covariance[2], 1.0 / covariance[2], 0.0)
    return covariance[1] * inverse, covariance[2], covariance[3] * inverse


@step
def cross_rightward(left: Line, bridge: Bridge) -> Line:
    """From the line at the row before a run, the line after its last row."""
    (a00, a01, a10, a11, det_a, b0, b1), (behind, kink, jump), inner = bridge
    weight, lag, spread, mean, trend = pool(
        left, (inner[0], -inner[1], inner[2], inner[3], -inner[4])
    )
    if weight == 0.0:
        return EMPTY
    # z0 is (mean, 0), plus (1, 0) with variance 1 / weight, plus (lag, 1) with precision `spread`.
    # The last may be 0, so every sum below has been multiplied by it.
    level = 1.0 / weight
    t0, t1 = a00 * lag + a01, a10 * lag + a11
    level_arm, slope_arm = a00 - behind * a10, t0 - behind * t1
    c11 = kink + level * a10 * a10
    det = spread * (jump * c11 + kink * level * level_arm * level_arm)
    det += jump * t1 * t1 + kink * slope_arm * slope_arm + level * det_a * det_a
    variance = spread * c11 + t1 * t1
    inverse = 1.0 / variance
    new_lag = (spread * (kink * behind + level * a00 * a10) + t0 * t1) * inverse
    b0, b1 = b0 + mean * a00, b1 + mean * a10
    return (
        variance / det,
        new_lag,
        spread * inverse,
        b0 - new_lag * b1 + trend * (kink * slope_arm - level * a10 * det_a) * inverse,
        (spread * b1 + t1 * trend) * inverse,
    )


@step
def cross_leftward(right: Line, bridge: Bridge) -> Line:
    """From the line that arrives at a run's last row, that which arrives at the row before."""
    (a00, a01, a10, a11, det_a, b0, b1), (behind, kink, jump), inner = bridge
    weight, lag, spread, mean, trend = blur(right, behind, kink, jump, 0.0 - behind)[0]
    # The line's two squares are two weighted equations in z0.
    r0, r1 = a00 + lag * a10, a01 + lag * a11
    level, slope = mean - b0 - lag * b1, 0.0 - trend - spread * b1
    total = weight * r0 * r0 + spread * a10 * a10
    inverse = if_positive(total - _NEGLIGIBLE, 1.0 / total, 0.0)
    share = weight * inverse * det_a
    beyond = (
        if_positive(inverse, total, 0.0),
        (weight * r0 * r1 + spread * a10 * a11) * inverse,
        share * spread * det_a,
        (weight * r0 * level + a10 * slope) * inverse,
        share * (a10 * spread * level - r0 * slope),
    )
    return pool(inner, beyond)


@step
def _swap(passage: Passage, covariance: Covariance) -> tuple[Passage, Covariance]:
    """Exchange value and slope in z1."""
    a00, a01, a10, a11, det_a, b0, b1 = passage
    c00, c01, c11, det_c = covariance
    return (a10, a11, a00, a01, 0.0 - det_a, b1, b0), (c11, c01, c00, det_c)


@step
def _add_noise(covariance: Covariance, variance: Real, v0: Real, v1: Real) -> Covariance:
    """Add a random multiple of the vector v."""
    c00, c01, c11, det_c = covariance
    behind, kink, jump = as_noise(covariance)
    arm = v0 - behind * v1
    across = if_positive(kink, jump, c00) * v1 * v1 + kink * arm * arm
    return (
        c00 + variance * v0 * v0,
        c01 + variance * v0 * v1,
        c11 + variance * v1 * v1,
        det_c + variance * across,
    )


@step
def as_covariance(noise: Noise) -> Covariance:
    behind, kink, jump = noise
    return jump + kink * behind * behind, kink * behind, kink, jump * kink


@step
def compose(first: Bridge, second: Bridge) -> Bridge:
    """The bridge of two consecutive runs."""
    (m00, m01, m10, m11, det_m, n0, n1), noise, inner = second
    # To the first run, the second's rows are one value, `lag` further on, and one slope.
    weight, lag, spread, mean, trend = inner
    passage, covariance = lengthen(first[0], as_covariance(first[1]), lag, weight, mean, 0.0)
    passage, covariance = _swap(passage, covariance)
    slope = if_positive(spread, (0.0 - trend) / spread, 0.0)
    passage, covariance = lengthen(passage, covariance, 0.0, spread, slope, 0.0)
    (a00, a01, a10, a11, det_a, b0, b1), covariance = _swap(passage, covariance)
    # Step back by `lag`, and then pass through the second run.
    m01, m11 = m01 - lag * m00, m11 - lag * m10
    behind, kink, jump = as_noise(covariance)
    covariance = _add_noise(as_covariance(noise), jump, m00, m10)
    covariance = _add_noise(covariance, kink, m00 * behind + m01, m10 * behind + m11)
    passage = (
        m00 * a00 + m01 * a10,
        m00 * a01 + m01 * a11,
        m10 * a00 + m11 * a10,
        m10 * a01 + m11 * a11,
        det_m * det_a,
        m00 * b0 + m01 * b1 + n0,
        m10 * b0 + m11 * b1 + n1,
    )
    return passage, as_noise(covariance), cross_leftward(inner, first)
