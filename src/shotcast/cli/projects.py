"""What the commands share that take a project's folder."""

import shlex
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from shotcast.cli.inputs import Runtime, Source
from shotcast.cli.learning import by_class
from shotcast.cli.saving import argument
from shotcast.core.errors import InputError, listing
from shotcast.data.rows import Reading
from shotcast.measuring.advice import Advice
from shotcast.project.project import Project
from shotcast.project.store import is_project

Recalls = Annotated[tuple[str, ...], Parameter(negative=(), show_default=False)]


def recalls(words: Sequence[str]) -> dict[str, float] | None:
    if isinstance(found := by_class("--min-recall", words), float):
        raise InputError("--min-recall names the class that matters, as in --min-recall spam=0.9.")
    return found


def existing(folder: Path, source: Source | None = None, **settings: Any) -> Project:
    if not is_project(folder):
        raise InputError(f"{folder} is no project. Make one with: shotcast add {argument(folder)} PILE")
    given = [item.name for item in fields(Reading) if source and getattr(source, item.name) != item.default]
    if "test" in given:
        raise InputError(f"A project draws its own test rows. Leave out --test, and run: shotcast prove {folder}")
    if given:
        raise InputError(f"The project has read its rows already. Leave out {listing(f'--{name}' for name in given)}.")
    return opened(folder, source or Source(), **settings)


def opened(folder: Path, source: Source, **settings: Any) -> Project:
    """The project, made if need be."""
    if len(source.encoder) > 1 or len(source.layer) > 1:
        raise InputError("A project has one --encoder and one --layer. To rank several, use: shotcast compare")
    running = {item.name: getattr(source, item.name) for item in fields(Runtime)}
    encoder, layer = (next(iter(each), None) for each in (source.encoder, source.layer))
    return Project(folder, encoder, layer=layer, prompt=source.prompt, **running, **settings)


def next_step(folder: Path, advice: Advice) -> str:
    words = {"ready": ["prove"], "proved": ["export", "--out", "model"]}.get(advice.kind, ["suggest"])
    return "Next: " + shlex.join(["shotcast", words[0], argument(folder), *words[1:]])
