"""Spellings from mgcv and lme4 that are not ours, each refused with what to write instead."""

import re
from collections.abc import Collection, Mapping

_AUTOMATIC = "leave it out: the basis grows by itself, and df= fixes the smoothness"
_ARGUMENTS = {
    "k": _AUTOMATIC,
    "fx": "use ns(x, df) for a spline without a penalty",
    "sp": "leave it out, or fix the smoothness with df=",
    "m": "leave it out: splines are cubic, with a penalty on the second derivative",
    "bs": "write s(x) for any smooth, s(x, period=) for cc, re(g) for re, or s(x, by=g) for fs",
}
_CALLS = {
    "cbind": 'write the proportion, as in "events / trials ~ x", with weights="trials"',
    "t2": "write te()",
}
_NESTING = re.compile(r"(?<![\w.])re\(\s*\w+\s*/")
_BARS = re.compile(r"(?<![\w.])\(\s*[01]\s*(\+[\w\s+]+)?\|")


def refuse_mgcv_arguments(label: str, keywords: Mapping[str, str]) -> None:
    """`keywords` has the source of each keyword's value."""
    for key in reversed(_ARGUMENTS):
        if key in keywords:
            raise ValueError(f"{label} has mgcv's {key}=; {_ARGUMENTS[key]}.")


def refuse_mgcv_calls(source: str, defined: Collection[str]) -> None:
    if _NESTING.search(source):
        raise ValueError("The formula has re(a / b); write re(a) + re(a, b) for b within a.")
    if _BARS.search(source):
        raise ValueError("The formula has lme4's (1 + x | g); write re(g) + re(g, slope=x).")
    for name, advice in _CALLS.items():
        if name in source and name not in defined and re.search(rf"(?<![\w.]){name}\s*\(", source):
            raise ValueError(f"The formula has R's {name}(); {advice}.")
