"""A sample with its estimate, and the statistics that need both."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..kernels._jit import Floats
from .blas import one_blas_thread
from .calm import Calmer
from .estimate import Estimate
from .families import Family
from .formula.design import Encoded
from .formula.sample import Observations
from .linear import row_lengths
from .newton import score_columns
from .noise.spread import with_spreads
from .scoring import Working


@dataclass(frozen=True)
class Fitted:
    sample: Observations
    estimate: Estimate

    @property
    def family(self) -> Family:
        return self.estimate.family

    @cached_property
    def for_bands(self) -> Estimate:
        with one_blas_thread():
            return with_spreads(self.sample, self.estimate)

    @property
    def df_resid(self) -> float:
        return self.sample.y.size - self.estimate.df

    @property
    def t_df(self) -> float:
        """That of the dispersion, which is infinite if it is known."""
        if sharing := self.estimate.sharing:
            return min(sharing.dof, self.df_resid)
        return self.df_resid if self.family.dispersion == "estimate" else np.inf

    @property
    def column_dfs(self) -> Floats:
        """That of each coefficient's variance."""
        shares = 1 / self.estimate.column_dfs + 1 / (max(self.t_df, 0) or np.nan)
        with np.errstate(divide="ignore"):
            return np.asarray(1 / np.broadcast_to(shares, self.estimate.coefficients.size))

    @cached_property
    def _calmer(self) -> Calmer | None:
        is_needed = Calmer.is_needed(self.estimate)
        return Calmer(self.sample, self.estimate, self.sigma) if is_needed else None

    def predictor(self, encoded: Encoded, rows: int) -> Floats:
        """The linear predictor without its offset, on new complete rows."""
        eta = self.estimate.sum_of_terms(encoded, rows)
        return self._calmer(encoded, eta) if self._calmer else eta

    def working(self) -> Working:
        return self.sample.response.working(self.family, self.estimate.eta)

    def means(self) -> Floats:
        return self.family.mean(self.estimate.eta)

    @cached_property
    def deviance(self) -> float:
        return self.sample.response.deviance(self.family, self.estimate.eta)

    @cached_property
    def null_deviance(self) -> float:
        """With the offset, and the intercept if the formula has one."""
        response, family = self.sample.response, replace(self.family, is_free=False)
        eta = response.offset
        if self.sample.design.formula.intercept:
            eta = score_columns(family, response, np.ones((1, eta.size)), 1e-8)[0].eta
        return response.deviance(family, eta)

    @property
    def deviance_explained(self) -> float:
        return 1 - self.deviance / (self.null_deviance or np.nan)

    @cached_property
    def sigma(self) -> float:
        """The square root of the dispersion. An estimated one is Pearson's."""
        if not isinstance(self.family.dispersion, str):
            return float(np.sqrt(self.family.dispersion))
        length = row_lengths(self.pearson_residuals()[None])[0]
        return float(length / np.sqrt(max(self.df_resid, 0) or np.nan))

    @property
    def tested_sigma(self) -> float:
        """At least the noise that rounding can put in a coefficient. In an exact fit it is all."""
        if not self.family.is_linear:
            return float(np.maximum(self.sigma, 1e-140))
        largest = max(self.sample.y.max(), -self.sample.y.min(), 1e-280)
        return float(np.maximum(self.sigma, 1e-15 * largest * np.sqrt(self.sample.weights.sum())))

    @cached_property
    def coefficient_root(self) -> Floats:
        return np.where(self.estimate.aliased[:, None], np.nan, self.estimate.coefficient_root)

    @property
    def log_likelihood(self) -> float:
        sample = self.sample
        return self.family.log_likelihood(sample.y, self.means(), sample.weights, self.deviance)

    def pearson_residuals(self) -> Floats:
        sample = self.sample
        if self.family.is_linear:
            return (sample.y - self.estimate.eta) * np.sqrt(sample.weights)
        _, weights, residual = self.working()
        sizes = np.abs(residual) * np.sqrt(weights * sample.response.weight_unit)
        return np.asarray(np.copysign(sizes, sample.y - self.means()))

    def deviance_residuals(self) -> Floats:
        sample = self.sample
        with np.errstate(all="ignore"):
            sizes = np.sqrt(sample.weights * self.family.deviances(sample.y, self.estimate.eta))
        return np.asarray(np.copysign(sizes, sample.y - self.means()))

    def quantile_residuals(self) -> Floats:
        """Normal if the model is right. Their random part has a fixed seed."""
        sample, means = self.sample, self.means()
        variance = self.family.variance(means) * self.tested_sigma**2 / sample.weights
        # Unequal variance stays in a Gaussian model's residuals, for the user to see.
        if self.estimate.noise:
            variance *= self.estimate.noise.variances
        if np.isnan(self.sigma):
            return variance
        # Not a seed that the user's own simulation would have drawn the response from.
        jitter = np.random.default_rng(1996_05_03).random(means.size)
        return self.family.scores(sample.y, means, variance, sample.weights, jitter)

    def prediction_band(
        self, eta: Floats, se: Floats, multiple: float, weights: Floats, ratios: Floats | float
    ) -> tuple[Floats, Floats]:
        """Quantiles of the family, widened to take in the variance of the fitted mean."""
        family = self.family
        if family.is_linear:
            half = multiple * np.hypot(se, self.sigma * np.sqrt(ratios / weights))
            return eta - half, eta + half
        limits = np.full((2, eta.size), np.nan)
        with np.errstate(all="ignore"):
            mean = family.mean(eta)
            variance = family.variance(mean) * self.tested_sigma**2 / weights
            if growth := self.estimate.growth:
                variance *= growth(family, mean, weights)
            variance += ((family.mean(eta + se) - family.mean(eta - se)) / 2) ** 2
            known = np.isfinite(variance) & (variance > 0)
            for limit, score in zip(limits, (-multiple, multiple), strict=True):
                limit[known] = family.quantile(score, mean[known], variance[known], weights[known])
        limits[:, variance == 0] = mean[variance == 0]
        limits[:, np.isinf(variance)] = np.round(family.support)[:, None]
        return limits[0], limits[1]
