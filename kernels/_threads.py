"""Sharing a kernel's work among threads.

Threads are started for each call. A lasting pool hangs after `fork`, and Numba's own threading
layers either kill a forked child or abort when two threads call at once.
"""

import operator
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numba
from numba.extending import overload

from ._jit import OPTIONS

_LEAST_SHARE_NS = 3e5  # Below this much work for each, starting a thread costs what it saves.
_LONGEST_PIECE_NS = 2e8  # Python sees Ctrl-C only between pieces.

_limit: int = numba.config.NUMBA_NUM_THREADS
_here = threading.local()  # Work that is itself a share starts no further threads.


def set_threads(count: int) -> int:
    """Let each call use at most `count` threads, and return the limit that held before.

    The default is the environment variable `NUMBA_NUM_THREADS`, or else every available core.
    Results do not depend on the limit.
    """
    global _limit
    if operator.index(count) < 1:
        raise ValueError(f"count is {count}; pass 1 or more threads.")
    before, _limit = _limit, operator.index(count)
    return before


def _take(waiting: deque[int]) -> int | None:
    """A deque is safe among threads without the GIL, as an iterator is not."""
    with suppress(IndexError):
        return waiting.popleft()
    return None


def share(work: Callable[..., object], count: int, cost_ns: float, *args: Any) -> None:
    """Call `work(first, last, *args)` on ranges that cover `count` independent items.

    `cost_ns` is a rough time for all of them on one thread. `work` must release the GIL.
    """
    if cost_ns < 2 * _LEAST_SHARE_NS or count < 2 or getattr(_here, "sharing", False):
        work(0, count, *args)
        return
    threads = min(_limit, count, int(cost_ns / _LEAST_SHARE_NS))
    pieces = min(count, threads * (1 + int(cost_ns / threads / _LONGEST_PIECE_NS)))
    waiting = deque(range(pieces))

    def take_pieces() -> None:
        _here.sharing = True
        try:
            while (piece := _take(waiting)) is not None:
                work(count * piece // pieces, count * (piece + 1) // pieces, *args)
        finally:
            _here.sharing = False
            waiting.clear()  # After an error or Ctrl-C, leave the other threads nothing to start.

    with ThreadPoolExecutor(threads) as pool:
        others = [pool.submit(take_pieces) for _ in range(threads - 1)]
        take_pieces()
        for other in others:
            other.result()


def threaded(work: Callable[..., object]) -> Callable[..., None]:
    """Turn the kernel `work(first, last, *args)` into `run(count, cost_ns, *args)`.

    From Python, `run` shares the items among threads. From compiled code, which may be inside a
    parallel loop of its own, it does them all on the calling thread.
    """

    def run(count: int, cost_ns: float, *args: Any) -> None:
        share(work, count, cost_ns, *args)

    def compiled(count, cost_ns, *args):  # type: ignore[no-untyped-def]
        def run_here(count, cost_ns, *args):  # type: ignore[no-untyped-def]
            work(numba.int64(0), count, *args)

        # Machine code is linked by name, and code cached by other processes can share a number.
        run_here.__qualname__ = f"run_{work.__qualname__}"
        return run_here

    overload(run, jit_options=OPTIONS)(compiled)
    run.__doc__ = work.__doc__
    return run
