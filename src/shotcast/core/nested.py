"""Nested dataclasses as JSON values and named arrays. Types come from our own code, never from the file."""

from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, get_args, get_type_hints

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


def rebuild(kind: Any, stored: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    if stored is None:
        return None
    if isinstance(kind, UnionType):
        kind = next(option for option in get_args(kind) if option is not NoneType)
    if kind is np.ndarray:
        array = np.array(arrays[name], bool if stored == "bool" else None)
        if not np.isfinite(array).all():
            raise ValueError(f"{name} is not finite")
        return array
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{key: rebuild(hints[key], item, f"{name}.{key}", arrays) for key, item in stored.items()})
    if isinstance(stored, list):
        return tuple(Caveat(**item) if isinstance(item, dict) else item for item in stored)
    return stored
