"""What a spreadsheet may make of a cell between opening a CSV file and saving it."""

import math
import re
import unicodedata

_MONTHS = "jan|ene|gen fe[bv]|f\xe9v ma?\xe4?r|mrt apr|avr|abr ma[yig]|mei jun|juin|giu jul|juil|lug"
_MONTHS += " aug|ao\xfb|ago se[pt] o[ckut]t nov de[cz]|d\xe9c|dic"
_MONTH = "(?:" + "|".join(f"({names})" for names in _MONTHS.split()) + r")[^\W\d]{,6}\.?"
_SAVED_DATE = re.compile(
    rf"\d\d?[-./] ?{_MONTH}(?:[-./ ]\d+)?|{_MONTH}[-./ ]\d\d|"
    r"(?:\d{4}([-./])\d\d?[-./]\d\d?|\d\d?[-./]\d\d?[-./]\d{4}|\d\d[-./]\d\d[-./]\d\d)(?: [\d:]+)?",
    re.IGNORECASE,
)
_TYPED_DATE = re.compile(rf"(?:(?:\d{{1,4}}+|{_MONTH})[-./ :]{{,2}}){{2,6}}", re.IGNORECASE)
_SHORTEST_CUT = 250


def looks_saved(cell: str) -> bool:
    """Whether it is a date as spreadsheets write one, or another script that was saved as question marks."""
    return bool(_SAVED_DATE.fullmatch(cell) or re.fullmatch(r"[\W\d_]*\?\?[\W\d_]*", cell))


def is_fragile(text: str) -> bool:
    """Whether a spreadsheet may take it for a number or a date, and write that another way."""
    plain = re.fullmatch(r"0|-?[1-9]\d{,10}", text) or not re.search(r"\d", text)
    return not plain and bool(_number(text) is not None or _TYPED_DATE.fullmatch(text[:40]))


def retyped(cell: str, typed: str) -> bool:
    """Whether `typed` can come back as `cell`: 007 as 7, 1.10 as 1.1, 1-2 as 02-Jan."""
    saved, number = _number(cell), _number(typed)
    if saved is not None and number is not None:
        close = math.isclose(saved, number, rel_tol=5e-3 if "E+" in cell else 1e-14)
        return close and (len(cell) <= len(typed) or "E+" in cell or "%" in cell or typed[0] in ".,")
    return bool(_SAVED_DATE.fullmatch(cell) and _TYPED_DATE.fullmatch(typed[:40])) and _parts(typed) <= _parts(cell)


def _number(text: str) -> float | None:
    found = re.fullmatch(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?)(%?)", text[:99])
    return float(found[1].replace(",", ".")) / (100 if found[2] else 1) if found else None


def _parts(date: str) -> set[int]:
    """Its day, month and year, in whatever order the country writes them."""
    months = {found.lastindex or 0 for found in re.finditer(_MONTH, date, re.IGNORECASE)}
    return months | {int(digits[-2:]) for digits in re.findall(r"\d+", date)}


def as_wrapped(text: str) -> str:
    """One spelling for a text, however its lines were broken or its accents composed."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split()).lstrip("'")


def could_be(cell: str, text: str) -> bool:
    """Whether `cell` is `text`, but for being retyped, cut short, or saved in a code page that lacks its letters."""
    saved, whole = as_wrapped(cell), as_wrapped(text)
    if saved == whole or (len(cell) >= _SHORTEST_CUT and whole.startswith(saved)) or retyped(cell, text.strip()):
        return True
    western = not re.search(r"[^\0-\u036f\u2000-\u2122\ufffd]", cell)
    letters = iter(saved)
    kept = all(letter in letters for letter in as_wrapped(text.encode("ascii", "ignore").decode()))
    return western and kept and not text.isascii() and len(cell) <= len(text.encode(errors="replace"))
