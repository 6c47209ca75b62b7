"""`shotcast label`."""

import os
import threading
import webbrowser
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from socket import socket
from typing import Annotated

from cyclopts import Parameter

from shotcast.app.door import token_of
from shotcast.app.labelling import labelling_app
from shotcast.app.listening import listen, run
from shotcast.app.work import Work
from shotcast.cli.inputs import Source, announce
from shotcast.cli.progress import progress_bar
from shotcast.cli.projects import Recalls, existing, opened, recalls
from shotcast.core.errors import InputError
from shotcast.core.files import as_path
from shotcast.data.rows import Reading
from shotcast.project.project import Project
from shotcast.project.sheets import is_sheet
from shotcast.project.store import is_project
from shotcast.report.terminal.style import console, text

_PORTS = range(8642, 8662)


def label(
    path: Path,
    /,
    *,
    project: Path | None = None,
    target: float | None = None,
    min_recall: Recalls = (),
    several: Annotated[bool, Parameter(negative=())] = False,
    host: str = "127.0.0.1",
    port: int | None = None,
    browser: bool = True,
    random: Annotated[bool, Parameter(negative=())] = False,
    overlap: float | None = None,
    seed: int = 0,
    source: Source = Source(),  # noqa: B008
) -> None:
    """Label in the browser, until the classifier is proved. Run the same command again to go on.

    Example: `shotcast label pile.csv --target 0.85`

    Parameters
    ----------
    path
        Texts, a folder of pictures, or features; or a project.
    project
        The project's folder, which is made if need be. By default, NAME-project.
    target
        The accuracy to prove, such as 0.9; for tags, the micro-F1.
    min_recall
        In place of a target, a class and the recall to prove for it, such as spam=0.9. The project keeps it.
    several
        A row may have any number of tags.
    host
        Where to listen. 0.0.0.0 serves a team, who all need the printed address.
    port
        By default, the first that is free from 8642 on. 0 takes any.
    browser
        Open the address in a browser.
    random
        The labels of --label COLUMN are a fair draw of traffic. By default they count as chosen.
    overlap
        The share of rows that go to two people, for their agreement. By default, none.
    seed
        Fixes the project's draws, when it is made.
    """
    if not as_path(path).exists():
        raise InputError(f"There is no {path}. Check the path.")
    if is_project(path) and project and os.path.realpath(project) != os.path.realpath(path):
        raise InputError(f"{path} is a project already. Leave out --project.")
    settings = {
        "target": target,
        "min_recall": recalls(min_recall),
        "overlap": overlap,
        "seed": seed,
        "several": several,
    }
    listening, address = listen_on(host, port)
    with listening:
        if is_project(path):
            found = existing(path, source, **settings)
        else:
            found = opened(project or Path(f"{Path(os.path.abspath(path)).stem}-project"), source, **settings)
            _add(found, path, source, random)
        open_app(found, listening, address, host=host, browser=browser)


def _add(project: Project, path: Path, source: Source, random: bool) -> None:
    given = {item.name: value for item in fields(Reading) if (value := getattr(source, item.name)) != item.default}
    if is_sheet(as_path(path), source.encoding):
        project.add(path, **given)
        return
    announce(rows := project.read(path, **given))
    project.add(rows, random=random, embed=False)


def listen_on(host: str, port: int | None) -> tuple[socket, str]:
    """By default a usual port, so that a page that was left open finds the app again after a restart."""
    for usual in _PORTS if port is None else ():
        with suppress(InputError):
            return listen(host, usual)
    return listen(host, port or 0)


def open_app(project: Project, listening: socket, address: str, *, host: str, browser: bool) -> None:
    """Until Ctrl-C."""
    token, screen = token_of(project.folder), console(stderr=True)
    with Work(project) as work:
        with progress_bar("Embedding the first rows") as progress:
            work.wait_for_rows(progress)
        app, address = labelling_app(work, token, host), f"{address}/?token={token}"
        screen.print(text(f"Labels are kept in {project.folder}. Ctrl-C stops the app, which is at:"), soft_wrap=True)
        with suppress(KeyboardInterrupt):
            print(address, flush=True)
            if browser:  # some browsers do not return until they are closed
                threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
            run(app, listening)
