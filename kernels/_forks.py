"""Making `fork` safe at any moment.

A child has only the thread that forked, so a lock that another thread held stays locked for ever.
A first call holds three kinds: the compiler's, those of the modules that it is importing, and
before Python 3.12 that of a `cached_property`. What the first two guard would be left half done, so
a fork waits for them. The third guards nothing of ours, and the child gets new ones.
"""

import _imp
import os
import sys
import threading
import time
from contextlib import ExitStack
from functools import cached_property
from types import FrameType

from llvmlite.binding import ffi
from numba.core.compiler_lock import global_compiler_lock

_PACKAGE = __name__.partition(".")[0]
_LONGEST_WAIT_SECONDS = 60.0  # The import may itself be waiting for the thread that forks.

_forking = threading.local()


def guard_forks() -> None:
    if hasattr(os, "register_at_fork"):  # Windows has no fork.
        os.register_at_fork(before=_hold, after_in_parent=_release, after_in_child=_start_child)


def _hold() -> None:
    _forking.locks = locks = ExitStack()
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    while True:
        locks.enter_context(global_compiler_lock)
        locks.enter_context(ffi.lib._lock)
        _imp.acquire_lock()  # No import can begin.
        locks.callback(_imp.release_lock)
        frames = sys._current_frames()
        del frames[threading.get_ident()]
        if not any(map(_imports_for_us, frames.values())) or time.monotonic() > deadline:
            return
        locks.close()
        time.sleep(0.01)


def _imports_for_us(frame: FrameType | None) -> bool:
    """Whether a thread's innermost frame is within an import that a call of ours set off."""
    is_importing = False
    while frame is not None:
        is_importing |= frame.f_code.co_filename.startswith("<frozen importlib")
        if is_importing and _is_ours(frame.f_globals.get("__name__")):
            return True
        frame = frame.f_back
    return False


def _is_ours(module: object) -> bool:
    return str(module).partition(".")[0] == _PACKAGE


def _release() -> None:
    _forking.locks.close()


def _start_child() -> None:
    _release()
    if sys.version_info >= (3, 12):
        return
    modules = [module for name, module in sys.modules.items() if _is_ours(name)]
    for owner in {v for module in modules for v in vars(module).values() if isinstance(v, type)}:
        for member in vars(owner).values():
            if isinstance(member, cached_property):
                member.lock = threading.RLock()  # type: ignore[attr-defined]
