"""`shotcast status`."""

from pathlib import Path

from shotcast.cli.own_files import Outputs
from shotcast.cli.projects import existing, next_step
from shotcast.cli.saving import check_outputs, save
from shotcast.report.terminal.status import render_status
from shotcast.report.terminal.style import console, text


def status(project: Path, /, *, target: float | None = None, outputs: Outputs = Outputs()) -> None:  # noqa: B008
    """Say how good a project's classifier is, and what to do next.

    Example: `shotcast status intents --html report.html`

    Parameters
    ----------
    project
        The project's folder.
    target
        A new accuracy to prove, such as 0.9. The project keeps it.
    """
    check_outputs(outputs.json, outputs.html)
    found = existing(project, target=target).status()
    save(found, outputs.json, outputs.html)
    console().print(render_status(found))
    console().print(text(next_step(project, found.advice)), soft_wrap=True)
