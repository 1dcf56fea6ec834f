"""A package's public names, imported on first use."""

import importlib
from collections.abc import Mapping
from typing import Any


def export_on_demand(names: dict[str, Any], homes: Mapping[str, tuple[str, ...]], name: str) -> Any:
    """For the `__getattr__` of the package whose globals are `names`."""
    for module, exported in homes.items():
        if name in exported:
            names[name] = getattr(importlib.import_module(module, names["__name__"]), name)
            return names[name]
    raise AttributeError(f"module {names['__name__']!r} has no attribute {name!r}")
