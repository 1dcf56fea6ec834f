"""The progress bar of long runs."""

from typing import Any

_DELAY_SECONDS = 2.0


def progress(total: int | None, description: str, unit: str) -> Any:
    """A tqdm bar that appears only once a run has taken a while, and leaves no line behind."""
    from tqdm.auto import tqdm

    return tqdm(total=total, desc=description, unit=unit, delay=_DELAY_SECONDS, leave=False)
