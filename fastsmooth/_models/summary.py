"""A model's summary, as text and as HTML."""

import html
from typing import TYPE_CHECKING, Any

import pandas as pd

from .additive.curve import Curve

if TYPE_CHECKING:
    from .model import Model

_SMOOTH_COLUMNS = ["df", "lam", "span", "nonlinear_df", "test", "statistic", "p_value"]


def smooth_table(curves: dict[str, Curve], sigma: float, df_resid: float) -> pd.DataFrame:
    rows = []
    for curve in curves.values():
        test = curve.evidence.test(sigma * curve.y_unit / curve.weight_unit**0.5, df_resid)
        settings = curve.smoother.settings(curve.weight_unit)
        rows.append((curve.df, *settings, curve.nonlinear_df, *test))
    return pd.DataFrame(rows, list(curves), _SMOOTH_COLUMNS)


class Summary:
    """What `Model.summary` returns. `coefficients` and `smooths` are its tables."""

    def __init__(self, model: "Model") -> None:
        self.coefficients, self.smooths, self.notes = model.table, model.smooths, model.notes
        family, sample = model._family, model._sample
        left_out = sample.used.size - model.n
        event = sample.event if family.name == "binomial" else None
        self._heading = [
            model.formula,
            f"Family {family.name}, {family.link} link" + (f"; the event is {event}" * bool(event)),
            f"{model.n:,} rows" + f" ({left_out:,} left out)" * bool(left_out),
            f"Deviance {number(model.deviance, 7)} on {number(model.df_resid, 6)} residual df"
            + f"; sigma {number(model.sigma)}" * family.is_linear,
        ]
        single = "t" if family.is_linear else "z"
        self._tables = {"Coefficients": self.coefficients.rename(columns={"statistic": single})}
        if len(self.smooths):
            shown = self.smooths.dropna(axis=1, how="all")
            self._tables["Smooths, each with its test of nonlinearity"] = shown

    def __repr__(self) -> str:
        tables = [f"{name}\n{as_text(table)}" for name, table in self._tables.items()]
        return "\n\n".join(["\n".join(self._heading), *tables, *self.notes])

    def _repr_html_(self) -> str:
        parts = [paragraph(*self._heading)]
        parts += [paragraph(name) + as_html(table) for name, table in self._tables.items()]
        return "\n".join([*parts, *map(paragraph, self.notes)])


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


def number(value: float, digits: int = 5, sign: str = "") -> str:
    """`digits` significant digits, but a large amount in full rather than with an exponent."""
    is_amount = 10**digits - 0.5 <= abs(value) < 1e12
    return f"{value:{sign},.0f}" if is_amount else f"{value:{sign},.{digits}g}"


def _p_value(p: float) -> str:
    """No approximation behind a p-value holds further into the tail."""
    return "<1e-16" if p < 1e-16 else f"{p:.1e}" if p < 1e-4 else f"{p:#.3g}"


_FORMATS: dict[str, Any] = {
    "float_format": number,
    "formatters": {"p_value": _p_value},
    "na_rep": "-",
}
