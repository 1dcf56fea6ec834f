"""Comparing models: by tests where they are nested, and by cross-validation in any case."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from .._data.inputs import check_choice
from .._progress import progress
from ..basis._basis import read_count
from ..kernels._jit import Floats
from .diagnosis import warn
from .families import Family, find_family
from .fitting import fit_sample
from .formula.parser import caller_names, parse
from .formula.sample import Sample, draw_sample, row_offset, row_weights
from .formula.table import Table, column_names, read_table
from .linear import combine, least_squares, row_lengths
from .model import Model

_DEFAULT_FOLDS = 10
_NO_DF = 1e-6


def anova(*models: Model, test: str | None = None) -> pd.DataFrame:
    """Test each of several nested models against the one before it.

    The columns are `df_resid`, `deviance`, `df` (the degrees of freedom added), `statistic` and
    `p_value`. `test` is `"F"`, the default for Gaussian models, or `"chi2"`, the default for the
    others. Both scale the drop in deviance by the dispersion of the largest model.
    """
    _check_comparable(models)
    largest = min(models, key=lambda model: model.df_resid)
    is_linear = largest._family.is_linear
    check_choice(test, "test", (None, "F", "chi2") if is_linear else (None, "chi2"))
    warn(
        f"{small.formula!r} is not nested in {large.formula!r}, so the test between them means "
        "nothing; compare them with cross_validate."
        for small, large in (sorted(pair, key=lambda model: model.df) for pair in pairwise(models))
        if not _is_nested(small, large)
    )
    table = pd.DataFrame(
        {name: [getattr(model, name) for model in models] for name in ("df_resid", "deviance")},
        pd.Index([model.formula for model in models], name="formula"),
    )
    table["df"] = -table["df_resid"].diff()
    df = table["df"].abs().where(lambda df: df > _NO_DF)
    gain = -table["deviance"].diff() * table["df"] / df / largest.sigma / largest.sigma
    if is_linear and test != "chi2":
        table["statistic"] = gain.clip(lower=0) / df
        table["p_value"] = special.fdtrc(df, largest.df_resid, table["statistic"])
    else:
        table["statistic"] = gain.clip(lower=0)
        table["p_value"] = special.chdtrc(df, table["statistic"])
    return table


def _check_comparable(models: tuple[Model, ...]) -> None:
    if not all(isinstance(model, Model) for model in models):
        raise TypeError("anova takes models from gam, each as an argument: anova(small, large).")
    if len(models) < 2:
        raise ValueError("anova compares models; pass two or more, from the smallest up.")
    for one, other in pairwise(models):
        if one.family != other.family:
            raise ValueError(f"The families are {one.family} and {other.family}; use only one.")
        a, b = one._sample, other._sample
        same_rows = a.used.size != b.used.size or np.array_equal(a.used, b.used)
        if not (same_rows and _same_observations(a, b)):
            raise ValueError(
                f"{one.formula!r} ({one.n} rows) and {other.formula!r} ({other.n} rows) were "
                "fitted to different rows, responses or weights; drop the incomplete rows first, "
                "and fit both to the rest."
            )


def _same_observations(a: Sample, b: Sample) -> bool:
    return np.array_equal(a.y, b.y) and np.array_equal(a.weights, b.weights)


def _is_nested(small: Model, large: Model) -> bool:
    """Whether the small model's fit is open to the large one. With smooths, if its columns are."""
    if small._estimate.curves or large._estimate.curves:
        few, many = (set(m._sample.design.formula.predictor_columns) for m in (small, large))
        # A term that was added can make the others so much smoother that the total df fall.
        is_chosen = any(curve.smoother.is_chosen for curve in large._estimate.curves.values())
        return few <= many or (many <= few and is_chosen)
    x, target = large._sample.matrix(), small._eta - large._sample.offset
    miss = target - combine(least_squares(x, target, np.ones(small.n)).coefficients, x)
    return bool(np.abs(miss).max() <= 1e-4 * np.ptp(target) + 1e-9 * np.abs(target).max())


