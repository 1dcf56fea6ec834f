"""A package's public names, imported on first use."""

import importlib
from collections.abc import Mapping
from typing import Any

from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target


def export_on_demand(names: dict[str, Any], homes: Mapping[str, tuple[str, ...]], name: str) -> Any:
    """For the `__getattr__` of the package whose globals are `names`."""
    for module, exported in homes.items():
        if name in exported:
            names[name] = getattr(importlib.import_module(module, names["__name__"]), name)
            if global_compiler_lock.is_locked():
                # A user's function is being compiled, and Numba has not seen what was imported.
                cpu_target.typing_context.refresh()
                cpu_target.target_context.refresh()
            return names[name]
    raise AttributeError(f"module {names['__name__']!r} has no attribute {name!r}")
