"""`model.noise`: what was found, for users."""

from typing import NamedTuple

from ..estimate import Estimate


class ModelNoise(NamedTuple):
    """`kind` is "white", "correlated" or "tied", as for a smoother, `along` a term or a column.

    `unequal` lists the terms along whose predictors the variance plainly changes.
    """

    kind: str
    correlation: float
    along: str | None
    unequal: tuple[str, ...]

    def __str__(self) -> str:
        found = {
            "correlated": [
                f"correlated along {self.along} ({self.correlation:.2f} between neighbours)"
            ],
            "tied": [
                f"shared by rows that tie in {self.along} (correlation {self.correlation:.2f})"
            ],
        }.get(self.kind, [])
        found += [f"unequal variance along {', '.join(self.unequal)}"] * bool(self.unequal)
        return "; ".join(found) or "white"


def describe_noise(estimate: Estimate) -> ModelNoise:
    unequal = tuple(dict.fromkeys(spread.label for spread in estimate.spreads))
    if (sharing := estimate.sharing) is None:
        return ModelNoise("white", 0.0, None, unequal)
    kind = "tied" if sharing.is_tied else "correlated"
    return ModelNoise(kind, sharing.correlation, sharing.along, unequal)
