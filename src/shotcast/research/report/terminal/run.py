"""A training run on the screen."""

import shlex
from pathlib import Path

from rich.console import Group

from shotcast.core.errors import count
from shotcast.encoding.runs.record import SOURCE, TARGET, Run
from shotcast.learning.heads import Head
from shotcast.report.terminal.style import bullets, section, table
from shotcast.report.wording import duration, percent, span

_SETS = {"source_train": "source, training images", "source_test": "source, test images", "target": "target"}
_SELECTED = {"source": "by source test accuracy", "validation": "by the validation classes", "last": "the last"}
_PAIR_ERROR = "Pair error (eq. 5): how often another class's mean is as near to an image as its own."
LEGEND = "CDNV: source classes' training images / their test images / unseen target classes. Lower is tighter."


def epoch_line(run: Run) -> str:
    """The latest measurement, as a line of progress."""
    metrics = run.history[-1].metrics
    cdnv = " / ".join(f"{metrics[f'{name}_cdnv']:.3f}" for name in _SETS)
    shots = [shots for shots in run.recipe["shots"] if f"target_accuracy_{shots}" in metrics][:2]
    few = "".join(f"  {n}-shot {percent(metrics[f'target_accuracy_{n}'])}" for n in shots)
    epochs = run.recipe["epochs"]
    return f"epoch {run.epoch:{len(str(epochs))}}/{epochs}  loss {metrics['loss']:.3f}  CDNV {cdnv}{few}"


def render_run(run: Run) -> Group:
    recipe, folder = run.recipe, Path(run.folder)
    networks = " + ".join(member["network"] for member in run.joined or (recipe,))
    facts = [f"{len(run.source_classes):,} source classes, {len(run.target_classes):,} target classes"]
    if not run.joined:
        facts.append(f"{count(run.epoch, 'epoch')} in {duration(run.seconds)} on {run.hardware}")
    if run.teacher:
        facts.append(f"Taught by the run in {run.teacher.folder}")
    commands = [["assess", folder / TARGET], ["assess", "YOUR_IMAGES", "--encoder", folder]]
    if recipe["network"].startswith("relu") and not run.joined:
        commands.append(["bound", folder / SOURCE, "--encoder", folder])
    return Group(
        section(f"{networks} on {Path(recipe['dataset']).name}, in {folder}", *facts),
        _collapse(run),
        _accuracy(run),
        bullets("Caveats", run.caveats),
        section("Next", *(shlex.join(["shotcast", *map(str, words)]) for words in commands)),
    )


def _collapse(run: Run) -> Group:
    if run.kept is None:
        return Group()
    first, kept = run.history[0].metrics, run.kept.metrics
    rows = [
        (
            label,
            *(f"{metrics[f'{name}_cdnv']:.3f}" for metrics in (first, kept)),
            f"{kept[f'{name}_distance']:.3g}",
            f"{kept[f'{name}_ncc_error']:.2%}" if f"{name}_ncc_error" in kept else "",
            percent(kept[f"{name}_accuracy"]) if f"{name}_accuracy" in kept else "",
        )
        for name, label in _SETS.items()
    ]
    header = ("classes", "CDNV at epoch 1", "CDNV", "least distance", "pair error", "accuracy")
    title = f"Collapse at the kept epoch ({run.kept_epoch}, {_SELECTED[run.recipe['select']]})"
    return section(title, table(rows, header, right=range(1, 6)), _PAIR_ERROR)


def _accuracy(run: Run) -> Group:
    if not run.scores:
        return Group()
    rows = [
        (s.classes, s.shots, percent(s.accuracy, s.these_classes), span(s.these_classes), span(s.new_classes))
        for s in run.scores
    ]
    head = Head(run.recipe["head"]).rule.title
    title = f"Measured {run.recipe['ways']}-way accuracy on unseen classes, {head} head"
    header = ("classes", "shots", "accuracy", "these classes (95%)", "new classes (95%)")
    return section(title, table(rows, header, right=(1, 2)))
