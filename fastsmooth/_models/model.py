"""`gam` and the model that it returns."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from .._data.inputs import check_choice, read_number
from ..kernels._jit import Floats
from .diagnosis import warn
from .estimate import Estimate
from .families import Family, find_family
from .fitting import fit_sample
from .formula.design import Encoded
from .formula.parser import caller_names, parse
from .formula.sample import Mask, Sample, draw_sample, row_offset, row_weights
from .formula.table import Table, column_names, read_table
from .formula.variable import gaps
from .linear import row_lengths
from .summary import Summary, smooth_table

_TABLE_COLUMNS = pd.Index(["estimate", "se", "statistic", "p_value"])


def gam(
    formula: str,
    data: Any,
    family: str = "gaussian",
    *,
    weights: Any = None,
    offset: Any = None,
    context: Mapping[str, Any] | None = None,
) -> "Model":
    """Fit a linear, generalised linear or additive model.

    `formula` is as in R: `"wage ~ s(year, 4) + lo(age, span=0.7) + ns(hours, 3) + education"`.
    It is run as Python code, so never take one from an untrusted source. It can use the names in
    `context`, which by default are the caller's.

    `data` is a pandas or polars DataFrame or a dict of columns. `family` is `"gaussian"`,
    `"binomial"` or `"poisson"`. `weights` and `offset` are arrays or names of columns. A weight is
    a precision, or for a binomial proportion the number of trials. Rows with weight 0 or a missing
    value are left out. Aliased columns, separation and non-convergence give warnings.
    """
    model = fit_model(formula, data, family, weights, offset, caller_names(context))
    warn(model.notes)
    return model


def fit_model(
    formula: str, data: Any, family: str, weights: Any, offset: Any, context: Mapping[str, Any]
) -> "Model":
    """`gam`, with its warnings left in the model's notes."""
    distribution = find_family(family)
    parsed = parse(formula, column_names(data), context, weights, offset)
    table = read_table(data, parsed.columns)
    shift = row_offset(offset, data, table.rows)
    sample = draw_sample(parsed, table, distribution, row_weights(weights, data, table.rows), shift)
    index = data.index if isinstance(data, pd.DataFrame) else None
    return Model(distribution, table, index, shift, sample, fit_sample(sample, distribution))


