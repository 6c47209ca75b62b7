"""`shotcast fit`."""

import shlex
import warnings
from pathlib import Path

from shotcast.cli.inputs import Source
from shotcast.cli.learning import HeadName, Learning
from shotcast.cli.saving import argument
from shotcast.core.caveats import gathered
from shotcast.learning.heads import Head
from shotcast.learning.learner import as_learner
from shotcast.measuring.rivals import auto_is_better
from shotcast.report.terminal.style import console, text
from shotcast.report.terminal.validation import render_fit


def fit(
    path: Path,
    /,
    *sheets: Path,
    out: Path,
    head: HeadName = "ncc",
    alpha: float | None = None,
    learning: Learning = Learning(),  # noqa: B008
    source: Source = Source(),  # noqa: B008
) -> None:
    """Fit a classifier on every labelled row but the test rows, measure it, and save it with its encoder's name.

    Examples:

    ```
    shotcast fit photos/ --encoder timm/resnet18.a1_in1k --head auto --out photos.classifier
    shotcast fit questions.csv --encoder all-MiniLM-L6-v2 --head auto --test 0.3 --min-precision 0.95 --out intents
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
        The classifier; ncc is the nearest class centre, and auto tunes itself.
    alpha
        The penalty of ridge or logistic, in place of its default.
    """
    from shotcast.classifier import FewShotClassifier

    chosen = Head(head, alpha)
    model = FewShotClassifier(chosen, **learning.options())
    emb = learning.read([path, *sheets], source, [out])
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # they are among the caveats
        model.fit(emb).save(out)
    learner = as_learner(chosen, emb.dimensions, normalize=model.normalize, prevalence=model.prevalence)
    caveats = gathered(*emb.caveats, *auto_is_better(emb, learner), *model.caveats_)

    screen, rows = console(), int((emb.roles != "test").sum())
    fitted = f"Fitted the {chosen.rule.title} head on {rows:,} rows of {len(model.classes_):,} classes, and wrote {out}"
    screen.print(text(fitted), end="\n\n", soft_wrap=True)
    screen.print(render_fit(model.measured_, model.guarantee_, model.acceptance_, caveats))
    use = shlex.join(["shotcast", "predict", argument(out), "NEW", "--out", "predictions.csv"])
    screen.print(text(f"To label new examples: {use}"), soft_wrap=True)
