"""Calling compiled code by its address, so that it is compiled only once.

Numba copies a callee into each caller, and optimises and assembles it there again. In a chain of
ten calls, the kernel at the bottom is thus compiled ten times. A call to a function that is
decorated here is instead a jump to the callee's own machine code. Addresses differ between
processes and callers are cached, so each call site asks Python for the address on its first use.
That takes the GIL, which `prange` has released; C callers may not have, so `_c` rehearses.

Arguments must be positional. Nothing is inlined, which costs a few nanoseconds for each call.
"""

import importlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from typing import Any, cast

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from ._jit import Function, inner_kernel

_CALLEES: dict[str, Any] = {}


def separate(compiled: Function) -> Function:
    """Keep a large kernel out of its compiled callers."""

    @wraps(compiled, updated=())
    def call(*args: Any) -> Any:
        return compiled(*args)

    _link(call, compiled)
    return cast(Function, call)


def routine(function: Function) -> Function:
    """Like `portable`, but for compiled callers it is a cached kernel that stays `separate`."""
    _link(function, inner_kernel(function))
    return function


def _compiled_for(name: str, kinds: tuple[Any, ...]) -> Any:
    _CALLEES[name].compile(kinds)
    return _CALLEES[name].overloads[kinds]


def _address(name: str, signature: Any) -> int:
    with suppress(ImportError):  # A user's cached caller may be the first to need the module.
        importlib.import_module(name.rpartition(".")[0])
    callee = _compiled_for(name, signature.args) if name in _CALLEES else None
    if callee is None or callee.signature != signature:
        raise RuntimeError(
            "This function was cached with another version of fastsmooth; delete its .nbi file."
        )
    return int(callee.library.get_pointer_to_function(callee.fndesc.llvm_func_name))


def _link(function: Callable[..., Any], compiled: Any) -> None:
    name = f"{function.__module__}.{function.__name__}"
    _CALLEES[name] = compiled

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, kinds: tuple[Any, ...], keywords: Any) -> Any:
            return _compiled_for(name, tuple(map(types.unliteral, kinds))).signature

    infer_global(function, types.Function(Typing))
    lower_builtin(function, types.VarArg(types.Any))(partial(_emit_call, name))


def _emit_call(name: str, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    slot = cgutils.add_global_variable(builder.module, cgutils.voidptr_t, "callee")
    slot.linkage, slot.initializer = "internal", cgutils.voidptr_t(None)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(slot))):
        _emit_look_up(context, builder, partial(_address, name, signature), slot)
    result, kinds, convention = signature.return_type, signature.args, context.call_conv
    pointer = convention.get_function_type(result, kinds).as_pointer()
    callee = builder.bitcast(builder.load(slot), pointer)
    status, value = convention.call_function(builder, callee, result, kinds, values)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return value


def _emit_look_up(context: Any, builder: Any, look_up: Callable[[], int], slot: Any) -> None:
    """Store `look_up()` in `slot`, or leave the caller with its exception."""
    python = context.get_python_api(builder)
    gil = python.gil_ensure()
    function = python.unserialize(python.serialize_object(look_up))
    with builder.if_then(cgutils.is_not_null(builder, function)):
        address = python.call_function_objargs(function, [])
        with builder.if_then(cgutils.is_not_null(builder, address)):
            builder.store(python.long_as_voidptr(address), slot)
        python.decref(address)
    python.decref(function)
    python.gil_release(gil)
    with builder.if_then(cgutils.is_null(builder, builder.load(slot))):
        context.call_conv.return_exc(builder)
