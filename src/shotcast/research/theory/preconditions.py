"""A formula outside its range gives a number that bounds nothing, so each range is checked and named."""

import math
from numbers import Real

from shotcast.core.errors import InputError


def number(name: str, value: object, least: float = 0, most: float = math.inf) -> float:
    """A finite number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value) or not least <= value <= most:  # type: ignore[operator]
        within = f"of at least {least:g}" if math.isinf(most) else f"from {least:g} to {most:g}"
        raise InputError(f"{name} must be a finite number {within}, not {value!r}.")
    return float(value)


def positive(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a finite number above 0, not {value!r}.")
    return float(value)


def needs(holds: bool, statement: str, precondition: str, remedy: str) -> None:
    if not holds:
        raise InputError(f"{statement} needs {precondition}. {remedy}")
