"""`shotcast validate`."""

from dataclasses import replace
from pathlib import Path

from shotcast.classifier import model
from shotcast.classifier.predictor import is_classifier
from shotcast.classifier.scoring import validate_stored
from shotcast.cli.inputs import Source, stored_tests
from shotcast.cli.learning import HeadName, Learning
from shotcast.cli.progress import progress_bar
from shotcast.cli.saving import check_outputs, save
from shotcast.core.errors import InputError, fraction
from shotcast.learning.heads import Head
from shotcast.report.terminal.style import console, text
from shotcast.report.terminal.validation import render_validation


def validate(
    path: Path,
    /,
    *sheets: Path,
    head: HeadName = "auto",
    alpha: float | None = None,
    target: float | None = None,
    json: Path | None = None,
    html: Path | None = None,
    learning: Learning = Learning(),  # noqa: B008
    source: Source = Source(),  # noqa: B008
) -> None:
    """Say how good the classifier from these rows is, where it fails, and what more labels would buy.

    Examples:

    ```
    shotcast validate questions.csv --target 0.9 --html report.html
    shotcast validate model.classifier --test month-2.csv
    ```

    Parameters
    ----------
    path
        Labelled images, texts or features, as `assess` takes them; a project; or, with --test, a stored classifier.
    sheets
        Sheets from `shotcast suggest` that label rows of that input.
    head
        The classifier; auto tunes itself.
    alpha
        The penalty of ridge or logistic, in place of its default.
    target
        An accuracy, or for tags a micro-F1, such as 0.9. The output says how many random labelled rows it takes.
    json
        Also write the result to this file.
    html
        Also write a self-contained report to this file.
    """
    if is_classifier(path):
        fits = replace(learning, prevalence=None, delta=Learning.delta) != Learning()
        if fits or sheets or head != "auto" or alpha is not None or target is not None:
            raise InputError(
                f"{path} is fitted already. Give only --test FILE, the flags that read it, --prevalence and --delta."
            )
        return _stored(path, json, html, learning, source)
    chosen = Head(head, alpha)
    if target is not None:
        fraction("--target", target)
    paths = [path, *sheets]
    project = learning.project(paths, source)
    if project and head == "auto" and learning == Learning():
        check_outputs(json, html)
        result = project.validate(target)
    else:
        result = model.measure(*learning.fit(learning.read(paths, source, [json, html]), chosen, source), target)
    named = None if head == "auto" else head  # both commands default to it
    command = learning.command("validate", paths, source, head=named, alpha=alpha, target=target)
    fit_command = learning.command("fit", paths, source, head=named, alpha=alpha, out="model.classifier")
    if project:
        project.note_guesses(result)
        if (project.target or project.min_recall) and target in (None, project.target):
            result = replace(result, advice=project.status().advice)
    save(result, json, html, command=command, fit_command=fit_command)
    screen = console()
    screen.print(render_validation(result, every_class=True))
    screen.print(text(f"To fit this classifier: {fit_command}"), soft_wrap=True)
    return None


def _stored(path: Path, json: Path | None, html: Path | None, learning: Learning, source: Source) -> None:
    options = {name: learning.options()[name] for name in ("prevalence", "delta")}
    ((predictor, rows),) = stored_tests([path], source, [json, html]).values()
    with progress_bar("Embedding") as progress:
        result = validate_stored(predictor, rows, progress=progress, **options)
    save(result, json, html, command=learning.command("validate", [path], source))
    console().print(render_validation(result, every_class=True))
