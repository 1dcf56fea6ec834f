"""The beta-binomial distribution function, by the ratio of each chance to the one before."""

import math

from .._jit import Floats, kernel


@kernel
def accumulate(trials: Floats, a: Floats, b: Floats, counts: Floats, chances: Floats) -> None:
    """Sum the chances of 0, 1, ... events until either the count or the total chance is reached.

    Both are then overwritten with where the sum stopped.
    """
    for i in range(trials.size):
        n, k, total = trials[i], -1.0, 0.0
        log_chance = math.lgamma(b[i] + n) - math.lgamma(b[i])
        log_chance += math.lgamma(a[i] + b[i]) - math.lgamma(a[i] + b[i] + n)
        while k < counts[i] and total < chances[i]:
            if k >= 0:
                log_chance += math.log((n - k) * (a[i] + k) / ((k + 1) * (b[i] + (n - k - 1))))
            k += 1
            total += math.exp(log_chance)
        counts[i], chances[i] = k, total
