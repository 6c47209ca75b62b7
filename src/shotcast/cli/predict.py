"""`shotcast predict`."""

import io
import sys
from dataclasses import asdict
from pathlib import Path

from shotcast.classifier.predictions import Prediction
from shotcast.classifier.predictor import Predictor
from shotcast.cli.inputs import Runtime, announce
from shotcast.cli.progress import progress_bar
from shotcast.cli.saving import check_outputs
from shotcast.core.errors import InputError, count
from shotcast.core.spreadsheets import write_rows
from shotcast.report.terminal.style import bullets, console, text
from shotcast.report.wording import printable


def predict(
    classifier: Path,
    /,
    *paths: Path,
    out: Path | None = None,
    column: str | None = None,
    id: str | None = None,
    group: str | None = None,
    encoding: str | None = None,
    encoder: str | None = None,
    runtime: Runtime = Runtime(),  # noqa: B008
) -> None:
    """Label new images, texts or features, as CSV with each row's probability and whether it is accepted.

    Example: `shotcast predict photos.classifier new-photos/ --out predictions.csv`

    Parameters
    ----------
    classifier
        A file that `shotcast fit` wrote, or a folder that `shotcast export` wrote.
    paths
        Images, folders of images, tables of texts or paths, text files with a text on each line, or features.
    out
        The file to write: CSV, or by its extension, Parquet or JSON Lines. By default, CSV on standard output.
    column
        The column or array of texts, image paths or features. By default, those that the classifier was fitted on.
    id
        The column that identifies each row.
    group
        The column whose rows belong together, so that they are not taken for a change in traffic.
    encoding
        The encoding of a text file that is not Unicode, such as cp1250.
    encoder
        Where the classifier's encoder is now, if its folder has moved.
    """
    if not paths:
        raise InputError("Give something to label after the classifier: images, a folder, a table or a text file.")
    check_outputs(out, inputs=[classifier, *paths, *classifier.rglob("*")])
    predictor = Predictor.load(classifier).using(encoder, **asdict(runtime))
    inputs = list(predictor.read(paths, column=column, id=id, group=group, encoding=encoding))
    check_outputs(out, inputs=[file for rows in inputs for file in rows.files])
    announce(*inputs)
    with progress_bar("Labelling") as progress:
        found = predictor.label(*inputs, progress=progress)

    notes = console(stderr=True)
    if out is not None:
        found.save(out)
        labelled = count(sum(row.note is None for row in found), "row")
        accepted = "" if found[0].accepted is None else f", accepted {sum(bool(row.accepted) for row in found):,}"
        console().print(text(f"Labelled {labelled}{accepted}, and wrote {out}"), soft_wrap=True)
    elif sys.stdout.isatty():
        shown = ([printable(cell) if isinstance(cell, str) else cell for cell in row] for row in found)
        write_rows(sys.stdout, Prediction._fields, shown)
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a file of predictions is UTF-8, whatever the console is
            sys.stdout.reconfigure(encoding="utf-8", errors="replace")
        write_rows(sys.stdout, Prediction._fields, found)
    notes.print(bullets("Caveats", found.caveats))
    new = [found[place] for place in found.drift.rows[:5]] if found.drift else []
    notes.print(bullets("Rows that look like something new", (f"{row.id}: {row.input or ''}"[:200] for row in new)))
