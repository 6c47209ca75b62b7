"""The error that users see, and the wording helpers that keep its messages short."""

from collections.abc import Iterable
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType


class InputError(ValueError):
    """Input that shotcast cannot use. The message gives the cause and the remedy."""


class MissingExtraError(InputError, ImportError):
    """An optional library is needed. The message gives the install command."""


def require(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import an optional library, or say which extra brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{purpose} needs {error.name or module}, which is not installed. "
            f'In the shotcast checkout, run: pip install ".[{extra}]"'
        ) from error


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few items, and a count of the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def count(number: int, noun: str, plural: str | None = None) -> str:
    """A number with its noun: "1 row", "2,000 rows"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def whole_number(name: str, value: object, least: int = 1) -> int:
    """An option that has to be an integer of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def fraction(name: str, value: object) -> float:
    """An option that has to lie strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must be a fraction between 0 and 1, such as 0.8 or 0.05, not {value!r}.")
    return float(value)


def one_of(name: str, value: object, choices: Iterable[str]) -> None:
    """An option that has to be one of a few words."""
    choices = list(choices)
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
