"""Responses from each family, for the tests and for the simulations in bench/."""

import numpy as np
from scipy.special import expit, ndtr

FAMILIES = {  # The family and the options of `gam`.
    "gaussian": ("gaussian", {}),
    "binary": ("binomial", {}),
    "probit": ("binomial", {"link": "probit"}),
    "totals": ("binomial", {}),
    "overdispersed totals": ("binomial", {}),
    "poisson": ("poisson", {}),
    "overdispersed counts": ("poisson", {}),
    "nb": ("nb", {}),
    "gamma": ("gamma", {}),
    "tweedie": ("tweedie", {}),
}
LEVELS = {"poisson": 1.0, "overdispersed counts": 2.0, "nb": 2.0}  # What `draw` adds to eta.


def draw(name, eta, rng):
    """A response with this linear predictor, and its weights."""
    weights, mean = np.ones(eta.size), np.exp(eta + LEVELS.get(name, 0.0))
    if name == "gaussian":
        return eta + rng.normal(size=eta.size), weights
    if name in ("binary", "probit"):
        return 1.0 * (rng.random(eta.size) < (expit if name == "binary" else ndtr)(eta)), weights
    if name.endswith("totals"):
        trials, chance = np.resize([5, 10, 20, 40, 80], eta.size), expit(eta)
        if name.startswith("over"):
            chance = rng.beta(8 * chance, 8 * (1 - chance))
        return rng.binomial(trials, chance) / trials, 1.0 * trials
    if name == "poisson":
        return 1.0 * rng.poisson(mean), weights
    if name == "gamma":
        return rng.gamma(2, mean / 2), weights
    if name == "tweedie":  # A power of 1.5 and a dispersion of 1.
        return rng.gamma(rng.poisson(2 * np.sqrt(mean)), np.sqrt(mean) / 2), weights
    return 1.0 * rng.poisson(rng.gamma(2, mean / 2)), weights
