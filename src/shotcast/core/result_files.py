"""Results as versioned JSON."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from importlib.metadata import version
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from shotcast.core.atomic import write_text
from shotcast.core.errors import InputError
from shotcast.core.versions import Format

RESULT = Format("shotcast-result")


def plain(value: Any) -> Any:
    """A result as JSON values. JSON has no infinity, so that becomes the string "inf", which `float` reads."""
    if is_dataclass(value):
        names = [*getattr(value, "json_properties", ()), *(item.name for item in fields(value))]
        return {name: plain(getattr(value, name)) for name in names if not name.startswith("_")}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def write_result(type_name: str, contents: dict[str, Any], path: str | PathLike[str]) -> None:
    header = {"format": RESULT.name, "version": RESULT.version, "shotcast": version("shotcast"), "type": type_name}
    write_text(path, json.dumps(header | {"result": contents}, indent=1, ensure_ascii=False) + "\n")


def load_result(path: str | PathLike[str]) -> dict[str, Any]:
    """The fields of a result that `to_json` or `--json` wrote, as plain dictionaries and lists."""
    try:
        stored = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not whole JSON ({error}). Copy it again, or repeat the command.") from error
    if (
        not isinstance(stored, dict)
        or stored.get("format") != RESULT.name
        or not isinstance(stored.get("result"), dict)
    ):
        raise InputError(f"{path} is not a shotcast result. Give a file that --json or to_json wrote.")
    return RESULT.upgrade(stored, stored.get("version"), path)["result"]
