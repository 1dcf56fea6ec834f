"""The operators inside a term, with R's meaning wherever Python's on a column is another.

Booleans add as 0 and 1, integers do not overflow, a comparison with an undefined value is
undefined, and `&` and `|` are logical and bind less tightly than comparisons.
"""

import ast
import operator
import re
from collections.abc import Collection
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from .algebra import TEXT

_WORDS = {"&": " and ", "|": " or "}
_ARITHMETIC = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.USub: "neg",
    ast.UAdd: "pos",
}
_COMPARISONS = {
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}


def read_tree(source: str) -> ast.Expression:
    """Python reads `x > 3 & b` as `x > (3 & b)`. Its `and` and `or` bind as R's & and | do."""
    worded = re.sub(rf"({TEXT})|[&|]", lambda match: match[1] or _WORDS[match[0]], source)
    return ast.parse(f"({worded})", mode="eval")


def normalise(source: str) -> str:
    """One spelling for all ways to space `source`, unless that would drop brackets that matter."""
    tidy = ast.unparse(ast.parse(f"({source})", mode="eval"))
    if "&" not in source and "|" not in source:
        return tidy
    return tidy if ast.dump(read_tree(tidy)) == ast.dump(read_tree(source)) else source


class RouteOperators(ast.NodeTransformer):
    """Turn each operator into a call of one of `FUNCTIONS`.

    Code other than the `known` functions is given plain booleans, which is all it can take.
    """

    def __init__(self, source: str, known: Collection[str]) -> None:
        self._has_logic = bool(re.search("[&|]", re.sub(TEXT, "", source)))
        self._known, self._keeps_gaps = known, True

    def visit_Call(self, node: ast.Call) -> ast.AST:
        return self._within(node, getattr(node.func, "id", None) in self._known)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        return self._within(node, False)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        return self._route(node, "__calculate", _ARITHMETIC, node.op, node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        return self._route(node, "__calculate", _ARITHMETIC, node.op, node.operand)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) > 1 or not self._keeps_gaps:
            return self.generic_visit(node)
        return self._route(
            node, "__compare", _COMPARISONS, node.ops[0], node.left, *node.comparators
        )

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        if not self._has_logic:
            return self.generic_visit(node)
        names = {ast.And: "and_", ast.Or: "or_"}
        return self._route(node, "__connect", names, node.op, *node.values)

    def _within(self, node: ast.AST, keeps_gaps: bool) -> ast.AST:
        outer, self._keeps_gaps = self._keeps_gaps, self._keeps_gaps and keeps_gaps
        self.generic_visit(node)
        self._keeps_gaps = outer
        return node

    def _route(
        self, node: ast.AST, function: str, names: dict[Any, str], op: ast.AST, *operands: ast.expr
    ) -> ast.AST:
        if type(op) not in names:
            return self.generic_visit(node)
        arguments = [ast.Constant(names[type(op)]), *map(self.visit, operands)]
        return ast.Call(ast.Name(function, ast.Load()), arguments, [])


def _kind(value: Any) -> str:
    return str(getattr(getattr(value, "dtype", None), "kind", "O"))


def _cast(value: Any, plain: str, nullable: str) -> Any:
    return value.astype(plain if isinstance(value.dtype, np.dtype) else nullable)


def as_float(value: Any) -> Any:
    """Booleans and integers as float64; anything else as it is."""
    return value.astype(np.float64) if _kind(value) in "biu" else value


def _widen(value: Any) -> Any:
    is_narrow = _kind(value) in "biu" and value.dtype.itemsize < 8
    return _cast(value, "int64", "Int64") if is_narrow else value


def _calculate(name: str, *operands: Any) -> Any:
    function = getattr(operator, name)
    if name == "pow":
        return function(*map(as_float, operands))
    result = function(*map(_widen, operands))
    if _kind(result) not in "iu":
        return result
    rough = function(*map(as_float, operands))
    return rough if np.any(abs(rough - as_float(result)) > 2.0**62) else result


def _compare(name: str, left: Any, right: Any) -> Any:
    result = getattr(operator, name)(left, right)
    if np.ndim(result) == 1:
        undefined = np.asarray(pd.isna(left)) | np.asarray(pd.isna(right))
        if undefined.any():
            return pd.Series(result, dtype="boolean").mask(np.broadcast_to(undefined, len(result)))
    return result


def _connect(name: str, *operands: Any) -> Any:
    truths = (_compare("ne", v, 0) if _kind(v) in "fiu" or type(v) is int else v for v in operands)
    return reduce(getattr(operator, name), truths)


FUNCTIONS = {"__calculate": _calculate, "__compare": _compare, "__connect": _connect}
