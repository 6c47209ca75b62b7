"""Values as the templates show them, where that takes more than a format string."""

import math
from collections.abc import Mapping, Sized
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from shotcast.core.errors import listing
from shotcast.core.results import Interval
from shotcast.learning.heads import Head
from shotcast.measuring.validation import Validation
from shotcast.report.wording import head_name


def shown(value: Any, exact: bool = False) -> str:
    """Any field of a result, on one line. An `exact` one is neither rounded nor cut short, as a setting must not be."""
    most = len(value) if exact and isinstance(value, Sized) else 20
    match value:
        case None:
            return "none"
        case bool():
            return "yes" if value else "no"
        case float():
            return "infinite" if value == math.inf else f"{value:.{15 if exact else 4}g}"
        case Interval():
            return f"{shown(value.low)} to {shown(value.high)}"
        case Head():
            return head_name(value)
        case np.ndarray():
            return f"a table of {' by '.join(map(str, value.shape))}"
        case Mapping():
            return listing((f"{name}: {shown(item, exact)}" for name, item in value.items()), most) or "none"
        case list() | tuple():
            return listing((shown(item, exact) for item in value), most) or "none"
    return str(value)


def public_fields(result: Any) -> dict[str, Any]:
    names = [item.name for item in fields(result)] if is_dataclass(result) else []
    return {name: getattr(result, name) for name in names if name[0] != "_" and name != "caveats"}


def python_call(verb: str, validation: Validation, **options: Any) -> str:
    """The call of `verb` with these options, and with those that `validation` was made under."""

    def aimed(figure: str) -> dict[Any, float] | None:
        return {each.aim.label: each.aim.least for each in validation.thresholds if each.aim.figure == figure} or None

    head = options["head"]
    if head and head == Head(head.name):
        options["head"] = head.name
    options |= {
        "delta": validation.options.delta,
        "normalize": validation.options.normalized or None,
        "prevalence": validation.options.prevalence,
        "min_precision": validation.acceptance.precision if validation.acceptance else aimed("precision"),
        "min_recall": aimed("recall"),
    }
    words = ["embeddings", *(f"{name}={value!r}" for name, value in options.items() if value is not None)]
    if validation.options.centered:
        words.append("center=center")
    return f"shotcast.{verb}({', '.join(words)})".replace("=Head(", "=shotcast.Head(")
