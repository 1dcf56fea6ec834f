"""Noise that is not independent and as the family says, and what it adds to the covariance of u."""

from dataclasses import dataclass

import numpy as np

from ..kernels._jit import Floats
from .core.system import System

_ENTRIES_AT_ONCE = 2**20


@dataclass(frozen=True)
class RowNoise:
    """`variances` holds each fitted row's dispersion over the model's."""

    variances: Floats

    def excess(self, system: System) -> Floats:
        extra = system.weights * (self.variances - 1)
        if system.factors is None:
            return system.products(extra)
        total, step = np.zeros_like(system.gram), _ENTRIES_AT_ONCE // system.size
        for first in range(0, extra.size, step):
            table = system.tabulate(rows := slice(first, first + step))
            total += table.T * extra[rows] @ table
        return total
