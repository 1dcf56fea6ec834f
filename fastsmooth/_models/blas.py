"""Keeping BLAS to one thread while a model is worked on.

The matrices are small, and BLAS's threads spin while they wait: beside the kernels' threads or a
busy machine they make a fit of milliseconds take seconds.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import scipy.linalg  # noqa: F401  The controller sees only the libraries that are loaded.
from threadpoolctl import ThreadpoolController

_CONTROLLER = ThreadpoolController()
_OWNER = threading.Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    # The limit is global. A second thread would take 1 for the user's setting, and restore that.
    if not _OWNER.acquire(blocking=False):
        yield
        return
    try:
        with _CONTROLLER.limit(limits=1, user_api="blas"):
            yield
    finally:
        _OWNER.release()
