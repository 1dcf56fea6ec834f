"""A model's summary, as text and as HTML."""

import html
from typing import Any

import numpy as np
import pandas as pd

from .._data.text import number
from .fitted import Fitted
from .inference.terms import term_tests
from .noise.report import describe_noise

_NO_SHARE = 2e-5  # Of its levels as df: a variance that small is at the end of its search.


class Summary:
    """What `Model.summary` returns. `terms`, `coefficients` and `smooths` are its tables."""

    def __init__(
        self, fit: Fitted, coefficients: pd.DataFrame, smooths: pd.DataFrame, aic: float
    ) -> None:
        self.terms, self.coefficients, self.smooths = term_tests(fit), coefficients, smooths
        self.notes, self._heading = fit.estimate.notes, _heading(fit, aic)
        single = "t" if np.isfinite(fit.column_dfs).any() else "z"
        tables = {
            "Terms, each with the test that it has any effect": self.terms,
            "Coefficients": coefficients.rename(columns={"statistic": single}),
            "Random effects, each with its standard deviation": variance_components(fit),
            "Smooths, each with its test of nonlinearity": smooths.dropna(axis=1, how="all"),
        }
        self._tables = {name: table for name, table in tables.items() if len(table)}

    def __repr__(self) -> str:
        tables = [f"{name}\n{as_text(table)}" for name, table in self._tables.items()]
        return "\n\n".join(["\n".join(self._heading), *tables, *self.notes])

    def _repr_html_(self) -> str:
        parts = [paragraph(*self._heading)]
        parts += [paragraph(name) + as_html(table) for name, table in self._tables.items()]
        return "\n".join([*parts, *map(paragraph, self.notes)])


def variance_components(fit: Fitted) -> pd.DataFrame:
    rows = {
        label: (
            term.basis.size,
            term.df,
            fit.sigma * term.settings["sd"] * (term.df > _NO_SHARE * term.basis.size),
        )
        for label, term in fit.estimate.terms.items()
        if "sd" in term.settings
    }
    return pd.DataFrame(
        list(rows.values()), pd.Index(list(rows), name="term"), ["levels", "df", "sd"]
    )


def _heading(fit: Fitted, aic: float) -> list[str]:
    family, sample = fit.family, fit.sample
    kind = f"Family {family.name}, {family.link_name} link"
    if family.parameter_name:
        kind += f"; {family.parameter_name} {number(family.parameter)}"
    if family.name == "binomial" and sample.event:
        kind += f"; the event is {sample.event}"
    noise = str(describe_noise(fit.for_bands))
    left_out = sample.used.size - sample.y.size
    scatter = f"Deviance {number(fit.deviance, 7)} on {number(fit.df_resid, 6)} residual df"
    is_quasi = family.dispersion == "estimate" and family.usual_dispersion != "estimate"
    if family.name == "gaussian":
        scatter += f"; sigma {number(fit.sigma)}"
    elif family.dispersion != 1:
        scatter += f"; dispersion {number(fit.sigma**2)}" + ", estimated" * is_quasi
        scatter += ", and growing with the size of a row" * bool(fit.estimate.growth)
    return [
        sample.design.formula.text,
        kind,
        f"{sample.y.size:,} rows" + f" ({left_out:,} left out)" * bool(left_out),
        scatter,
        *[f"Noise: {noise}"] * (noise != "white"),
        f"Deviance explained {fit.deviance_explained:.1%}"
        + f"; AIC {number(aic, 6)}" * (not is_quasi),
    ]


def as_text(table: pd.DataFrame) -> str:
    return str(table.to_string(**_FORMATS))


def as_html(table: pd.DataFrame) -> str:
    with pd.option_context("display.max_colwidth", None):
        return _without_mathematics(table.to_html(escape=True, **_FORMATS))


def paragraph(*lines: str) -> str:
    return _without_mathematics(f"<p>{'<br>'.join(map(html.escape, lines))}</p>")


def _without_mathematics(markup: str) -> str:
    """Notebooks typeset whatever stands between two dollar signs."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'


def _p_value(p: float) -> str:
    """No approximation behind a p-value holds further into the tail."""
    return "<1e-16" if p < 1e-16 else f"{p:.1e}" if p < 1e-4 else f"{p:#.3g}"


_FORMATS: dict[str, Any] = {
    "float_format": number,
    "formatters": {"p_value": _p_value},
    "na_rep": "-",
}
