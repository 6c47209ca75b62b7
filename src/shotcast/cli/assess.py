"""`shotcast assess`."""

from pathlib import Path
from typing import Any, Literal

from shotcast.cli.inputs import Source
from shotcast.cli.learning import HeadName, Learning
from shotcast.cli.progress import progress_bar
from shotcast.cli.saving import save
from shotcast.core.errors import InputError, fraction
from shotcast.learning.heads import Head
from shotcast.report.terminal.style import console, text
from shotcast.research import assessment
from shotcast.research.report.terminal.assessment import render_assessment


def assess(
    path: Path,
    /,
    *sheets: Path,
    ways: int | Literal["all"] | None = None,
    shots: int | None = None,
    head: HeadName = "ncc",
    alpha: float | None = None,
    target: float | None = None,
    episodes: int | None = None,
    json: Path | None = None,
    html: Path | None = None,
    learning: Learning = Learning(),  # noqa: B008
    source: Source = Source(),  # noqa: B008
) -> None:
    """Say how good the classifier from these rows is, and then how well their encoder does with few labels.

    Examples:

    ```
    shotcast assess embeddings.npz --html report.html
    shotcast assess photos/ --encoder timm/resnet18.a1_in1k --target 0.85
    ```

    Parameters
    ----------
    path
        Labelled features (.npz, .npy, .csv, .parquet, .jsonl, .pt, .safetensors), or with --encoder a folder of
        images or a table of texts.
    sheets
        Sheets from `shotcast suggest` that label rows of that input.
    ways
        The classes in a task, or `all`. By default 5, or all with --target or under 10 classes.
    shots
        The labelled examples of each class. By default 5, or what small classes allow.
    head
        For the encoder's few-shot accuracy; ncc is the nearest class centre. The classifier's head is auto.
    alpha
        The penalty of ridge or logistic, in place of its default.
    target
        An accuracy, such as 0.85. The output says how many labels it takes.
    episodes
        For the few-shot accuracy. By default up to 10,000, fewer where they are costly.
    json
        Also write the result to this file.
    html
        Also write a self-contained report to this file.
    """
    chosen = Head(head, alpha)
    if target is not None:
        fraction("--target", target)
    if learning.tune:
        raise InputError("assess measures the encoder as it is. Give --tune to `validate` or `fit`.")
    paths = [path, *sheets]
    embeddings = learning.read(paths, source, [json, html])
    task: dict[str, Any] = {"ways": ways, "shots": shots, "head": chosen, "target": target, "episodes": episodes}
    task["seed"] = learning.seed
    with progress_bar("Assessing") as progress:
        result = assessment.assess(embeddings, progress=progress, **task, **learning.options())

    if result.validation and (project := learning.project([path], source)):
        project.note_guesses(result.validation)
    if result.evaluation:
        task |= {"ways": ways or result.evaluation.ways, "shots": result.evaluation.shots}
    command = learning.command("assess", paths, source, **task | {"head": head, "alpha": alpha})
    fit_command = learning.command("fit", paths, source, out="model.classifier")
    save(result, json, html, command=command, fit_command=fit_command)
    screen = console()
    screen.print(render_assessment(result, path.name or str(path)))
    screen.print(text(f"To fit this classifier: {fit_command}"), soft_wrap=True)
