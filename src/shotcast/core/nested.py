"""Nested dataclasses as JSON values and named arrays. Types come from our own code, never from the file."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from shotcast.core.caveats import Caveat


def flatten(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """`value` as JSON values. Each array in it goes into `arrays` under its dotted path, and leaves its type behind."""
    if is_dataclass(value):
        return {item.name: flatten(getattr(value, item.name), f"{name}.{item.name}", arrays) for item in fields(value)}
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return value.dtype.name
    if isinstance(value, tuple):
        return [flatten(item, name, arrays) for item in value]
    if isinstance(value, Caveat):
        return {"kind": value.kind, "text": str(value), "about": value.about}
    return value.item() if isinstance(value, np.generic) else value


def rebuild(kind: Any, stored: Any, name: str = "", arrays: dict[str, np.ndarray] | None = None) -> Any:
    """The reverse of `flatten`, and of a result's `plain`."""
    origin, parts = get_origin(kind), get_args(kind)
    if stored is None and origin is UnionType:
        return None
    if origin is UnionType:
        return rebuild(parts[0], stored, name, arrays)
    if origin is tuple:
        return tuple(rebuild(parts[0], item, name, arrays) for item in stored)
    if origin is Mapping:
        return {key: rebuild(parts[1], item) for key, item in stored.items()}
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{key: rebuild(hints[key], item, f"{name}.{key}", arrays) for key, item in stored.items()})
    if kind is np.ndarray and arrays is not None:
        array = np.array(arrays[name], bool if stored == "bool" else None)
        if not np.isfinite(array).all():
            raise ValueError(f"{name} is not finite")
        return array
    if kind in (str, Caveat) and isinstance(stored, dict):
        return Caveat(**stored)
    if kind is Caveat:
        return Caveat("note", stored)
    return float(stored) if kind is float else stored
