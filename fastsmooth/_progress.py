"""The progress bar of long runs, on a terminal or in a notebook.

A run only counts. A thread of the bar's own does the drawing, so a stream that fails or stalls
cannot stop the run. tqdm only formats the line: its bars take a lock that a failed write never
releases, leave a thread behind, and fix the start method of `multiprocessing`.
"""

import os
import sys
import threading
import time
from contextlib import suppress
from typing import Any, Self

from numba.core import event

_DELAY_SECONDS = 2.0
_REDRAW_SECONDS = 0.1
_CLOSING_SECONDS = 0.5
_WIDTH = 79
_NOTEBOOKS = "ipykernel", "marimo", "pyodide_kernel"
_COMPILING = (
    "fastsmooth is compiling a kernel, which it does once for each install. "
    "To compile them all ahead: python -m fastsmooth compile\n"
)

_line = threading.Lock()  # Of nested or concurrent runs, one has the line at a time.


class Progress:
    """A context whose `update` may be called from any thread."""

    def __init__(self, total: int | None, description: str, unit: str) -> None:
        self._total, self._description, self._unit = total, description, unit
        self._count, self._counting, self._start = 0, threading.Lock(), time.monotonic()
        self._finished = threading.Event()
        self._drawer: threading.Thread | None = None

    def __enter__(self) -> Self:
        return self

    def update(self, count: int = 1) -> None:
        with self._counting:
            self._count += count
            is_due = self._drawer is None and time.monotonic() - self._start > _DELAY_SECONDS
            if is_due and not _line.locked() and _is_watched(sys.stderr):
                with suppress(RuntimeError):  # The system has no thread to spare.
                    drawer = threading.Thread(target=self._draw, args=[sys.stderr], daemon=True)
                    drawer.start()
                    self._drawer = drawer

    def __exit__(self, *error: object) -> None:
        self._finished.set()
        if self._drawer is not None:
            self._drawer.join(_CLOSING_SECONDS)

    def _draw(self, stream: Any) -> None:
        if not _line.acquire(blocking=False):
            return
        with suppress(Exception):
            from tqdm import tqdm

            width = _width(stream)
            while True:
                elapsed, layout = time.monotonic() - self._start, (width, self._description, True)
                line = tqdm.format_meter(self._count, self._total, elapsed, *layout, self._unit)
                _write(stream, "\r" + line.ljust(width))
                if self._finished.wait(_REDRAW_SECONDS):
                    break
            _write(stream, f"\r{' ' * width}\r")
        _line.release()


def progress(total: int | None, description: str, unit: str) -> Progress:
    """A bar that appears only once a run has taken a while, and leaves no line behind."""
    return Progress(total, description, unit)


class CompilingNotice(event.Listener):  # type: ignore[misc]
    """Says, once, why a first call is slow."""

    is_due = True

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if self.is_due and module.startswith(f"{__package__}.") and _is_watched(sys.stderr):
            self.is_due = False
            with suppress(RuntimeError):  # The system has no thread to spare.
                threading.Thread(target=self._say, args=[sys.stderr], daemon=True).start()

    def on_end(self, ended: Any) -> None:
        pass

    def _say(self, stream: Any) -> None:
        with suppress(Exception):
            _write(stream, _COMPILING)


notice = CompilingNotice()
event.register("numba:compile", notice)


def _is_notebook(stream: Any) -> bool:
    return type(stream).__module__.partition(".")[0] in _NOTEBOOKS


def _is_watched(stream: Any) -> bool:
    with suppress(Exception):  # It may be None, closed, or anything with a `write`.
        return _is_notebook(stream) or bool(stream.isatty())
    return False


def _width(stream: Any) -> int:
    columns = os.get_terminal_size(2).columns if stream is sys.__stderr__ else 0
    return min(columns - 1, _WIDTH) if columns else _WIDTH


def _write(stream: Any, text: str) -> None:
    if stream is sys.__stderr__:  # Stalled with its buffer's lock, we would abort Python's exit.
        os.write(2, text.encode())
    else:
        stream.write(text)
        stream.flush()
