"""Keeping BLAS to one thread while a model is worked on.

The matrices are small, and BLAS's threads spin while they wait: beside the kernels' threads or a
busy machine they make a fit of milliseconds take seconds.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import scipy.linalg  # noqa: F401  The controller sees only the libraries that are loaded.
from threadpoolctl import ThreadpoolController

_CONTROLLER = ThreadpoolController()
_LOCK = threading.Lock()
_limits: list[Any] = []  # One for each fit in progress; the first knows the user's own setting.


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _LOCK:
        _limits.append(_CONTROLLER.limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _LOCK:
            _limits.pop().restore_original_limits()
