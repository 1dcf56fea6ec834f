"""Numbers as text."""


def number(value: float, digits: int = 5, sign: str = "") -> str:
    """`digits` significant digits, but a large amount in full rather than with an exponent."""
    is_amount = 10**digits - 0.5 <= abs(value) < 1e12
    return f"{value:{sign},.0f}" if is_amount else f"{value:{sign},.{digits}g}"
