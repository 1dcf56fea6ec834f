"""The two-sweep recurrences of the cubic smoothing spline, for floats or for lanes.

The spline minimises `sum(w (y - g)^2) + lam * integral(g''^2)`. Given the value g and the slope s
at some place, the least cost of all the rows behind that place is, up to a constant,

    weight * (g - lag * s - mean)^2 + spread * (s - trend / spread)^2.

These five numbers are a `Line`. Without a penalty they would be those of a least-squares line: the
total weight, the distance back to the centroid, the sum of squares of x, the mean of y and the sum
of products. A gap h lets the curve bend, which blurs them as an integrated Brownian motion of
variance k = 1 / lam would. One sweep carries a `Line` from the left, another from the right, and
where they meet they give the fit, and the fit without that row.

Do not multiply the quadratic out into a 2-by-2 matrix. In this form `weight`, `lag` and `spread`
come from sums of positive terms, so they keep their relative accuracy for any lam and any gaps,
and nothing is divided by a gap, so ties and zero weights are not special.
"""

from .._jit import step
from .._lanes import Real

Line = tuple[Real, Real, Real, Real, Real]  # weight, lag, spread, mean, trend

EMPTY = 0.0, 0.0, 0.0, 0.0, 0.0
_TINY = 1e-300  # Makes 0 / 0 into 0 where no row has any weight yet.


@step
def blur(line: Line, ahead: Real, kink: Real, jump: Real, then: Real) -> tuple[Line, Real]:
    """Move `ahead`, let the slope and the value jump with these variances, and move on by `then`.

    Also returns the factor by which the determinant `weight * spread` has fallen.
    """
    weight, lag, spread, mean, trend = line
    lag = lag + ahead
    slack = 1.0 + kink * spread
    loss = slack * (1.0 + weight * jump) + weight * kink * lag * lag
    kept = 1.0 / slack
    trend = trend * kept
    mean = mean + kink * lag * trend
    return (weight * slack / loss, lag * kept + then, spread * kept, mean, trend), loss


@step
def advance(line: Line, h: Real, k: Real) -> tuple[Line, Real]:
    """Cross a gap h. See `blur` for the second result."""
    kink = k * h
    return blur(line, 0.5 * h, kink, kink * h * h * (1.0 / 12.0), 0.5 * h)


@step
def observe(line: Line, w: Real, y: Real) -> Line:
    """Take in a row at the present place."""
    weight, lag, spread, mean, trend = line
    inverse = 1.0 / (weight + (w + _TINY))
    old, new = weight * inverse, w * inverse
    arm = w * lag * old
    return weight + w, lag * old, spread + arm * lag, old * mean + new * y, trend + arm * (y - mean)


@step
def pool(first: Line, second: Line) -> Line:
    """Two lines at one place, facing the same way, as one."""
    weight = first[0] + second[0]
    inverse = 1.0 / (weight + _TINY)
    one, two = first[0] * inverse, second[0] * inverse
    apart = first[1] - second[1]
    arm = first[0] * two * apart
    return (
        weight,
        one * first[1] + two * second[1],
        first[2] + second[2] + arm * apart,
        one * first[3] + two * second[3],
        first[4] + second[4] + arm * (second[3] - first[3]),
    )


@step
def meet(left: Line, right: Line) -> tuple[Real, Real, Real]:
    """What the two sides say of g: `(det, scale, moment)`.

    Its estimate is `moment / det` and its variance `scale / det`. A row at this place adds
    `w * scale` to `det` and `w * y * scale` to `moment`.
    """
    spread, apart = left[2] + right[2], left[1] + right[1]
    left_arm, right_arm = left[0] * left[1], right[0] * right[1]
    left_pull = left[0] * (spread + right_arm * apart)
    right_pull = right[0] * (spread + left_arm * apart)
    return (
        left_pull + right_pull,
        spread + left_arm * left[1] + right_arm * right[1],
        left_pull * left[3] + right_pull * right[3] + (left_arm - right_arm) * (left[4] - right[4]),
    )


@step
def slope_moment(left: Line, right: Line, w: Real, y: Real) -> Real:
    """The fitted slope at a row, times the `det` of `meet` with that row added."""
    between = left[0] * right[0] * (left[1] + right[1]) * (right[3] - left[3])
    own = left[0] * left[1] * (y - left[3]) + right[0] * right[1] * (right[3] - y)
    return between + (left[0] + right[0] + w) * (left[4] - right[4]) + w * own


@step
def bend(line: Line, g: Real, s: Real) -> tuple[Real, Real]:
    """lam times the second and third derivatives just behind a place with fitted g and slope s.

    They are the gradient of the line's cost. Differences of fitted values would lose all digits.
    """
    weight, lag, spread, mean, trend = line
    force = weight * (mean + lag * s - g)
    return spread * s - trend + lag * force, force


@step
def roughness(line: Line, g: Real, s: Real, h: Real) -> tuple[Real, Real]:
    """Two numbers whose squares sum to the mean of `(lam g'')^2` over the gap h just behind."""
    second, third = bend(line, g, s)
    return second - 0.5 * h * third, h * third * 12.0**-0.5
