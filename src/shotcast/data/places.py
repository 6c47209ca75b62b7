"""Where each row came from, so that a report can name it as the user's file does."""

from typing import Any

import numpy as np

from shotcast.core.results import Label

NOWHERE, LINE, POSITION, CLASS_NAME = range(4)
"""A line of a text file, from 1; a position in any other file, from 0; or a row that was made from a class's name."""


def as_places(rows: int, kind: Any = NOWHERE, file: Any = None, number: Any = 0) -> np.ndarray:
    places = np.empty(rows, [("kind", "u1"), ("file", object), ("number", "i8")])
    places["kind"], places["file"], places["number"] = kind, file, number
    return places


def place_name(place: Any, id: Label | None) -> str | None:
    """None for a row with no file and no id."""
    kind, file, number = place.tolist()
    if kind == LINE:
        return f"{file}, line {number}" + ("" if id is None else f" (id {id})")
    if kind == POSITION:
        return f"{file}, row {number} (counting from 0)" if id is None else f"{file}, id {id}"
    return None if id is None else id_name(id)


def id_name(id: Label) -> str:
    return f"id {id}" if str(id).isdigit() else str(id)
