"""Running the loess kernels over many series, and sharing what depends only on x."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._many.batch import Batch
from .._many.fits import in_parts
from ..kernels._jit import Floats, Ints
from ..kernels._loess import many
from ..kernels._loess.many import Model, Rows

FIT_NS = 20.0  # For each row, roughly.
_MOST_NS_PER_ROW = 50.0  # Dearer work goes in parts of fewer rows, so that Ctrl-C is soon seen.


class Panel:
    """The series of a batch, with the number of usable rows in each and their weights."""

    def __init__(self, batch: Batch) -> None:
        places = batch.x_first, batch.y_first, batch.w_first, batch.count
        self.rows, self.size = Rows(batch.x, batch.y, batch.w, *places), batch.count.size
        table = np.empty((self.size, many.SURVEYED))
        self.run(many.survey_each, np.arange(self.size), 1.0, table)
        self.used, self.distinct = table[:, [many.USED, many.DISTINCT]].T.astype(np.int64)
        self.w_unit, self.w_sum = table[:, many.W_UNIT], table[:, many.W_SUM]
        self.alike = batch.shares_design & (self.used == batch.count)  # They differ only in y.

    def run(self, each: Callable[..., None], which: Ints, ns_per_row: Any, *args: Any) -> None:
        """Call a kernel of `many` for the series `which`, on threads."""

        def run_part(part: slice) -> None:
            each(self.rows, which[part], many.work_for(self.rows, which[part]), *args)

        if which.size:
            unit = min(float(np.max(ns_per_row)), _MOST_NS_PER_ROW)
            in_parts(run_part, self.rows.size[which] * (ns_per_row / unit), unit)

    def fit(self, which: Ints, model: Model, want: int = many.NOTHING) -> tuple[Floats, Floats]:
        """The scores of each series and what is wanted of each row; NaN unless among `which`."""
        scores = np.full((self.size, many.SCORED), np.nan)
        out = np.empty(0 if want == many.NOTHING else self.rows.y.size)
        self.run(many.fit_each, which, FIT_NS * (1 + 2 * model.robust), model, scores, want, out)
        if out.size and which.size < self.size:
            out[np.isnan(scores[:, many.UNIT]).repeat(self.rows.size)] = np.nan
        return scores, out

    def stand_ins(self, which: Ints, spans: Floats) -> tuple[Ints, Ints]:
        """One of `which` for each distinct smoother matrix, and the one that each series shares."""
        stand_in, alike = np.arange(self.size), which[self.alike[which]]
        _, first, kind = np.unique(spans[alike], return_index=True, return_inverse=True)
        stand_in[alike] = alike[first[kind]]
        return which[stand_in[which] == which], stand_in
