"""`shotcast fit`."""

import shlex
from pathlib import Path
from typing import Literal

from shotcast.classifier.stored import write_classifier
from shotcast.cli.inputs import Source
from shotcast.cli.learning import HeadName, Learning
from shotcast.cli.saving import argument, check_outputs
from shotcast.core.errors import InputError
from shotcast.learning.heads import AUTO, Head
from shotcast.measuring.figures import by_class
from shotcast.measuring.skew import skew_of
from shotcast.report.terminal.style import console, text
from shotcast.report.terminal.validation import render_fit


def fit(
    path: Path,
    /,
    *sheets: Path,
    out: Path,
    head: HeadName = "auto",
    alpha: float | None = None,
    which: Literal["proved", "current"] | None = None,
    learning: Learning = Learning(),  # noqa: B008
    source: Source = Source(),  # noqa: B008
) -> None:
    """Fit a classifier on every labelled row but the test rows, measure it, and save it with its encoder's name.

    Examples:

    ```
    shotcast fit photos/ --encoder timm/resnet18.a1_in1k --out photos.classifier
    shotcast fit posts.csv --min-recall offensive=0.9 --test 0.3 --tune --out moderator
    shotcast fit questions.csv --encoder all-MiniLM-L6-v2 --test 0.3 --min-precision 0.95 --out intents
    ```

    Parameters
    ----------
    path
        Labelled images, texts or features, as `assess` takes them; or a project.
    sheets
        Sheets from `shotcast suggest` that label rows of that input.
    out
        The file to write. It is safetensors, and holds no code, but does hold the features of some rows.
    head
        The classifier; auto tunes itself, and ncc is the nearest class centre.
    alpha
        The penalty of ridge or logistic, in place of its default.
    which
        Of a project's classifiers. By default the proved one, or else that of this moment.
    """
    chosen = Head(head, alpha)
    check_outputs(out)
    project, plain = learning.project([path, *sheets], source), chosen == AUTO and learning == Learning()
    if which and not (project and plain):
        raise InputError("--which picks one of a project's own classifiers. Give it a project, and no other settings.")
    skew, classes = None, {}
    if project and plain:
        model, done = project.model(which, ask=True), f"Wrote the project's classifier to {out}"
    else:
        emb = learning.read([path, *sheets], source, [out])
        model, evidence = learning.fit(emb, chosen, source)
        if skew := skew_of(evidence, model.kept().measured):
            classes = by_class(evidence, evidence.headline)
        rows = int((~emb.dataset.is_class_name(emb.split.fitted)).sum())
        sizes = f"{rows:,} rows of {emb.dataset.task.counted(len(model.classes))}"
        done = f"Fitted the {chosen.rule.title} head on {sizes}, and wrote {out}"
    write_classifier(model, out)

    screen = console()
    screen.print(text(done), end="\n\n", soft_wrap=True)
    if model.safeguards:
        screen.print(render_fit(model, skew, classes))
    use = shlex.join(["shotcast", "predict", argument(out), "NEW", "--out", "predictions.csv"])
    screen.print(text(f"To label new examples: {use}"), soft_wrap=True)
