"""Reading a table of columns, each by the input rule: several predictors, or the varying terms."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..kernels._jit import Floats
from .columns import column_keys, frame_columns, is_instance, refuse_dask_frames
from .inputs import Axis, as_column, read_predictor
from .labels import axis_labels


def width_of(table: Any) -> int:
    """The number of columns; 1 for anything that is no table."""
    if isinstance(table, list | tuple):
        return (
            len(table[0])
            if table and isinstance(table[0], list | tuple | np.ndarray) and np.ndim(table[0])
            else 1
        )
    shape: tuple[int, ...] = getattr(table, "shape", ())
    return int(shape[1]) if len(shape) == 2 else 1


def _labels(table: Any) -> list[Any] | None:
    """The names along the last axis: of a frame's columns, or of the values in one of its rows."""
    labels = (axis_labels(table) or [None])[-1]
    if is_instance(table, "pandas", "Series") and is_instance(labels, "pandas", "RangeIndex"):
        return None
    return None if labels is None else list(labels)


def _columns(table: Any, name: str) -> list[Any]:
    refuse_dask_frames(table, name)
    if column_keys(table) is not None:
        return frame_columns(table)
    if isinstance(table, list | tuple):  # Its rows may mix dates and numbers.
        table = np.array(table, object)
    array = np.asanyarray(table)
    return [array[..., k] for k in range(array.shape[-1])] if array.ndim else [array]


@dataclass(frozen=True)
class PredictorTable:
    """How the columns of a table became floats, so that later tables are read in the same way."""

    axes: tuple[Axis, ...]
    names: tuple[str, ...]
    labels: list[Any] | None  # Those of a data frame.

    def read(self, table: Any, name: str = "x_new") -> Floats:
        """Points of any shape, with the columns last. A data frame's are matched by name."""
        found, columns = _labels(table), _columns(table, name)
        if found is not None and self.labels is not None:
            if missing := [label for label in self.labels if label not in found]:
                raise ValueError(f"{name} lacks the columns {missing}; it has {found}.")
            _check_distinct([label for label in found if label in self.labels], name)
            columns = [columns[found.index(label)] for label in self.labels]
        if len(columns) != len(self.axes):
            raise ValueError(
                f"{name} has {len(columns)} columns; pass {len(self.axes)}, in the order of the "
                f"fit: {', '.join(self.names)}."
            )
        pairs = zip(self.axes, columns, strict=True)
        return np.stack([axis.read(column, name) for axis, column in pairs], axis=-1)


def _check_distinct(labels: list[Any], name: str) -> None:
    if len(set(labels)) < len(labels):
        raise ValueError(f"{name} has columns of the same name, {labels}; rename them.")


def read_table(table: Any, name: str) -> tuple[Floats, PredictorTable]:
    """A column for each of the table's; a lone series is a table of one."""
    lone = column_keys(table) is None and width_of(table) == 1
    labels = None if lone else _labels(table)
    _check_distinct(labels or [], name)
    read = [read_predictor(column, name) for column in ([table] if lone else _columns(table, name))]
    if not read:
        raise ValueError(f"{name} has no columns; pass at least one.")
    names = labels or [f"{name}[:, {k}]" for k in range(len(read))]
    if lone:
        names = [getattr(table, "name", None) or name]
    values = np.column_stack([as_column(column, name) for column, _ in read])
    return values, PredictorTable(tuple(axis for _, axis in read), tuple(map(str, names)), labels)
