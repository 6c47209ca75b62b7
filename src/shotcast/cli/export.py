"""`shotcast export`."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from shotcast.cli.saving import argument
from shotcast.core.atomic import check_new
from shotcast.core.errors import count, listing
from shotcast.project.project import Project
from shotcast.project.store import is_project
from shotcast.report.terminal.style import console, text


def export(
    classifier: Path,
    /,
    *,
    out: Path,
    which: Literal["proved", "current"] | None = None,
    encoder: str | None = None,
    trust_remote_code: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """Write a classifier with its encoder as ONNX, in a folder that labels with no torch and no network.

    The folder is kept only if its features match the original's, at several batch sizes and lengths.

    Example: `shotcast export intents.classifier --out intents/`

    Parameters
    ----------
    classifier
        A file that `shotcast fit` wrote, from texts or images; or a project.
    out
        The folder to write: a new one, or an earlier export. For a project, a .csv file gets its labels instead.
    which
        Of a project's classifiers. By default the proved one, or else that of this moment.
    encoder
        Where the classifier's encoder is now, if its folder has moved.
    trust_remote_code
        Let the model run code from its own repository while it is exported.
    """
    from shotcast.classifier.estimator import FewShotClassifier

    if not is_project(classifier):
        model = FewShotClassifier.load(classifier)
    elif out.suffix.lower() == ".csv":
        check_new(out)
        (project := Project(classifier)).to_csv(out)
        console().print(text(f"Wrote {count(len(project), 'row')}, with their labels, to {out}"), soft_wrap=True)
        return
    else:
        model = Project(classifier).classifier(which, ask=True)
        console().print(text(model.caveats_[0]), soft_wrap=True)
    model.use_encoder(encoder, trust_remote_code=trust_remote_code)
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
