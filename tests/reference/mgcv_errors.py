"""Writes mgcv_errors.json: how far mgcv's REML fits are from the truth in seeded simulations.

Run as `python -m tests.reference.mgcv_errors`. Needs R with mgcv.
"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

REPEATS = 12
SETTINGS = {  # The family, the rows and the predictors' correlation.
    "gaussian": ("gaussian", 400, 0.0),
    "gaussian, few rows": ("gaussian", 100, 0.0),
    "gaussian, correlated": ("gaussian", 1000, 0.9),
    "binomial": ("binomial", 1000, 0.0),
    "poisson, correlated": ("poisson", 500, 0.7),
}
FIT_IN_R = """
suppressMessages(library(mgcv)); arguments <- commandArgs(TRUE); all <- read.csv(arguments[1])
errors <- sapply(c(10, 20), function(k) mean(sapply(split(all, all$seed), function(d) {
  terms <- y ~ s(a, k = k) + s(b, k = k) + s(c, k = k) + s(d, k = k)
  parts <- predict(gam(terms, arguments[2], d, method = "REML"), type = "terms")
  mean((parts - as.matrix(d[paste0("true_", letters[1:4])]))^2)
})))
cat(sqrt(min(errors)))
"""


def simulate(family, rows, correlation, seed):
    """The test functions of Gu and Wahba (1991), of which the last is zero."""
    rng = np.random.default_rng(seed)
    shared = np.sqrt(correlation) * rng.normal(size=rows)
    a, b, c, d = ndtr(shared + np.sqrt(1 - correlation) * rng.normal(size=(4, rows)))
    bumps = 0.2 * c**11 * (10 * (1 - c)) ** 6 + 10 * (10 * c) ** 3 * (1 - c) ** 10
    parts = np.array([2 * np.sin(np.pi * a), np.exp(2 * b), bumps, 0 * d])
    parts = (parts - parts.mean(axis=1, keepdims=True)) * (1 if family == "gaussian" else 0.3)
    eta = parts.sum(axis=0)
    if family == "gaussian":
        y = eta + 2 * rng.normal(size=rows)
    else:
        y = rng.binomial(1, expit(eta)) if family == "binomial" else rng.poisson(np.exp(eta))
    truths = {f"true_{name}": part for name, part in zip("abcd", parts, strict=True)}
    return pd.DataFrame({"y": y, "a": a, "b": b, "c": c, "d": d, "seed": seed, **truths})


def error_in_r(setting):
    """The root mean squared error of a term, at the better of two basis sizes."""
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        pd.concat(simulate(*setting, seed) for seed in range(REPEATS)).to_csv(file.name)
        return float(subprocess.check_output(["Rscript", "-e", FIT_IN_R, file.name, setting[0]]))


if __name__ == "__main__":
    errors = {name: error_in_r(setting) for name, setting in SETTINGS.items()}
    Path(__file__).with_suffix(".json").write_text(json.dumps(errors, indent=2) + "\n")
