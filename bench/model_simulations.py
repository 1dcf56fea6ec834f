"""Error, coverage, level and power of additive models in simulations, beside mgcv's REML fits.

    python -m bench.model_simulations [part of a name ...]

mgcv's results are kept in .benchmarks/.
"""

import re
import subprocess
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

import fastsmooth as fs
from tests.models.simulation import FAMILIES, LEVELS, draw

from .job import SCRATCH

FOLDER = SCRATCH / "model_simulations"
RUNS, NULL_RUNS = 120, 400

IN_R = """
suppressMessages(library(mgcv)); options(warn = -1); given <- commandArgs(TRUE)
all <- read.csv(given[1], stringsAsFactors = TRUE)
found <- sapply(split(all, all$run), function(d) {
  fit <- gam(as.formula(given[2]), eval(parse(text = given[3])), d, w, method = "REML",
    knots = list(hour = c(0, 24)))
  link <- predict(fit, se.fit = TRUE)
  c(error = mean((link$fit - d$eta)^2), coverage = mean(abs(link$fit - d$eta) < 1.96 * link$se.fit),
    p = tail(summary(fit)$s.table[, 4], 1)[[1]])
})
write.csv(t(found), given[4])
"""
R_FAMILIES = {
    "binary": "binomial",
    "probit": "binomial('probit')",
    "totals": "binomial",
    "overdispersed totals": "quasibinomial",
    "overdispersed counts": "quasipoisson",
    "nb": "nb()",
    "gamma": "Gamma('log')",
    "tweedie": "tw()",
}


@dataclass(frozen=True)
class Scenario:
    """`columns(rng, effect)` holds `eta`. The last term of each formula has that `effect`.

    Each of the `nulls` is a larger formula, and a smaller one that is true when the effect is 0.
    """

    family: str
    columns: Callable[[np.random.Generator, float], dict]
    effect: float
    formula: str
    in_r: str
    nulls: tuple[tuple[str, str], ...] = ()

    def data(self, run, effect):
        rng = np.random.default_rng([run, bool(effect)])
        data = pd.DataFrame(self.columns(rng, effect))
        y, w = draw(self.family, data.eta.to_numpy(), rng)
        return data.assign(y=y, w=w, run=run, eta=data.eta + LEVELS.get(self.family, 0.0))

    def fit(self, right, data):
        family, options = FAMILIES[self.family]
        return fs.gam(f"y ~ {right}", data, family, weights="w", **options)


def two_curves(shape, rng, effect, rows=300):
    a, b, c = rng.random((3, rows))
    b = (b + a / 2) / 1.5
    other = (b - 0.5) / 0.215 if shape == "line" else np.sin(9 * b) / 0.7
    eta = np.sin(6 * a) + 0.7 * c + effect * other - 0.3
    return {"a": a, "b": b, "c": c, "g": rng.choice(list("pqr"), rows), "eta": eta}


NULLS = (
    ("s(a) + c + s(b)", "s(a) + c"),
    ("s(a) + s(c)", "s(a) + c"),
    ("s(a) + c + g", "s(a) + c"),
)
EFFECTS = {"binary": 0.35, "probit": 0.22, "totals": 0.06, "poisson": 0.07, "tweedie": 0.14}
SCENARIOS = {
    f"{family}, {shape}": Scenario(
        family,
        partial(two_curves, shape),
        EFFECTS.get(family, 0.16 if family == "gaussian" else 0.125) * scale,
        "s(a) + c + s(b)",
        "s(a) + c + s(b)",
        NULLS * (shape == "line"),
    )
    for family in FAMILIES
    for shape, scale in (("line", 1.15), ("wave", 1.3))
}


def with_mgcv(name, scenario, effect):
    path = FOLDER / (re.sub(r"\W+", "-", name) + ".csv")
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        data = pd.concat(scenario.data(run, effect) for run in range(RUNS))
        data.to_csv(rows := path.with_suffix(".rows"), index=False)
        family = R_FAMILIES.get(scenario.family, scenario.family)
        subprocess.run(
            ["Rscript", "-e", IN_R, rows, f"y ~ {scenario.in_r}", family, path], check=True
        )
        rows.unlink()
    return pd.read_csv(path)


def against_mgcv(name, scenario):
    errors, covered, found = [], [], []
    for run in range(RUNS):
        model = scenario.fit(scenario.formula, data := scenario.data(run, scenario.effect))
        lower, upper = model.band(scale="link")
        errors.append(np.mean((model.predict(scale="link") - data.eta) ** 2))
        covered.append(np.mean((lower < data.eta) & (data.eta < upper)))
        found.append(fs.anova(model)["p_value"].iloc[-1] < 0.05)
    theirs = with_mgcv(name, scenario, scenario.effect)
    # Its power means little where it does not hold its level.
    is_quasi = scenario.family.startswith("overdispersed") and scenario.nulls
    null = with_mgcv(f"{name}, null", scenario, 0.0).p < 0.05 if is_quasi else np.nan
    return {
        "error ratio": np.sqrt(np.mean(errors) / theirs.error.mean()),
        "coverage": np.mean(covered),
        "(mgcv)": theirs.coverage.mean(),
        "power": np.mean(found),
        "mgcv's": np.mean(theirs.p < 0.05),
        "its level": np.mean(null),
    }


def levels(scenario):
    """Of the comparisons, and of the first and last larger model's test of its last term."""
    rejected = []
    for run in range(NULL_RUNS if scenario.nulls else 0):
        data, row = scenario.data(run, 0.0), {}
        rights = dict.fromkeys(right for pair in scenario.nulls for right in pair)
        models = {right: scenario.fit(right, data) for right in rights}
        for k, (large, small) in enumerate(scenario.nulls):
            row[f"nested {k + 1}"] = fs.anova(models[small], models[large])["p_value"].iloc[1]
            if large.startswith(small):
                row[f"term {k + 1}"] = fs.anova(models[large])["p_value"].iloc[-1]
        rejected.append(row)
    return (pd.DataFrame(rejected) < 0.05).mean().to_dict()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    results = {
        name: against_mgcv(name, scenario) | levels(scenario)
        for name, scenario in SCENARIOS.items()
        if any(part in name for part in sys.argv[1:] or [""])
    }
    print(pd.DataFrame(results).T.to_string(float_format="{:.3f}".format, na_rep=""))
