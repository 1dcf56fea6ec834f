"""The model matrix: which columns each term has, and their values on any rows."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from ...basis._basis import MOST_COLUMNS
from ...kernels._jit import Floats
from .parser import Formula, Term
from .variable import Values, Variable

_MOST_ENTRIES = 10**9

Encoded = dict[str, Values]  # By the source of each expression.


@dataclass(frozen=True)
class Block:
    """A term's columns. For a smooth they are its linear part. Numbers have a coding of None."""

    term: Term
    variables: tuple[Variable, ...]
    codings: tuple[Floats | None, ...]
    reduced: tuple[bool, ...]
    columns: slice

    def values(self, encoded: Encoded) -> list[Values]:
        whole = [(v, encoded[v.expression.source]) for v in self.variables]
        return [values[: len(v.suffixes)] if v.sums_to_one else values for v, values in whole]

    def inputs(self, encoded: Encoded) -> list[Values]:
        """Of a smooth: for each variable its numbers or its codes."""
        return [values if values.ndim == 1 else values[0] for values in self.values(encoded)]

    def rows(self, encoded: Encoded) -> int:
        return int(self.values(encoded)[0].shape[-1])

    def matrix(self, encoded: Encoded) -> Floats:
        matrix = np.empty((self.columns.stop - self.columns.start, self.rows(encoded)))
        self.fill(encoded, matrix)
        return matrix

    def fill(self, encoded: Encoded, out: Floats) -> None:
        parts = list(zip(self.values(encoded), self.codings, strict=True))
        if self.term.smooth:
            if len(out):
                np.concatenate([values for values, _ in parts], out=out)
        elif len(parts) == 1 and parts[0][1] is not None:
            np.take(parts[0][1].T, parts[0][0], axis=1, out=out, mode="clip")
        else:
            *others, last = (v if coding is None else coding.T[:, v] for v, coding in parts)
            for index, leading in enumerate(itertools.product(*others)):
                rows = out[index * len(last) : (index + 1) * len(last)]
                np.multiply(last, math.prod(leading), out=rows)


class Design:
    """The layout of a formula's columns. With `every_level`, no factor drops a level."""

    def __init__(
        self, formula: Formula, variables: dict[str, Variable], rows: int, every_level: bool = False
    ) -> None:
        self.formula = formula
        self.variables = variables
        self.names = ["Intercept"] if formula.intercept else []
        self.blocks: list[Block] = []
        self._earlier: list[frozenset[str]] = [frozenset()]  # The factors of each term so far.
        self._owes_constant = not formula.intercept
        for term in formula.terms:
            self._add(term, rows, every_level)
        has_curves = any(term.smooth and not term.smooth.is_grouped for term in formula.terms)
        if has_curves and not (formula.intercept or any(map(_spans_constant, self.blocks))):
            raise ValueError("A model with a smooth term needs an intercept; remove the 0 or -1.")

    def _add(self, term: Term, rows: int, every_level: bool) -> None:
        variables = tuple(self.variables[factor.source] for factor in term.factors)
        if not term.smooth or term.smooth.has_line:
            self._check_size(term, variables, rows)
        codings: list[Floats | None] = [None] * len(variables)
        reductions = self._which_reduce(term, variables)
        variables = tuple(
            variable.without_last_column() if reduced and variable.sums_to_one else variable
            for variable, reduced in zip(variables, reductions, strict=True)
        )
        if term.smooth:
            suffixes = _smooth_suffixes(term, variables)
            names = [term.label + suffix for suffix in suffixes]
        else:
            parts = []
            for index, reduced in enumerate(reductions):
                variable, suffixes = variables[index], variables[index].suffixes
                if variable.levels is not None:
                    codings[index], suffixes = variable.coding(reduced and not every_level)
                parts.append([variable.label + suffix for suffix in suffixes])
            names = [":".join(product) for product in itertools.product(*parts)]
        columns = slice(len(self.names), len(self.names) + len(names))
        self.blocks.append(Block(term, variables, tuple(codings), tuple(reductions), columns))
        self.names += names

    def _which_reduce(self, term: Term, variables: tuple[Variable, ...]) -> list[bool]:
        """R's rule: a factor drops a level if the rest of its term is within an earlier term.

        Without an intercept, the first factor of all keeps every level.
        """
        sources = [variable.expression.source for variable in variables]
        if term.smooth:
            self._earlier += [frozenset([source]) for source in sources if term.smooth.has_line]
            return [False] * len(variables)
        whole = frozenset(sources)
        reduced = [
            _is_coded(variable) and any(whole - {source} <= other for other in self._earlier)
            for variable, source in zip(variables, sources, strict=True)
        ]
        self._earlier.append(whole)
        coded = [v.expression.source for v in variables if _is_coded(v)]
        if self._owes_constant and coded:
            first = min(coded, key=self.formula.order.index)
            reduced[sources.index(first)] = self._owes_constant = False
        return reduced

    def _check_size(self, term: Term, variables: tuple[Variable, ...], rows: int) -> None:
        total = len(self.names) + math.prod(len(v.levels or v.suffixes) for v in variables)
        if total > MOST_COLUMNS or total * rows > _MOST_ENTRIES:
            raise ValueError(
                f"{term.label} takes the model to {total:,} columns of {rows:,} rows, and the "
                f"limits are {MOST_COLUMNS:,} columns and {_MOST_ENTRIES:.0e} entries; merge rare "
                "levels, or convert the column if it holds numbers as text."
            )

    @property
    def smooths(self) -> list[Block]:
        return [block for block in self.blocks if block.term.smooth]

    def matrix(self, encoded: Encoded, rows: int) -> Floats:
        """The model matrix, one of its columns to a row."""
        matrix = np.empty((len(self.names), rows))
        matrix[: int(self.formula.intercept)] = 1.0
        for block in self.blocks:
            block.fill(encoded, matrix[block.columns])
        return matrix

    def offset(self, encoded: Encoded, rows: int) -> Floats:
        total = np.broadcast_to(0.0, rows)
        for expression in self.formula.offsets:
            if encoded[expression.source].shape != (1, rows):
                raise TypeError(f"The offset {expression.label} must be one column of numbers.")
            total = total + encoded[expression.source][0]
        return total


def _is_coded(variable: Variable) -> bool:
    return variable.levels is not None or variable.sums_to_one


def _spans_constant(block: Block) -> bool:
    return not block.term.smooth and all(map(_is_coded, block.variables)) and not any(block.reduced)


def _smooth_suffixes(term: Term, variables: tuple[Variable, ...]) -> list[str]:
    assert term.smooth is not None
    is_grouped, options = term.smooth.is_grouped, term.smooth.options
    for index, variable in enumerate(variables):
        may_be_factor = is_grouped or index == options.get("by")
        if len(variable.suffixes) != 1 and not (may_be_factor and variable.levels):
            raise TypeError(
                f"{term.label} needs one column of numbers or dates, which {variable.label} is "
                "not; enter a factor or a basis as a term of its own."
            )
    if not term.smooth.has_line:
        return []
    return [f"[{variable.label}]" for variable in variables] if len(variables) > 1 else [""]
