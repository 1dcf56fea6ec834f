"""R's algebra of model terms: from the text of a right side to products of factors.

From the tightest, the operators are `^`, the signs, `:`, `%in%`, `*` and `/`, then `+` and `-`.
What stands between them is a name, with any calls, attributes and subscripts that follow it.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

Product = tuple[str, ...]

TEXT = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""  # A string literal.
_PIECE = re.compile(rf"{TEXT}|%in%|\*\*|[\w.]+|\S")
_LEVELS = ("+", "-"), ("*", "/"), ("%in%",), (":",)
_MOST_TERMS = 10_000


class NotAFormula(Exception):
    """What is wrong with a formula, as the end of a sentence that names it."""


UNREADABLE = (
    "cannot be parsed; write one response, '~' and the terms, with arithmetic and comparisons "
    "inside I() and odd column names in backticks"
)


@dataclass(frozen=True)
class Expansion:
    products: tuple[Product, ...]  # Main effects first, then pairs, and so on.
    intercept: bool
    named: Product  # Every factor, in order of its first mention.
    removed: Product  # Those that stand after a minus.


def split_sides(source: str) -> tuple[str, str]:
    """The text before and after the `~`."""
    depth = 0
    for piece in _PIECE.finditer(source):
        depth += (piece[0] in "([{") - (piece[0] in ")]}")
        if piece[0] == "~" and not depth:
            return source[: piece.start()].strip(), source[piece.end() :]
    raise NotAFormula(UNREADABLE)


def expand(right: str, dot: Product, normalise: Callable[[str], str]) -> Expansion:
    """Expand a right side, where `.` stands for the factors `dot`."""
    reader = _Reader(list(_tokens(right)), dot, normalise)
    products = reader.read(0)
    if reader.tokens:
        raise NotAFormula(UNREADABLE)
    ordered = tuple(sorted(products, key=len))
    return Expansion(ordered, reader.intercept, tuple(reader.named), tuple(reader.removed))


def _tokens(text: str) -> Iterator[str]:
    """Operators, the brackets that group terms, and whole factors."""
    start, end, depth = None, 0, 0
    for piece in _PIECE.finditer(text):
        word = piece[0]
        goes_on = start is not None and (word in "([" or (word[0] == "." and piece.start() == end))
        if depth or goes_on:
            depth += (word in "([{") - (word in ")]}")
        else:
            if start is not None:
                yield text[start:end]
            start = piece.start() if re.match(r"[\w.]", word) else None
            if start is None:
                yield word
        end = piece.end()
    if start is not None:
        yield text[start:end]


class _Reader:
    """Recursive descent. The last 0 or 1 decides the intercept, at whatever depth it stands."""

    def __init__(self, tokens: list[str], dot: Product, normalise: Callable[[str], str]) -> None:
        self.tokens, self._dot, self._normalise = tokens[::-1], dot, normalise
        self.intercept, self._adding = True, True
        self.named: dict[str, None] = {}
        self.removed: dict[str, None] = {}

    def read(self, level: int) -> list[Product]:
        if level == len(_LEVELS):
            return self._signed()
        left = self.read(level + 1)
        while operator := self._take(*_LEVELS[level]):
            self._adding ^= operator == "-"
            right = self.read(level + 1)
            self._adding ^= operator == "-"
            left = _combine(operator, left, right)
        return left

    def _take(self, *wanted: str) -> str | None:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in wanted else None

    def _signed(self) -> list[Product]:
        if sign := self._take("+", "-"):
            self._adding ^= sign == "-"
            products = self._signed()
            self._adding ^= sign == "-"
            return _combine(sign, [], products)
        products = base = self._operand()
        if self._take("**"):
            power = self.tokens.pop() if self.tokens else ""
            if not (power.isdecimal() and int(power)):
                raise NotAFormula("has a power that is no whole number; put arithmetic in I()")
            for _ in range(min(int(power), len(base)) - 1):
                products = _combine(":", base, products)
        return products

    def _operand(self) -> list[Product]:
        token = self.tokens.pop() if self.tokens else ""
        if token == "(":
            products = self.read(0)
            if not self._take(")"):
                raise NotAFormula(UNREADABLE)
            return products
        if token in ("0", "1"):
            self.intercept = self._adding == (token == "1")
            return []
        if token == ".":
            self.named |= dict.fromkeys(self._dot)
            return [(factor,) for factor in self._dot]
        if re.match(r"\.?\d", token):
            raise NotAFormula("has a bare number; put arithmetic in I()")
        if not re.match(r"\w", token):
            raise NotAFormula(UNREADABLE)
        factor = self._normalise(token)
        self.named[factor] = None
        if not self._adding:
            self.removed[factor] = None
        return [(factor,)]


def _combine(operator: str, left: list[Product], right: list[Product]) -> list[Product]:
    if operator == "+":
        return _distinct(left + right)
    if operator == "-":
        unwanted = set(map(frozenset, right))
        return [product for product in left if frozenset(product) not in unwanted]
    if not (left and right):
        raise NotAFormula(
            f"has no term on one side of {operator!r}; add or remove the intercept on its own"
        )
    if operator == "%in%":
        return _distinct(a + sum(right, ()) for a in left)
    if operator == "/":
        return _distinct(left + [sum(left, ()) + b for b in right])
    if len(left) * len(right) > 100 * _MOST_TERMS:
        raise NotAFormula(f"has more than {_MOST_TERMS:,} terms; ask for fewer interactions")
    crossed = [a + b for a in left for b in right]
    return _distinct(crossed if operator == ":" else left + right + crossed)


def _distinct(products: Iterable[Product]) -> list[Product]:
    """Each set of factors once, as it was first written."""
    found: dict[frozenset[str], Product] = {}
    for product in products:
        if (factors := frozenset(product)) not in found:
            found[factors] = tuple(dict.fromkeys(product))
            if len(found) > _MOST_TERMS:
                raise NotAFormula(f"has more than {_MOST_TERMS:,} terms; ask for fewer")
    return list(found.values())
