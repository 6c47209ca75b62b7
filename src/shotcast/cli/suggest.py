"""`shotcast suggest`."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from shotcast.classifier.model import measure
from shotcast.cli.add import Switch, bring_in
from shotcast.cli.inputs import Source, read_pool
from shotcast.cli.learning import HeadName, Learning
from shotcast.cli.progress import progress_bar
from shotcast.cli.projects import existing
from shotcast.cli.saving import argument, check_outputs, flags
from shotcast.core.atomic import check_new
from shotcast.core.caveats import about
from shotcast.core.errors import InputError, fraction
from shotcast.core.errors import count as counted
from shotcast.core.files import as_path
from shotcast.learning.heads import Head
from shotcast.project.blank import check_filled
from shotcast.project.piles import gather
from shotcast.project.sheets import is_sheet
from shotcast.project.store import is_project
from shotcast.project.suggestions import Suggestions, advise_pile, next_round
from shotcast.report.html.labelling import write_page_for
from shotcast.report.terminal.status import render_status
from shotcast.report.terminal.style import bullets, console, text
from shotcast.report.terminal.validation import render_standing

_FOR_SHEETS: dict[str, Any] = {"encoding": None, "separator": None, "no_label": (), "keep_label": ()}


def suggest(
    path: Path,
    /,
    *sheets: Path,
    count: int = 100,
    random: int | None = None,
    several: Switch = False,
    by: str | None = None,
    out: Path | None = None,
    html: Path | None = None,
    target: float | None = None,
    head: HeadName = "auto",
    learning: Learning = Learning(),  # noqa: B008
    source: Source = Source(),  # noqa: B008
) -> None:
    """Write a sheet of the rows that are most worth labelling, and say where the labels so far stand.

    For a pile, --test also takes a number: how many of the rows are a random draw to test on.

    Examples:

    ```
    shotcast suggest intents --by ann
    shotcast suggest photos/ round-1.csv --encoder timm/resnet18.a1_in1k --target 0.9 --html round-2.html
    shotcast suggest round-2.csv round-1.csv --html again.html
    ```

    Parameters
    ----------
    path
        A project; or a pile of images, texts or features, of which none or some have labels. Or a sheet, to
        write only its page.
    sheets
        The sheets of all earlier rounds, as far as they have been filled in.
    count
        The rows to suggest, random and test rows included.
    random
        How many of a pile's rows are a random draw, which measures the classifier. By default, a quarter.
    several
        A row takes any number of tags, typed as `a; b`, or `none`. Later rounds of a pile know it from its sheets.
    by
        Whom a project's rows are for. Two people get different rows.
    out
        The sheet to write, by default round-N.csv. It never replaces a file.
    html
        Also write an offline page on which to label these rows. It saves the same sheet, and never replaces a file.
    target
        The accuracy to guarantee, such as 0.9. The output says when to stop.
    head
        The classifier whose doubts guide the choice.
    """
    target = None if target is None else fraction("--target", target)
    for new in filter(None, (out, html)):
        check_new(new)
    check_outputs(out, html)
    if html is not None and is_sheet(as_path(path), source.encoding):
        write_page_for(path, sheets, html, source)
        return console().print(text(f"Label the rows of {path} in {html}, and save over it."), soft_wrap=True)
    if not is_project(path):
        return _from_pile(path, sheets, count, random, several, out, html, target, head, learning, source)
    if random is not None or several or head != "auto" or learning != Learning():
        raise InputError("A project sets its own mix of rows, kind of label and classifier. Leave out those flags.")
    project = existing(path, replace(source, **_FOR_SHEETS) if sheets else source, target=target)
    lines = [bring_in(project, sheet, source, by=by) for sheet in sheets]
    out = _new_sheet(out, html, project.rounds + 1)
    with progress_bar("Embedding") as progress:
        project.embed(progress=progress)
    status, picked = project.status(), project.sheet(count, by=by)
    lines.append(_written(picked, out, html))
    console().print(render_status(status))
    lines.append("Then: " + shlex.join(["shotcast", "add", argument(path), argument(out)]))
    if html is not None:
        again = ["shotcast", "suggest", argument(path), argument(out)]
        again += flags(count=count, by=by, html=_next_page(html, picked))
        lines.append(f"Or, to add it and get the next round: {shlex.join(again)}")
    console().print(*map(text, lines), sep="\n", soft_wrap=True)
    return None


def _from_pile(
    path: Path,
    sheets: Sequence[Path],
    count: int,
    random: int | None,
    several: bool,
    out: Path | None,
    html: Path | None,
    target: float | None,
    head: str,
    learning: Learning,
    source: Source,
) -> None:
    learning.options()  # refuse a slip before the embedding, not after it
    tests, reading = 0, source
    if source.test and re.fullmatch(r"\d*\.?\d+%?", source.test) and not Path(source.test).exists():
        number = float(source.test.removesuffix("%"))
        tests = round(number * count / 100 if "%" in source.test else number * count if "." in source.test else number)
        reading = replace(source, test=None)
    pile = gather(read_pool(path, reading, [html]), sheets, source)
    pile = replace(pile, several=pile.several or several)
    check_filled(sheets, source.encoding)
    if learning.seed and pile.seed not in (None, learning.seed):
        raise InputError(f"The sheets were made with --seed {pile.seed}, which fixed the test rows. Leave it out.")
    seed, out = learning.seed if pile.seed is None else pile.seed, _new_sheet(out, html, pile.data.rounds.last + 1)

    emb, standing = learning.prepared(pile.data, source) if len(pile.data.task.values) > 1 else None, None
    pile = replace(pile, data=emb.dataset) if emb else pile
    picked = next_round(pile, count, tests, random, seed, head)
    if emb and len(set(emb.dataset.labels[emb.split.fitted].tolist())) > 1:
        standing = measure(*learning.fit(emb, Head(head), source))
        if not emb.rounds.look:  # before the first round, a promise would be a look unpaid for
            standing = replace(standing, guarantee=None, acceptance=None)
    screen, given, other_head = console(), [path, *sheets, out], None if head == "auto" else head
    lines = [_written(picked, out, html)]
    if standing:
        screen.print(render_standing(standing, advice := advise_pile(pile, standing, target, seed)))
        if advice.kind == "ready" and not tests:
            lines.append(
                f"To test it, repeat this command with --test {advice.more} --count {advice.more} and a new --out."
            )
    elif sheets:
        screen.print(
            text(f"{counted(int(pile.data.known.sum()), 'label')} so far, in too few classes to fit. Go on."), ""
        )
    screen.print(
        bullets("Caveats", [*picked.caveats, *(() if standing else about(pile.data.caveats, "rows", "input"))])
    )
    same = {"count": count, "random": random, "target": target, "head": other_head}
    again = learning.command("suggest", given, source, **same, html=html and _next_page(html, picked))
    finish = learning.command("fit", given, reading, head=other_head, out="model.classifier")
    screen.print(
        *map(text, [*lines, f"For the next round: {again}", f"Or to finish: {finish}"]), sep="\n", soft_wrap=True
    )


def _new_sheet(out: Path | None, html: Path | None, turn: int) -> Path:
    check_new(out := out or Path(f"round-{turn}.csv"))
    check_outputs(out, html)
    return out


def _next_page(html: Path, picked: Suggestions) -> Path:
    page = html.with_name(f"round-{picked.round + 1}.html")
    while page.exists():
        page = page.with_stem(f"{page.stem}-new")
    return page


def _written(picked: Suggestions, out: Path, html: Path | None) -> str:
    picked.to_csv(out)
    if html is not None:
        picked.to_html(html, sheet=out.name)
    drawn = [
        counted(number, f"{role} row") for role in ("random", "test") if (number := int((picked.roles == role).sum()))
    ]
    how = f"Label them in {html} and save over that sheet" if html else "Fill in its column `label`"
    how += ", with tags as in `a; b`, or `none` where no tag applies" if picked.several and not html else ""
    among = f", with {' and '.join(drawn)}" if drawn else ""
    return f"Round {picked.round}: wrote {counted(len(picked.rows), 'row')} to {out}{among}. {how}."