class Model:
    """A fitted model. Wherever a method takes `new`, leaving it out means the input rows.

    `n` counts the rows used. `df` is the degrees of freedom spent, intercept included, and
    `df_resid` the rest. `deviance` is for a Gaussian model the weighted residual sum of squares.
    `notes` holds the text of the fit's warnings.
    """

    def __init__(
        self,
        family: Family,
        table: Table,
        index: pd.Index | None,
        offset: Floats | None,
        sample: Sample,
        estimate: Estimate,
    ) -> None:
        self._family, self._table, self._offset = family, table, offset
        self._sample, self._estimate, self._index = sample, estimate, index
        self.formula, self.family = sample.design.formula.text, family.name
        self.n, self.df, self.notes = sample.y.size, estimate.df, estimate.notes
        self.df_resid = self.n - self.df
        self.converged = estimate.scored.converged

    @cached_property
    def deviance(self) -> float:
        sample = self._sample
        return float((sample.weights * self._family.deviances(sample.y, self._eta)).sum())

    @cached_property
    def sigma(self) -> float:
        """The square root of the dispersion, which is estimated for a Gaussian model only."""
        if not self._family.is_linear:
            return 1.0
        scaled = (self._sample.y - self._eta) * np.sqrt(self._sample.weights)
        return float(row_lengths(scaled[None])[0] / np.sqrt(max(self.df_resid, 0) or np.nan))

    @property
    def coef(self) -> pd.Series:
        """The coefficients, NaN where aliased. That of a smooth is the slope of its linear part."""
        return pd.Series(self._coefficients, self._sample.design.names, name="estimate")

    @property
    def table(self) -> pd.DataFrame:
        """Each coefficient's `estimate`, `se`, t or z `statistic` and two-sided `p_value`."""
        estimate, lengths = self._coefficients, row_lengths(self._coefficient_root)
        se = self.sigma * lengths
        statistic = estimate / (np.maximum(self.sigma, self._rounding) * lengths)
        p_value = 2 * special.stdtr(self._t_df, -np.abs(statistic))
        values = np.array([estimate, se, statistic, p_value]).T
        return pd.DataFrame(values, self._sample.design.names, _TABLE_COLUMNS.copy(), copy=False)

    @property
    def covariance(self) -> pd.DataFrame:
        """The covariance matrix of the coefficients."""
        root, names = self.sigma * self._coefficient_root, self._sample.design.names
        return pd.DataFrame(root @ root.T, names, names)

    @property
    def smooths(self) -> pd.DataFrame:
        """Each smooth's `df`, its `lam` or `span`, and the test that it is no more than linear."""
        return smooth_table(self._estimate.curves, self.sigma, self._t_df)

    @property
    def fitted(self) -> Any:
        """The mean for each input row, also one that was left out if its predictors are known."""
        return self._labelled(self.predict())

    @property
    def residuals(self) -> Any:
        """The response less `fitted`, and NaN in rows that were left out."""
        residuals = np.full(self._table.rows, np.nan)
        residuals[self._sample.used] = self._sample.y - self._family.mean(self._eta)
        return self._labelled(residuals)

    def predict(self, new: Any = None, scale: str = "response", *, offset: Any = None) -> Floats:
        """The mean for each row of `new`, or with `scale="link"` the linear predictor.

        A row with a missing predictor gives NaN, and an unseen level is an error. Pass `offset`
        if the model was given its own as an array.
        """
        check_choice(scale, "scale", ("response", "link"))
        [eta] = self._link(new, offset, with_se=False)
        return np.asarray(eta if scale == "link" else self._family.mean(eta))

    def se(self, new: Any = None) -> Floats:
        """The standard error of the linear predictor."""
        return np.asarray(self.sigma * np.sqrt(self._on_rows(new, self._estimate.variance)))

    def band(
        self,
        new: Any = None,
        level: float = 0.95,
        kind: str = "confidence",
        scale: str = "response",
        *,
        offset: Any = None,
    ) -> tuple[Floats, Floats]:
        """Pointwise lower and upper limits, made on the link scale and then transformed.

        `kind="prediction"`, for Gaussian models, covers a new observation of weight 1.
        """
        is_linear = self._family.is_linear
        check_choice(kind, "kind", ("confidence", "prediction") if is_linear else ("confidence",))
        check_choice(scale, "scale", ("response", "link"))
        multiple = self._multiple(level)
        eta, se = self._link(new, offset, with_se=True)
        half = multiple * (np.hypot(se, self.sigma) if kind == "prediction" else se)
        if scale == "link":
            return eta - half, eta + half
        return self._family.mean(eta - half), self._family.mean(eta + half)

    def terms(self, new: Any = None) -> pd.DataFrame:
        """Each term's contribution to the linear predictor, less its mean over the fitted rows.

        `result["estimate"]` and `result["se"]` each have a column for each term. A row's estimates,
        its offset and `constant` sum to its linear predictor.
        """
        blocks = self._sample.design.blocks

        def contributions(encoded: Encoded, rows: int) -> Floats:
            both = np.empty((2, len(blocks), rows))
            for k, block in enumerate(blocks):
                both[0, k] = self._estimate.term(block, encoded, self._sample)
                both[1, k] = self._estimate.term_variance(block, encoded, self._sample)
            both[1] = self.sigma * np.sqrt(both[1])
            return both.reshape(2 * len(blocks), rows)

        labels = [block.term.label for block in blocks]
        columns = pd.MultiIndex.from_product([["estimate", "se"], labels])
        index = self._index if new is None else new.index if isinstance(new, pd.DataFrame) else None
        return pd.DataFrame(self._on_rows(new, contributions).T, index, columns)

    @property
    def constant(self) -> float:
        """The weighted mean of the linear predictor without its offset. See `terms`."""
        return float(np.average(self._eta - self._sample.offset, weights=self._sample.weights))

    def summary(self) -> Summary:
        """The fit's statistics, tables and warnings, as text or in a notebook as HTML."""
        return Summary(self)

    def plot(
        self,
        terms: Any = None,
        *,
        ax: Any = None,
        level: float = 0.95,
        residuals: bool = False,
        rug: bool = True,
        surface: bool = False,
    ) -> Any:
        """Draw each of `terms` (all by default) with its band, and return an array of the axes.

        `ax` holds an axes for each. `residuals=True` adds partial residuals. A term in two numeric
        columns is drawn as contours, or with `surface=True` in three dimensions.
        """
        from .plot_terms import Style, plot_terms

        return plot_terms(self, terms, ax, Style(self._multiple(level), residuals, rug, surface))

    def __repr__(self) -> str:
        left_out = self._table.rows - self.n
        rows = f"n={self.n}" + (f" ({left_out} left out)" if left_out else "")
        fit = f"df={self.df:.4g}, deviance={self.deviance:.7g}"
        return f"Model({self.formula!r}, family={self.family!r}, {rows}, {fit})"

    @property
    def _eta(self) -> Floats:
        return self._estimate.scored.eta

    @property
    def _coefficients(self) -> Floats:
        return np.where(self._estimate.aliased, np.nan, self._estimate.coefficients)

    @property
    def _t_df(self) -> float:
        return self.df_resid if self._family.is_linear else np.inf

    @property
    def _rounding(self) -> float:
        """The noise that rounding alone can put in a coefficient. In an exact fit it is all."""
        if not self._family.is_linear:
            return 0.0
        largest = max(self._sample.y.max(), -self._sample.y.min(), 1e-280)
        return float(1e-15 * largest * np.sqrt(self._sample.weights.sum()))

    @cached_property
    def _coefficient_root(self) -> Floats:
        root, rank = self._estimate.root, self._estimate.root.shape[1]
        if self._estimate.curves:
            values, vectors = np.linalg.eigh(self._estimate.covariance[:rank, :rank])
            root = root @ (vectors * np.sqrt(np.maximum(values, 0)))
        return np.where(self._estimate.aliased[:, None], np.nan, root)

    def _labelled(self, values: Floats) -> Any:
        return values if self._index is None else pd.Series(values, self._index, copy=False)

    def _multiple(self, level: float) -> float:
        if not 0 < read_number(level, "level") < 1:
            raise ValueError(f"level is {level}; pass a number between 0 and 1, such as 0.95.")
        return float(special.stdtrit(self._t_df, (1 + level) / 2))

    def _link(self, new: Any, offset: Any, with_se: bool) -> Floats:
        """The linear predictor as one row, and on request its standard error as another."""
        sample, estimate = self._sample, self._estimate
        if new is not None and offset is None and self._offset is not None:
            raise ValueError("The model was fitted with an offset array; pass offset= for new.")

        def evaluate(encoded: Encoded, rows: int) -> Floats:
            eta = self._eta
            if encoded is not sample.encoded:
                eta = estimate.predictor(encoded, rows) + sample.design.offset(encoded, rows)
            se = [self.sigma * np.sqrt(estimate.variance(encoded, rows))] if with_se else []
            return np.array([eta, *se])

        values = self._on_rows(new, evaluate)
        if new is None and self._offset is not None:
            values[0] += np.where(sample.used, 0.0, self._offset)
        if offset is not None:
            shift = row_offset(offset, new, values.shape[1])
            if new is None or self._offset is None or shift is None:
                raise ValueError("Pass offset only with new rows, as an array, if the fit had one.")
            values[0] += shift
        return values

    def _on_rows(self, new: Any, function: Callable[[Encoded, int], Floats]) -> Floats:
        """`function` of the encoded rows of `new`, along its last axis, with NaN in the gaps."""
        sample, needed = self._sample, self._sample.design.formula.predictor_columns
        parts: list[tuple[Mask, Floats]] = []
        if new is None and self.n == self._table.rows:
            return function(sample.encoded, self.n)
        if new is None:
            parts.append((sample.used, function(sample.encoded, self.n)))
            table = self._table.select(needed)
            wanted = ~sample.used & all(v.carries_over for v in sample.design.variables.values())
        else:
            table = read_table(new.to_dict() if isinstance(new, pd.Series) else new, needed, "new")
            wanted = np.ones(table.rows, bool)
        if wanted.any():
            wanted &= table.complete_rows()
        if wanted.any():
            encoded = sample.design.encode(table.where(wanted), strict=new is not None)
            known = np.ones(wanted.sum(), bool)
            for source, values in encoded.items():
                known &= ~(lost := gaps(values))
                if new is not None and lost.any():
                    label = sample.design.variables[source].label
                    warn([f"{label} is undefined in {lost.sum()} new rows, which give NaN."])
            if not known.all():
                wanted[wanted] = known
                encoded = {source: values[..., known] for source, values in encoded.items()}
            parts.append((wanted, function(encoded, int(known.sum()))))
            if wanted.all():
                return parts[0][1]
        if not parts:
            nothing = sample.subset(slice(0, 0)).encoded
            parts.append((wanted, function(nothing, 0)))
        result = np.full((*parts[0][1].shape[:-1], table.rows), np.nan)
        for rows, values in parts:
            result[..., rows] = values
        return result
