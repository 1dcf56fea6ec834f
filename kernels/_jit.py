"""The decorators that compile every kernel, and the array types that kernels take.

`kernel`   is compiled and cached, and is called from Python or from compiled code.
`step`     is a few lines of arithmetic, inlined into the kernel that calls it.
`portable` runs as plain Python when Python calls it, and is compiled into a compiled caller. A
           routine that only strings kernels together is thus written once, costs a Python caller
           no compile time, and can use threads there (see `_threads`).

`_linking` has two more, which keep large callees from being compiled again in each caller.
"""

import hashlib
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, ccallback, serialize, sigutils
from numba.extending import register_jitable
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Function = TypeVar("Function", bound=Callable[..., Any])

# Left unset, `fastmath` is inherited from a user's caller, and its broken `isnan` would be cached.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}


def _digest() -> str:
    digest = hashlib.sha256(__name__.encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:12]


# Numba checks only the file that defines a cached function, so a change to a callee elsewhere
# would leave old code running. The module's name is in the digest because code that was cached
# under one import name cannot be loaded under another.
_DIGEST = _digest()


class _CheckedFiles(caching.IndexDataCacheFile):  # type: ignore[misc]
    """Cache files of which a damaged one counts as absent, and is then written afresh.

    Machine code is stored with a checksum, since running it damaged could do anything, and with its
    key, since a write that failed or raced another leaves the index naming the wrong file.
    """

    def _load_index(self) -> Any:
        try:
            return super()._load_index()
        except Exception:  # Unpickling damaged bytes can raise anything.
            return {}

    def save(self, key: Any, data: Any) -> None:
        payload = serialize.dumps(data)
        super().save(key, (self._version, key, zlib.crc32(payload), payload))

    def load(self, key: Any) -> Any:
        with suppress(Exception):
            *found, payload = super().load(key)
            if found == [self._version, key, zlib.crc32(payload)]:
                return pickle.loads(payload)
        return None


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # Such as a full disk.
            super().save_overload(signature, compiled)


def _cached(make: Callable[[Function], Any], function: Function) -> Any:
    function.__qualname__ += f"_{_DIGEST}"
    compiled = make(function)
    with suppress(RuntimeError):  # Neither the package nor the home folder is writable.
        compiled._cache = _Cache(function)
    return compiled


def _compile(function: Function, options: dict[str, Any]) -> Function:
    decorator = numba.njit(nogil=True, no_cfunc_wrapper=True, **options)
    return cast(Function, _cached(decorator, function))


def c_function(function: Callable[..., Any], signature: Any) -> Any:
    """Compile now, with C's calling convention, and cache the machine code on disk."""
    types = sigutils.normalize_signature(signature)
    compiled = _cached(lambda source: ccallback.CFunc(source, types, {}, dict(OPTIONS)), function)
    compiled.compile()
    return compiled


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and cache the machine code on disk."""
    return _compile(function, OPTIONS)


def summing_kernel(function: Function) -> Function:
    """A `kernel` whose sums may be reordered, which lets the compiler vectorise them."""
    return _compile(function, OPTIONS | {"fastmath": {"contract", "reassoc"}})


def bare_kernel(function: Function) -> Function:
    """A `kernel` that counts no references, and so can allocate nothing but `scratch`.

    Numba otherwise makes two atomic updates for each array that is passed to a `step` with a loop.
    """
    return _compile(function, OPTIONS | {"_nrt": False})


def inner_kernel(function: Function) -> Function:
    """A `kernel` that Python cannot call, which saves compiling the conversion of its arguments."""
    return _compile(function, OPTIONS | {"no_cpython_wrapper": True})


def step(function: Function) -> Function:
    """Inline into each calling kernel, for whatever types the kernel passes."""
    return cast(Function, register_jitable(forceinline=True, **OPTIONS)(function))


def portable(function: Function) -> Function:
    """Leave as Python, and make it callable from compiled code too."""
    return cast(Function, register_jitable(**OPTIONS)(function))
