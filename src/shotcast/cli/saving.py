"""A command's outputs: checked before the work starts, and written after it."""

import os
from collections.abc import Iterable
from pathlib import Path

from shotcast.core.atomic import check_writable
from shotcast.core.errors import InputError
from shotcast.core.result_files import plain, write_result
from shotcast.core.results import Result
from shotcast.encoding.runs import record as runs
from shotcast.project.filled import check_holds_no_labels
from shotcast.project.store import is_project
from shotcast.research.experiments import stored as sweeps

_REPORTS = (".html", ".json", ".csv")


def check_outputs(*paths: Path | None, inputs: Iterable[str | Path | None] = ()) -> None:
    """Refuse an output that cannot be written, or that would replace an input, an output, labels or a run's file."""
    taken = {os.path.realpath(path) for path in inputs if path and os.path.exists(path)}
    for path in filter(None, paths):
        check_writable(path)
        real = os.path.realpath(os.path.expanduser(path))
        if real in taken:
            raise InputError(f"{path} is an input or another output, and would be lost. Choose another name.")
        check_holds_no_labels(path.expanduser())
        folder, name = os.path.split(real)
        if any(is_project(above) for above in Path(real).parents[:2]) and Path(real).suffix not in _REPORTS:
            raise InputError(f"{path} is inside a project, which keeps its own files there. Choose another place.")
        for record, own in ((runs.RECORD, runs.FILES), (sweeps.SWEEP, sweeps.FILES)):
            if name in own and os.path.exists(os.path.join(folder, record)):
                raise InputError(f"{path} belongs to the run or sweep in that folder. Choose another name.")
        taken.add(real)


def save(
    result: Result, json: Path | None, html: Path | None, *, command: str | None = None, fit_command: str | None = None
) -> None:
    """Write the result, with the `command` that repeats it and the `fit_command` that fits its classifier."""
    if json is not None:
        contents = plain(result)
        if command:
            contents["command"] = command
        if fit_command:  # it goes with the validation, which an assessment holds
            contents.get("validation", contents)["fit_command"] = fit_command
        write_result(type(result).__name__, contents, json)
    if html is not None:
        result.to_html(html, command=command, fit_command=fit_command)


def argument(path: Path) -> str:
    """A path as a word that no command takes for a flag."""
    return f"./{path}" if str(path).startswith("-") else str(path)


def flags(**options: object) -> list[str]:
    """Options as the words of a command line."""
    words = []
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if value is None or value is False:
            continue
        if value is True:
            words.append(flag)
        elif str(value).startswith("-"):
            words.append(f"{flag}={value}")
        else:
            words += [flag, str(value)]
    return words
