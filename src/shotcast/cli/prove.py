"""`shotcast prove`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from shotcast.cli.projects import Recalls, existing, next_step, recalls
from shotcast.core.errors import count
from shotcast.report.advice import sentence
from shotcast.report.terminal.style import console, text


def prove(
    project: Path,
    /,
    *,
    size: int | None = None,
    target: float | None = None,
    min_recall: Recalls = (),
    min_precision: float | None = None,
    abandon: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """Freeze a project's classifier and draw its test. The promise comes when every test row has an answer.

    Example: `shotcast prove intents`

    Parameters
    ----------
    project
        The project's folder.
    size
        The test's rows. By default, as many as would probably prove the target.
    target
        A new accuracy to prove, such as 0.9. The project keeps it.
    min_recall
        In place of a target, a class and the recall to prove for it, such as spam=0.9. The project keeps it.
    min_precision
        Also promise this precision for the rows that `predict` accepts, such as 0.95.
    abandon
        Give up the open test in place of starting one. That try is spent.
    """
    found, screen = existing(project, target=target, min_recall=recalls(min_recall)), console()
    if abandon:
        found.abandon()
    else:
        size = found.prove(size, min_precision=min_precision)
        screen.print(text(f"The classifier is frozen, and its test has {count(size, 'row')}."))
    advice = found.status().advice
    step = next_step(project, advice) + (f" --count {advice.more}" if advice.kind == "testing" else "")
    screen.print(text(sentence(advice)), text(step), sep="\n", soft_wrap=True)