def cross_validate(
    formulas: str | Iterable[str],
    data: Any,
    family: str = "gaussian",
    *,
    weights: Any = None,
    offset: Any = None,
    folds: int | None = None,
    seed: int = 0,
    context: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Score each formula on rows that it was not fitted to. The lowest `score` is the best.

    The score is the weighted mean deviance of a row, which for a Gaussian model is the mean squared
    error; `se` is its standard error. Gaussian models without smooths get exact leave-one-out
    scores from one fit. Otherwise, or if `folds` is given, all formulas share the same `folds`
    random folds (10 by default), drawn from `seed`. All use the rows that are complete for all.
    The other arguments are those of `gam`.
    """
    distribution, caller = find_family(family), caller_names(context)
    texts = [formulas] if isinstance(formulas, str) else list(formulas)
    parsed = [parse(text, column_names(data), caller, weights, offset) for text in texts]
    if len({formula.response.label for formula in parsed}) != 1:
        raise ValueError("Scores compare only for one response; pass formulas that share theirs.")
    table = read_table(data, list(dict.fromkeys(name for f in parsed for name in f.columns)))
    shift, prior = row_offset(offset, data, table.rows), row_weights(weights, data, table.rows)
    used = table.complete_rows()
    for formula in parsed:
        used = draw_sample(formula, table, distribution, prior * used, shift).used
    has_smooths = any(term.smooth for formula in parsed for term in formula.terms)
    fold_of = None
    if folds is not None or has_smooths or not distribution.is_linear:
        count = min(_DEFAULT_FOLDS, int(used.sum())) if folds is None else folds
        fold_of = _assign_folds(table.where(used), read_count(count, "folds", 2, used.sum()), seed)
    method = "leave-one-out" if fold_of is None else f"{count}-fold"
    rows, notes = [], []
    with progress(len(parsed) * (1 if fold_of is None else count), "Validating", "fit") as bar:
        for formula in parsed:
            sample = draw_sample(formula, table, distribution, prior * used, shift)
            if fold_of is None:
                losses, df, found = _leave_one_out(sample, distribution)
                bar.update()
            else:
                losses, df, found = _hold_out(sample, distribution, fold_of, bar)
            rows.append((formula.text, df, *_mean_and_error(losses, sample.weights), method))
            notes += [f"In {formula.text!r}: {note}" for note in found[:1]]
    warn(notes)
    return pd.DataFrame(rows, columns=["formula", "df", "score", "se", "method"])


def _assign_folds(table: Table, count: int, seed: int) -> Any:
    """Folds of equal size that depend on the rows' contents and not on their order."""
    # Ranks are the same whichever library or type held a column.
    columns = [table.columns[name] for name in sorted(table.columns)]
    ranks = [(c.astype(str) if c.dtype.kind == "O" else c).factorize(True)[0] for c in columns]
    fold_of = np.empty(table.rows, np.intp)
    fold_of[np.lexsort(ranks)] = np.random.default_rng(seed).permutation(table.rows) % count
    return fold_of


def _leave_one_out(sample: Sample, family: Family) -> tuple[Floats, float, list[str]]:
    estimate = fit_sample(sample, family)
    room = 1 - sample.weights * estimate.variance(sample.encoded, sample.y.size)
    alone = room < 1e-10
    losses = ((sample.y - estimate.scored.eta) / np.where(alone, 1.0, room)) ** 2
    notes = [
        f"{alone.sum()} rows cannot be predicted from the others, as when a level or an interval "
        "holds only one, so the score is infinite."
    ] * bool(alone.any())
    return np.where(alone, np.inf, losses), estimate.df, [*notes, *estimate.notes]


def _hold_out(
    sample: Sample, family: Family, fold_of: Any, bar: Any
) -> tuple[Floats, float, list[str]]:
    losses, spent, notes = np.empty(sample.y.size), [], list[str]()
    for fold in range(fold_of.max() + 1):
        held = fold_of == fold
        estimate, test = fit_sample(sample.subset(~held), family), sample.subset(held)
        eta = estimate.predictor(test.encoded, test.y.size) + test.offset
        losses[held] = family.deviances(test.y, eta)
        spent.append(estimate.df)
        notes += estimate.notes
        bar.update()
    return losses, float(np.mean(spent)), notes


def _mean_and_error(losses: Floats, weights: Floats) -> tuple[float, float]:
    shares = weights / weights.sum()
    mean = float(shares @ losses)
    if mean == np.inf:
        return mean, mean
    return mean, float(row_lengths((shares * (losses - mean))[None])[0])
