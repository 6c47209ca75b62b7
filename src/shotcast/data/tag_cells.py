"""A row's tags in one cell of text: as a list, or joined by a separator."""

import ast
import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from shotcast.core.errors import InputError, listing

NO_TAG = ("none", "no tag", "no tags")
"""What a person may type to say that no tag applies. A program writes an empty list."""
UNKNOWN = "unknown_tags"
"""The column of a project's table that lists the tags about which nobody was asked."""


def is_name(cell: Any) -> bool:
    return cell is None or isinstance(cell, str | bytes | int) or (isinstance(cell, float) and cell.is_integer())


def listed(cell: str) -> list[Any] | None:
    """The list in a cell, as JSON, Python, NumPy or Label Studio writes it."""
    if not re.match(r'\[|\{"choices":', cell):
        return None
    for parse, text in ((json.loads, cell), (ast.literal_eval, re.sub(r"(?<=['\"\d])\s+(?=['\"\d])", ", ", cell))):
        try:
            found = parse(text)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            continue
        found = found.get("choices") if isinstance(found, dict) else found
        return found if isinstance(found, list) and all(map(is_name, found)) else None
    return None


def _parted(cell: str, mark: str) -> list[str]:
    return [part.strip() for part in cell.split(mark) if part.strip()]


def tags_in(cell: str, separators: Sequence[str], known: Collection[str] = ()) -> list[Any]:
    """The name of a `known` tag is never taken apart."""
    if cell not in known and (found := [] if cell.casefold() in NO_TAG else listed(cell)) is not None:
        return found
    tags = [cell]
    for mark in separators:
        tags = [part for tag in tags for part in ([tag] if tag in known else _parted(tag, mark))]
    return tags


def separators_in(
    source: object, cells: Collection[str], known: Collection[str], given: str | None, several: bool | None
) -> list[str]:
    """The marks that join tags in these distinct cells. `several` says whether rows have tags, if that is known.

    A mark joins tags where the parts come again in other company, and some both lead a cell and follow in another. A
    path such as `home|garden` keeps each part in its place.
    """
    if given is not None:
        return [] if given == "none" else [given or " "]
    found: list[str] = []
    for mark in ";|#," if several is not False else "":
        pieces = {piece for cell in cells if listed(cell) is None for piece in tags_in(cell, found, known)}
        parts = {piece: _parted(piece, mark) for piece in pieces if piece not in known}
        joined = {piece: some for piece, some in parts.items() if len(set(some)) > 1}
        joined = {piece: some for piece, some in joined.items() if not re.fullmatch(r"-?\d+,0+", piece)}
        decimals = all(re.fullmatch(r"-?\d+,\d+", piece) for piece in joined)
        times = Counter(part for some in (*parts.values(), known) for part in set(some))
        recurring = sum(all(times[part] > 1 for part in some) for some in joined.values())
        leading = {*known, *(some[0] for some in parts.values() if some)}
        moves = any(part in leading for some in joined.values() for part in some[1:])
        alone = any(part in parts or part in known for some in joined.values() for part in some)
        clear = moves and not decimals and recurring >= max(0.8 * len(joined), 1 if several else 2)
        if joined and (clear or (several and mark == ";")):
            found.append(mark)
        elif joined and (several or recurring > len(joined) / 2 or (mark != "," and (moves or alone))):
            raise InputError(
                f"Some labels of {source} hold {mark!r}: {listing(map(repr, sorted(joined)), 3)}. If it joins tags, "
                f"give --separator {mark!r}; if it is part of a name, give --separator none (separator in Python)."
            )
    return found
