"""Evaluating one piece of Python from a formula, the same way for training rows and new ones.

Whatever a call learns from the training rows is remembered: a basis, the state of one of
formulaic's transforms, or a summary such as `x.mean()`.
"""

import ast
import builtins
import copy
import importlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce
from types import CodeType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS

from ... import basis
from ...basis._basis import Rule
from .table import no_such_column


@dataclass(frozen=True)
class C:
    """Treat `values` as a factor, with one of formulaic's `contrasts` or a `reference` level."""

    values: Any
    contrasts: Any = None
    levels: Any = None
    reference: Any = None


def _only_as_a_term(*args: Any, **options: Any) -> None:
    raise ValueError("s(), lo() and offset() cannot be part of an expression; add each on its own.")


_LOGIC = {"&": " and ", "|": " or "}
_BORROWED = "np log log2 log10 exp exp2 I center scale standardize cc cr contr"
_CONTRASTS = "Treatment Sum Helmert Poly Diff"
_BUILT_IN: dict[str, Any] = {
    **{name: TRANSFORMS[name] for name in f"{_BORROWED} {_CONTRASTS}".split()},
    **{name: getattr(np, name) for name in ("sqrt", "log1p", "sin", "cos", "tan", "abs", "pi")},
    **{name: getattr(basis, name) for name in basis.__all__},
    **dict.fromkeys(["s", "lo", "offset"], _only_as_a_term),
    **{"C": C, "factor": C, "TRUE": True, "FALSE": False, "c": lambda *values: list(values)},
}


@dataclass(frozen=True)
class Names:
    """What the names in a formula can mean. `aliases` stand in for awkward column names."""

    columns: Mapping[str, Any]
    aliases: Mapping[str, str]
    caller: Mapping[str, Any]

    def restore(self, source: str) -> str:
        """`source` with the columns' own names."""
        if source in self.aliases:
            return self.aliases[source]
        return re.sub(r"\w+", lambda word: self._quoted(word[0]), source)

    def _quoted(self, word: str) -> str:
        return f"`{self.aliases[word]}`" if word in self.aliases else word


@dataclass(frozen=True)
class _Module:
    """A module by name, since modules do not pickle."""

    name: str


class Expression:
    """Python source with its names resolved.

    A name that is called is a built-in function, or else the caller's. Any other name is a column,
    or else the caller's. So a column named `cut` and a variable named `bs` hide nothing.
    """

    def __init__(self, source: str, names: Names) -> None:
        self.source = source
        self.label = names.restore(source)
        self.columns: dict[str, str] = {}
        self._borrowed: dict[str, Any] = {}
        tree = ast.parse(source, mode="eval")
        nodes = list(ast.walk(tree.body))
        calls = [node.func for node in nodes if isinstance(node, ast.Call)]
        words = [node for node in nodes if isinstance(node, ast.Name)]
        own = {node.arg for node in nodes if isinstance(node, ast.arg)}
        own |= {node.id for node in words if isinstance(node.ctx, ast.Store)}
        for node in words:
            if node.id not in own and not (node in calls and node.id in _BUILT_IN):
                self._resolve(node.id, names, node in calls, node is tree.body)
        self.wraps_a_column = any(isinstance(a, ast.Name) for a in getattr(tree.body, "args", []))
        self.calls_unknown_code = any(getattr(f, "id", None) not in _BUILT_IN for f in calls)

    def _resolve(self, word: str, names: Names, is_called: bool, is_alone: bool) -> None:
        column = names.aliases.get(word, word)
        if column in names.columns and not is_called:
            self.columns[word] = column
        elif word in names.caller and not is_alone:
            value = names.caller[word]
            is_module = isinstance(value, ModuleType)
            self._borrowed[word] = _Module(value.__name__) if is_module else _snapshot(value)
        elif is_alone or not (word in _BUILT_IN or hasattr(builtins, word)):
            if is_called:
                raise ValueError(f"{self.label} calls {word}, which is not defined here.")
            raise no_such_column(column, names.columns)

    def evaluate(self, table: Mapping[str, pd.Series], memory: dict[int, Any]) -> Any:
        """The value on `table`. An empty `memory` is filled, and a filled one is obeyed."""
        if self.source in self.columns:
            return table[self.columns[self.source]]
        scope = _BUILT_IN | {word: table[column] for word, column in self.columns.items()}
        for word, value in self._borrowed.items():
            is_module = isinstance(value, _Module)
            scope[word] = importlib.import_module(value.name) if is_module else value
        scope["__call"] = lambda key, function, /, *args, **options: _call(
            memory, key, _BUILT_IN[function] if type(function) is str else function, args, options
        )
        try:
            with np.errstate(all="ignore"):  # The rule for NaN and infinity applies afterwards.
                return eval(_compiled(self.source), scope)
        except Exception as error:
            error.add_note(f"This arose in {self.label} in the formula.")
            raise


def _snapshot(value: Any) -> Any:
    """A later change to the caller's list of knots must not change the model."""
    return copy.copy(value) if isinstance(value, list | np.ndarray) else value


@lru_cache(256)
def _compiled(source: str) -> CodeType:
    # Python reads `x > 3 & b` as `x > (3 & b)`. Its `and` and `or` bind as R's & and | do.
    worded = re.sub(r"""("[^"]*"|'[^']*')|[&|]""", lambda m: m[1] or _LOGIC[m[0]], source)
    tree = ast.parse(worded, mode="eval")
    tree = _RouteCalls().visit(tree if worded == source else _RowWiseLogic().visit(tree))
    return compile(ast.fix_missing_locations(tree), "<formula>", "eval")


class _RowWiseLogic(ast.NodeTransformer):
    """Turn `a and b` back into `(a) & (b)`."""

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        operator = ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr()
        return reduce(lambda left, right: ast.BinOp(left, operator, right), node.values)


class _RouteCalls(ast.NodeTransformer):
    """Turn `f(x)` into `__call(key, f, x)`, except in code that runs more than once."""

    def __init__(self) -> None:
        self._count = 0

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Lambda) or hasattr(node, "generators"):
            return node
        self.generic_visit(node)
        if not isinstance(node, ast.Call):
            return node
        self._count += 1
        word = getattr(node.func, "id", None)
        function = ast.Constant(word) if word in _BUILT_IN else node.func
        arguments = [ast.Constant(self._count), function, *node.args]
        return ast.Call(ast.Name("__call", ast.Load()), arguments, node.keywords)


def _call(
    memory: dict[int, Any],
    key: int,
    function: Callable[..., Any],
    args: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    if getattr(function, "__is_stateful_transform__", False):
        return function(*args, _state=memory.setdefault(key, {}), **options)
    first = args[0] if args else options.get("x")
    if key in memory:
        return memory[key](first) if isinstance(memory[key], Rule) else memory[key]
    result = function(*args, **options)
    if isinstance(result, basis.Basis):
        # A function that expands a transform of its argument cannot be replaced by the rule.
        if function in _BUILT_IN.values() or _expands(result, first):
            memory[key] = result.rule
    elif isinstance(result, float | pd.Timestamp | pd.Timedelta):
        memory[key] = result
    return result


def _expands(result: basis.Basis, x: Any) -> bool:
    return np.shape(x) == result.shape[:1] and np.array_equal(result(x), result, equal_nan=True)
