"""`shotcast fit`."""

import shlex
from pathlib import Path

from shotcast.classifier.model import as_settings
from shotcast.classifier.model import fit as fit_model
from shotcast.classifier.stored import write_classifier
from shotcast.cli.inputs import Source
from shotcast.cli.learning import HeadName, Learning
from shotcast.cli.saving import argument
from shotcast.learning.heads import Head
from shotcast.report.terminal.style import console, text
from shotcast.report.terminal.validation import render_fit


def fit(
    path: Path,
    /,
    *sheets: Path,
    out: Path,
    head: HeadName = "auto",
    alpha: float | None = None,
    learning: Learning = Learning(),  # noqa: B008
    source: Source = Source(),  # noqa: B008
) -> None:
    """Fit a classifier on every labelled row but the test rows, measure it, and save it with its encoder's name.

    Examples:

    ```
    shotcast fit photos/ --encoder timm/resnet18.a1_in1k --out photos.classifier
    shotcast fit questions.csv --encoder all-MiniLM-L6-v2 --test 0.3 --min-precision 0.95 --out intents
    ```

    Parameters
    ----------
    path
        Labelled images, texts or features, as `assess` takes them.
    sheets
        Sheets from `shotcast suggest` that label rows of that input.
    out
        The file to write. It is safetensors, and holds no code, but does hold the features of some rows.
    head
        The classifier; auto tunes itself, and ncc is the nearest class centre.
    alpha
        The penalty of ridge or logistic, in place of its default.
    """
    chosen = Head(head, alpha)
    emb = learning.read([path, *sheets], source, [out])
    model, _ = fit_model(emb.split, as_settings(chosen, emb.dimensions, **learning.options()))
    write_classifier(model, out)

    screen, sizes = console(), f"{len(emb.split.fitted):,} rows of {len(model.classes):,} classes"
    screen.print(text(f"Fitted the {chosen.rule.title} head on {sizes}, and wrote {out}"), end="\n\n", soft_wrap=True)
    if kept := model.safeguards:
        screen.print(render_fit(kept.measured, kept.guarantee, kept.acceptance, kept.caveats))
    use = shlex.join(["shotcast", "predict", argument(out), "NEW", "--out", "predictions.csv"])
    screen.print(text(f"To label new examples: {use}"), soft_wrap=True)
