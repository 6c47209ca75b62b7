"""The sizes past which shotcast refuses at once, rather than run out of memory or time later."""

from shotcast.core.errors import InputError

LIMITS = {
    "rows": 50_000_000,
    "dimensions": 262_144,
    "classes": 100_000,
    "episodes": 10_000_000,
    "suggestions": 5000,
    "rows to tune on": 20_000,
    "pixels": 175_000_000,
}
_REMEDIES = {
    "rows": "A random sample of a few hundred rows a class gives the same answer.",
    "dimensions": "Pool or project the features first, and check that rows and columns are not swapped.",
    "classes": "Check that the labels are not row ids, or use a random sample of the classes.",
    "episodes": "Far fewer already leave the data, not the episodes, as the limit on precision.",
    "suggestions": "Smaller rounds choose better, since each learns from the labels so far.",
    "rows to tune on": "Tune on fewer, or leave out tuning: with so many labels it adds little.",
    "pixels": "Scale the image down first.",
}


def check_limit(what: str, number: int) -> None:
    if number > LIMITS[what]:
        raise InputError(f"{number:,} {what} is past the limit of {LIMITS[what]:,}. {_REMEDIES[what]}")
