"""`shotcast add`."""

import warnings
from dataclasses import fields
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from shotcast.cli.inputs import Source, announce
from shotcast.cli.progress import progress_bar
from shotcast.cli.projects import Recalls, next_step, opened, recalls
from shotcast.core.errors import InputError, count
from shotcast.core.files import as_path
from shotcast.data.rows import Reading
from shotcast.project.project import Project
from shotcast.project.sheets import is_sheet
from shotcast.report.terminal.status import render_status
from shotcast.report.terminal.style import bullets, console, text

Switch = Annotated[bool, Parameter(negative=())]


def add(
    project: Path,
    /,
    *paths: Path,
    target: float | None = None,
    min_recall: Recalls = (),
    several: Switch = False,
    random: Switch = False,
    by: str | None = None,
    skip_blank: Switch = False,
    overlap: float | None = None,
    hold: float | None = None,
    seed: int = 0,
    source: Source = Source(),  # noqa: B008
) -> None:
    """Add a pile, a new batch or filled sheets to a project, which is made if need be. Nothing is added twice.

    Labels come along only with --label COLUMN, or `--label folder` for a folder of each class.

    Examples:

    ```
    shotcast add intents pile.csv --target 0.85
    shotcast add intents round-1.csv
    ```

    Parameters
    ----------
    project
        The project's folder.
    paths
        Texts, pictures or features; or sheets from `shotcast suggest`.
    target
        The accuracy to prove, such as 0.9.
    min_recall
        In place of a target, a class and the recall to prove for it, such as spam=0.9.
    several
        A row takes any number of tags, and the target is then a micro-F1.
    random
        The labelled rows are a fair draw of traffic, and may measure the classifier. By default they count as chosen.
    by
        Who gave these labels.
    skip_blank
        Count every blank line of the sheets as skipped, so that a test can end.
    overlap
        The share of rows that go to two people, for their agreement. By default, none.
    hold
        The seconds after which a row that is not labelled may go to another person. By default, an hour.
    seed
        Fixes the project's draws, when it is made.
    """
    if not paths:
        raise InputError("Give the project's folder, and then what to add: shotcast add PROJECT pile.csv")
    if missing := [path for path in paths if not as_path(path).exists()]:
        raise InputError(f"There is no {missing[0]}. Check the path.")
    goal = {"target": target, "min_recall": recalls(min_recall)}
    found = opened(project, source, **goal, several=several, seed=seed, overlap=overlap, hold=hold)
    lines = [bring_in(found, path, source, random=random, by=by, skip_blank=skip_blank) for path in paths]
    status, screen = found.status(), console()
    screen.print(*map(text, lines), "", render_status(status), sep="\n")
    screen.print(text(next_step(project, status.advice)), soft_wrap=True)


def bring_in(project: Project, path: Path, source: Source, **options: object) -> str:
    """Add one input, and say what was new."""
    given = {item.name: value for item in fields(Reading) if (value := getattr(source, item.name)) != item.default}
    rows, labels, encoder = len(project), project.labels(), project.encoder
    with warnings.catch_warnings(record=True, action="always") as notes, progress_bar("Embedding") as progress:
        if is_sheet(as_path(path), source.encoding):
            project.add(path, **given, **options)  # type: ignore[arg-type]
        else:
            announce(read := project.read(path, **given))
            project.add(read, progress=progress, **options)  # type: ignore[arg-type]
    console(stderr=True).print(
        bullets("Caveats", [str(note.message) for note in notes or () if note.category is UserWarning])
    )
    new = sum(label != labels.get(name) for name, label in project.labels().items())
    taken = f" The encoder is {project.encoder}." if project.encoder != encoder else ""
    return f"{path}: added {count(len(project) - rows, 'row')} and {count(new, 'label')}.{taken}"
