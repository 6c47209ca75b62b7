"""Numbers and names in words, the same way on every screen and page."""

import math
import re

from shotcast.core.results import Interval
from shotcast.learning.heads import Head

# Control characters and direction overrides, which a terminal or a browser would act on.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(value: object) -> str:
    """Text with its control characters spelled out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def label_name(label: object) -> str:
    """A class, or a row's tags."""
    return (", ".join(map(str, label)) or "no tag") if isinstance(label, list | tuple) else str(label)


def short(label: object) -> str:
    return label_name(label)[:60]


def head_name(head: Head) -> str:
    return str(head).replace(head.name, head.rule.title, 1)


def _digits(interval: Interval | None) -> int:
    """Printed digits follow the uncertainty."""
    return 0 if interval is not None and interval.high - interval.low >= 0.1 else 1


def percent(value: float, interval: Interval | None = None) -> str:
    """A fraction as a percentage, no finer than its interval warrants, and never rounded up to 100%."""
    digits = _digits(interval)
    if value < 1:
        value = min(value, 1 - 10.0 ** -(digits + 2))
    return f"{value:.{digits}%}"


def roughly(accuracy: float) -> str:
    """A forecast, which never promises 100%."""
    return "99% or more" if accuracy >= 0.99 else f"about {accuracy:.0%}"


def span(interval: Interval | None) -> str:
    if interval is None:
        return "not available"
    return f"{percent(interval.low, interval)[:-1]} to {percent(interval.high, interval)}"


def with_interval(value: float, interval: Interval | None) -> str:
    return f"{percent(value, interval)} ({span(interval)})" if interval else percent(value)


def at_most(bound: float) -> str:
    """An upper bound as a percentage. It is rounded up, so that what is printed holds too."""
    return f"{math.ceil(1000 * bound) / 10:.1f}%"


def proved(error_bound: float, figure: str) -> str:
    """The bound in the terms of its figure, rounded to the safe side."""
    if figure == "accuracy":
        return f"at most {at_most(error_bound)}"
    return f"at least {(1000 - math.ceil(1000 * error_bound)) / 10:.1f}%"


def scoring(figure: str) -> str:
    """What stands before a percentage that is no accuracy."""
    return "" if figure == "accuracy" else f"a {figure} of "


def magnitude(log10: float) -> str:
    """A number of any size, from its logarithm, to three digits."""
    if math.isinf(log10):
        return "0" if log10 < 0 else "infinite"
    if -3 <= log10 < 2.999:
        return f"{10**log10:.3g}"
    exponent = math.floor(log10 + 0.0002)  # 9.996 is shown as 1.00e1
    return f"{10 ** (log10 - exponent):.2f}e{exponent}"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def rounded(rows: int) -> int:
    """To the two digits that a forecast can bear."""
    return int(float(f"{rows:.2g}"))
