"""`shotcast status`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from shotcast.cli.own_files import Outputs
from shotcast.cli.progress import progress_bar
from shotcast.cli.projects import Recalls, existing, next_step, recalls
from shotcast.cli.saving import check_outputs, save
from shotcast.report.terminal.status import render_status
from shotcast.report.terminal.style import console, text


def status(
    project: Path,
    /,
    *,
    target: float | None = None,
    min_recall: Recalls = (),
    tune: Annotated[bool, Parameter(negative=())] = False,
    outputs: Outputs = Outputs(),  # noqa: B008
) -> None:
    """Say how good a project's classifier is, and what to do next.

    Example: `shotcast status intents --html report.html`

    Parameters
    ----------
    project
        The project's folder.
    target
        A new accuracy to prove, such as 0.9. The project keeps it.
    min_recall
        In place of a target, a class and the recall to prove for it, such as spam=0.9. The project keeps it.
    tune
        First tune the encoder on the chosen rows. The project keeps the better of that and the frozen one.
    """
    check_outputs(outputs.json, outputs.html)
    opened = existing(project, target=target, min_recall=recalls(min_recall))
    if tune:
        with progress_bar("Tuning") as progress:
            opened.tune(progress=progress)
    found = opened.status()
    save(found, outputs.json, outputs.html)
    console().print(render_status(found))
    console().print(text(next_step(project, found.advice)), soft_wrap=True)
