"""`terms` and `difference`: some of a model's terms, on rows that have just their columns."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from .._data.inputs import check_choice
from ..kernels._jit import Floats
from .contrasts import combination, derivative, encode, is_random, numeric_columns, term_with_error
from .fitted import Fitted
from .formula.design import Block, Encoded
from .formula.table import Table, column_names, read_column, read_table
from .new_rows import as_data, on_rows

Chosen = list[tuple[Block, str | None]]  # With the column that each was asked for by, if any.


def choose_terms(fit: Fitted, names: Any, present: Collection[str] | None = None) -> Chosen:
    """A name is a term's label, or a column that stands for the terms that use it.

    Where that leaves a choice, it is of the terms whose columns are all `present`.
    """
    blocks = {block.term.label: block for block in fit.sample.design.blocks}

    def possible(some: list[Block]) -> list[Block]:
        return [b for b in some if present is None or set(b.term.columns) <= set(present)] or some

    if names is None:
        return [(block, None) for block in possible(list(blocks.values()))]
    columns = dict.fromkeys(name for block in blocks.values() for name in block.term.columns)
    chosen: dict[str, tuple[Block, str | None]] = {}
    for name in [names] if isinstance(names, str) else names:
        check_choice(name, "terms", blocks | columns)
        users = possible([block for block in blocks.values() if name in block.term.columns])
        for block in [blocks[name]] if name in blocks else users:
            chosen[block.term.label] = block, name if name in columns else None
    return list(chosen.values())


def column_for_derivative(block: Block, asked: str | None, table: Table) -> str | None:
    numbers = numeric_columns(block, table)
    return asked if asked in numbers else numbers[0] if numbers else None


def evaluate_terms(fit: Fitted, given: Table, new: Any, names: Any, deriv: int) -> pd.DataFrame:
    """`given` is the table that the model was given."""
    check_choice(deriv, "deriv", (0, 1, 2))
    chosen = choose_terms(fit, names, None if new is None else column_names(as_data(new), "new"))
    blocks = [block for block, _ in chosen]

    def values(encoded: Encoded, rows: int) -> Floats:
        both = [term_with_error(fit, block, encoded, rows) for block in blocks]
        return np.reshape(both, (len(blocks), 2, rows))

    if deriv:
        table, known = _complete(given, new, [name for b in blocks for name in b.term.columns])
        found = np.full((len(blocks), 2, known.size), np.nan)
        for own, (block, asked) in zip(found, chosen, strict=True):
            own[:, known] = 0.0
            if (column := column_for_derivative(block, asked, given)) and table.rows:
                fitted = given.columns[column][fit.sample.used]
                own[:, known] = derivative(fit, block, table, column, fitted, deriv)
    else:
        found = on_rows(fit.sample, given, new, values, blocks)
    labels = pd.MultiIndex.from_product([["estimate", "se"], [b.term.label for b in blocks]])
    return pd.DataFrame(
        found.swapaxes(0, 1).reshape(2 * len(blocks), found.shape[2]).T, None, labels
    )


def evaluate_difference(fit: Fitted, given: Table, new: Any, by: str, levels: Any) -> Floats:
    """Its estimate and standard error, from the terms in which it does not cancel."""
    fixed = [block for block in fit.sample.design.blocks if not is_random(fit, block)]
    check_choice(by, "by", dict.fromkeys(name for block in fixed for name in block.term.columns))
    if isinstance(levels, str) or not isinstance(levels, Collection) or len(levels) != 2:
        raise ValueError(f"levels is {levels!r}; pass two values of {by}, to subtract the second.")
    blocks = [block for block in fixed if by in block.term.columns]
    table, known = _complete(given, new, [c for b in blocks for c in b.term.columns if c != by])
    result = np.full((2, known.size), np.nan)
    if table.rows:
        columns = (table.columns | {by: read_column([level] * table.rows, by)} for level in levels)
        first, second = (encode(blocks, Table(some, table.rows)) for some in columns)
        result[:, known] = combination(fit, blocks, [(1.0, first), (-1.0, second)], table.rows)
    return result


def _complete(given: Table, new: Any, names: list[str]) -> tuple[Table, Any]:
    """The rows that have all these columns, and their mask."""
    table = (
        given.select(names)
        if new is None
        else read_table(as_data(new), dict.fromkeys(names), "new")
    )
    return table.where(known := table.complete_rows()), known
