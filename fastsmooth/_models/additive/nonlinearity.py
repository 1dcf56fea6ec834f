"""The test that a smooth term is no more than linear. The notation is that of `Joint`."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ...kernels._jit import Floats
from ..blas import one_blas_thread
from .joint import Joint

# How often a linear truth gets any curvature from REML (Crainiceanu and Ruppert 2004, Journal of
# the Royal Statistical Society B 66, 165-185).
_CHANCE_OF_CURVATURE = 0.35


@dataclass(frozen=True)
class Evidence:
    """`gain` is R's estimate of the rise in deviance without the term's nonlinear part.

    `projection` is u, and `penalty` that of every coefficient if all the smooths were splines.
    """

    joint: Joint
    projection: Floats
    penalty: Floats
    block: slice
    smoothness: Floats
    df: float
    coarse_df: float
    gain: float
    was_chosen: bool

    @one_blas_thread()
    def test(self, sigma: float, df_resid: float) -> tuple[str, float, float]:
        """The test's name, statistic and p-value. `df_resid` is infinite if sigma is known."""
        name = "RLRT" if self.was_chosen else "F" if df_resid < np.inf else "chi2"
        if not self.smoothness.size or np.isnan(sigma) or (self.df < 1e-6 and not self.was_chosen):
            return name, np.nan, np.nan
        sigma = max(sigma, 1e-100)
        if self.was_chosen:
            ratio = self._likelihood_ratio(sigma)
            return name, ratio, _CHANCE_OF_CURVATURE * _tail(ratio, 1, df_resid) if ratio else 1.0
        gain = max(self.gain, 0.0) / sigma**2
        mean, variance = self._null_moments()
        shape = 2 * mean**2 / variance
        return name, gain / self.df if name == "F" else gain, _tail(gain / mean, shape, df_resid)

    def _null_moments(self) -> tuple[float, float]:
        """The gain is a quadratic form in u, whose covariance is G.

        Its mean is near `tr(2 S - S^2)`. R takes it to be `tr S`, and so rejects too often.
        """
        gram, solver, block = self.joint.gram, self.joint.solver, self.block
        own, overlap = solver[block], gram[block, self.joint.blocks[0]]
        residual = np.eye(len(gram))[block] - gram[block] @ solver
        other = own - overlap @ (overlap.T @ own) + 2 * residual
        mixed, own_own, other_other = (
            own @ gram @ other.T,
            own @ gram @ own.T,
            other @ gram @ other.T,
        )
        variance = (mixed * mixed.T).sum() + (own_own * other_other).sum()
        # The coarse space may hold only some of a rough term's df.
        whole = self.df / max(self.coarse_df, 1e-12)
        return whole * max(np.trace(mixed), 1e-12), whole * max(variance, 1e-24)

    def _likelihood_ratio(self, sigma: float) -> float:
        """Twice the log of the restricted likelihood ratio, with the other terms' lam held.

        The gain would not do here: the smoothness was chosen to make it large.
        """
        gram, projection, block = self.joint.gram, self.projection, self.block
        others = np.isfinite(self.penalty)
        others[block] = False
        scale = 1 / np.sqrt(1 + self.penalty[others])
        matrix = gram[np.ix_(others, others)] + np.diag(self.penalty[others] + 1e-12)
        across = gram[block][:, others] * scale
        explained = np.linalg.solve(matrix * np.outer(scale, scale), across.T).T
        root = np.sqrt(self.smoothness / self.smoothness[0])
        information = (np.eye(root.size) - explained @ across.T) * np.outer(root, root)
        sizes, axes = np.linalg.eigh(information)
        scores = (root * (projection[block] - explained @ (scale * projection[others]))) @ axes
        real = sizes > 1e-13
        spreads = np.exp(np.arange(-6, 40, 0.1))[:, None]
        widened = spreads * sizes[real]
        ratios = (scores[real] / sigma) ** 2 * spreads / (1 + widened) - np.log1p(widened)
        return float(max(ratios.sum(axis=1).max(), 0.0))


def _tail(ratio: float, df: float, df_resid: float) -> float:
    """The chance that an F variable exceeds `ratio`."""
    if df_resid < np.inf:
        return float(special.fdtrc(df, df_resid, ratio))
    return float(special.chdtrc(df, df * ratio))
