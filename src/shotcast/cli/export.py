"""`shotcast export`."""

import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from shotcast.cli.saving import argument
from shotcast.core.errors import listing
from shotcast.report.terminal.style import console, text


def export(
    classifier: Path,
    /,
    *,
    out: Path,
    encoder: str | None = None,
    trust_remote_code: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """Write a classifier with its encoder as ONNX, in a folder that labels with no torch and no network.

    The folder is kept only if its features match the original's, at several batch sizes and lengths.

    Example: `shotcast export intents.classifier --out intents/`

    Parameters
    ----------
    classifier
        A file that `shotcast fit` wrote, from texts or images.
    out
        The folder to write: a new one, or an earlier export.
    encoder
        Where the classifier's encoder is now, if its folder has moved.
    trust_remote_code
        Let the model run code from its own repository while it is exported.
    """
    from shotcast.classifier.estimator import FewShotClassifier

    model = FewShotClassifier.load(classifier).use_encoder(encoder, trust_remote_code=trust_remote_code)
    with console(stderr=True).status("Exporting and checking"):
        checked = model.export(out)
    use = shlex.join(["shotcast", "predict", argument(out), "NEW", "--out", "predictions.csv"])
    lines = (
        f"Wrote {out}. On {checked.examples} trial examples, in batches of {listing(checked.batch_sizes)}, "
        f"its features differ from the original's by at most {checked.difference:.1g} of their length.",
        f"To label new examples, with only the onnx extra installed: {use}",
    )
    for line in lines:
        console().print(text(line), soft_wrap=True)
