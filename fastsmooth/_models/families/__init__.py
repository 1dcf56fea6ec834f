"""The response distributions, apart from their links."""

from typing import Any

import numpy as np

from ..._data.inputs import check_choice, read_number
from .amounts import Gamma, Tweedie
from .binomial import Binomial
from .counts import NegativeBinomial, Poisson
from .family import Family

__all__ = ["FAMILIES", "Family", "find_family"]

FAMILIES = {
    kind.name: kind for kind in (Family, Binomial, Poisson, NegativeBinomial, Gamma, Tweedie)
}
_PARAMETERS = {"theta": (0.0, 1.0, np.inf), "power": (1.0, 1.5, 2.0)}  # Bounds around a start.
_IN_R = {
    "quasipoisson": 'family="poisson", dispersion="estimate"',
    "quasibinomial": 'family="binomial", dispersion="estimate"',
    "negbin": 'family="nb", with theta= if it is known',
    "negative.binomial": 'family="nb", with theta= if it is known',
    "Gamma": 'family="gamma", with link="inverse" for the default of R',
    "tw": 'family="tweedie"',
    "Tweedie": 'family="tweedie", with power= if it is known',
}


def find_family(
    name: str, link: str | None = None, dispersion: Any = "auto", **parameters: float | None
) -> Family:
    """The family that the arguments of `gam` describe."""
    if isinstance(name, str) and name not in FAMILIES:
        word = name.partition("(")[0].strip()
        if word in _IN_R or word in FAMILIES:
            ours = _IN_R.get(word, f'family="{word}", with link= for another link')
            raise ValueError(f"family is {name!r}, which is R's spelling; pass {ours}.")
    check_choice(name, "family", FAMILIES)
    kind = FAMILIES[name]
    link = kind.links[0] if link is None else link
    check_choice(link, f"link for the {name} family", kind.links)
    if isinstance(dispersion, str):
        is_valid = dispersion in ("auto", "estimate")
    else:
        is_valid = 0 < (dispersion := read_number(dispersion, "dispersion")) < np.inf
    if not is_valid:
        raise ValueError(
            f"dispersion is {dispersion!r}; pass 'auto', 'estimate' or a positive number."
        )
    dispersion = kind.usual_dispersion if dispersion == "auto" else dispersion
    given = {key: value for key, value in parameters.items() if value is not None}
    for key in given.keys() - {kind.parameter_name}:
        [owner] = (other.name for other in FAMILIES.values() if other.parameter_name == key)
        raise ValueError(f"The {name} family has no {key}; leave it out, or pass family={owner!r}.")
    if not (key := kind.parameter_name):
        return kind(link, dispersion)
    low, start, high = _PARAMETERS[key]
    if not low < (value := read_number(given.get(key, start), key)) < high:
        raise ValueError(
            f"{key} is {value:g}; pass a number between {low:g} and {high:g}, or None to "
            "estimate it."
        )
    return kind(link, dispersion, value, is_free=not given)
