"""A project's settings: fixed when it is made, but for those that no figure rests on."""

import os
from typing import Any

from shotcast.core.errors import InputError, fraction, whole_number
from shotcast.project import goals
from shotcast.project.store import Store

_DELTA = 0.05


def settle(folder: str | os.PathLike[str], encoder: Any, *, several: bool, seed: int, **given: Any) -> Store:
    """Open or make the project. Settings are checked first, so that a slip leaves no folder behind."""
    goal = goals.checked(given.pop("target"), given.pop("min_recall"))
    given = {name: value for name, value in given.items() if value is not None}
    if "delta" in given:
        given["delta"] = fraction("delta", given["delta"])
    for name, most in (("overlap", 1), ("hold", float("inf"))):
        if name in given and not (isinstance(given[name], int | float) and 0 <= given[name] <= most):
            raise InputError(f"{name} must be a number from 0 to {most}, not {given[name]!r}.")
    if whole_number("seed", seed, least=0):
        given["seed"] = int(seed)

    if several:
        given["several"] = True

    store = Store(folder)
    wanted = {"seed": store.setting("seed", 0), "delta": store.setting("delta", _DELTA)} | given
    if encoder is not None and not store.value("SELECT 1 FROM chunks"):
        wanted |= _described(encoder)
    elif isinstance(encoder, str | os.PathLike):
        _check_same(store, os.fspath(encoder))
    if changes := {name: value for name, value in wanted.items() if store.setting(name) != value}:
        with store.writing():
            _check_unused(store, changes)
            store.set(**changes)
    if any(goal):
        goals.set_goal(store, *goal)
    return store


def has_labels(store: Store) -> bool:
    """Or has had, since one that was undone may be put back."""
    return bool(store.value("SELECT 1 FROM events WHERE kind = 'label'"))


def _described(encoder: Any) -> dict[str, Any]:
    named = isinstance(encoder, str | os.PathLike)
    path = os.path.abspath(os.path.expanduser(encoder)) if named else ""
    name, folder = path if os.path.exists(path) else os.fspath(encoder) if named else None, os.path.isdir(path)
    return {"encoder": name, "encoder_is_a_folder": folder, "encoder_is_an_object": not named}


def _check_same(store: Store, name: str) -> None:
    """A folder or a file may be the same weights in another place, which embedding checks."""
    known = [store.setting("encoder"), store.setting("provenance")["encoder"]]
    short = {each.partition("@")[0].rpartition("/")[2] for each in filter(None, known)}
    if name.partition("@")[0].rpartition("/")[2] not in short and not os.path.exists(os.path.expanduser(name)):
        raise InputError(
            f"The project's features come from {known[1] or 'an unnamed encoder'}, not {name}. To weigh the two, run "
            "`shotcast compare`; to change, export the labels and add them to a new project."
        )


def _check_unused(store: Store, changes: dict[str, Any]) -> None:
    if "several" in changes and has_labels(store):
        raise InputError("The project has one label a row. For several, export its labels and add them to a new one.")
    for name, table in (("seed", "rows"), ("layer", "chunks"), ("prompt", "chunks"), ("delta", "attempts")):
        if name in changes and store.value(f"SELECT 1 FROM {table}"):
            raise InputError(
                f"The project's {name} is {store.setting(name)!r}, and its figures rest on that. Leave it out."
            )
