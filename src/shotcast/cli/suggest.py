"""`shotcast suggest`."""

import re
from dataclasses import replace
from pathlib import Path

from shotcast.classifier.model import validate
from shotcast.cli.inputs import Source, read_pool
from shotcast.cli.learning import HeadName, Learning
from shotcast.cli.saving import check_outputs
from shotcast.core.caveats import about
from shotcast.core.errors import InputError, fraction
from shotcast.core.errors import count as counted
from shotcast.project.piles import gather
from shotcast.project.sheets import check_new
from shotcast.project.suggestions import next_round
from shotcast.report.terminal.style import bullets, console, text
from shotcast.report.terminal.validation import render_standing


def suggest(
    path: Path,
    /,
    *sheets: Path,
    count: int = 100,
    out: Path | None = None,
    html: Path | None = None,
    target: float | None = None,
    head: HeadName = "auto",
    learning: Learning = Learning(),  # noqa: B008
    source: Source = Source(),  # noqa: B008
) -> None:
    """Write a sheet of the rows that are most worth labelling, and say where the labels so far stand.

    Here --test also takes a number: how many of the rows are a random draw to test on. By default, a fifth.

    Examples:

    ```
    shotcast suggest pile.csv --encoder all-MiniLM-L6-v2
    shotcast suggest photos/ round-1.csv --encoder timm/resnet18.a1_in1k --target 0.9 --html round-2.html
    ```

    Parameters
    ----------
    path
        The pool: images, texts or features, of which none or some have labels.
    sheets
        The sheets of all earlier rounds, as far as they have been filled in.
    count
        The rows to suggest, test rows included.
    out
        The sheet to write, by default round-N.csv. It never replaces a file.
    html
        Also write an offline page on which to label these rows. It saves the same sheet.
    target
        The accuracy to guarantee, such as 0.9. The output says when to stop.
    head
        The classifier whose doubts guide the choice.
    """
    target, options = None if target is None else fraction("--target", target), learning.options()
    check_outputs(out, html, inputs=[path, *sheets, *(learning.names or ())])
    if out is not None:
        check_new(out)
    tests, reading = count // 5, source
    if source.test and re.fullmatch(r"\d*\.?\d+", source.test) and not Path(source.test).exists():
        tests = round(float(source.test) * (count if "." in source.test else 1))
        reading = replace(source, test=None)
    pile = gather(read_pool(path, reading, [html]), sheets, source.encoding)
    if learning.seed and pile.seed not in (None, learning.seed):
        raise InputError(f"The sheets were made with --seed {pile.seed}, which fixed the test rows. Leave it out.")
    if out is None:
        check_new(out := Path(f"round-{pile.last_round + 1}.csv"))

    emb, standing = learning.prepared(pile.data, source) if len(pile.data.task) > 1 else None, None
    seed = learning.seed if pile.seed is None else pile.seed
    picked = next_round(replace(pile, data=emb.dataset) if emb else pile, count, tests, seed, head)
    if emb and len(set(emb.dataset.labels[emb.split.fitted].tolist())) > 1:
        standing = validate(emb, head=head, **options)
        if not emb.rounds.look:  # before the first round, a promise would be a look unpaid for
            standing = replace(standing, guarantee=None, acceptance=None)
    picked.to_csv(out)
    if html is not None:
        picked.to_html(html, sheet=out.name)

    screen = console()
    if standing:
        screen.print(render_standing(standing, target))
    elif sheets:
        screen.print(
            text(f"{counted(int(pile.data.known.sum()), 'label')} so far, in too few classes to fit. Go on."),
            end="\n\n",
        )
    notes = [*picked.caveats, *(() if standing else about(pile.data.caveats, "rows", "input"))]
    screen.print(bullets("Caveats", notes))
    tested = counted(int((picked.roles == "test").sum()), "test row")
    how = f"Label them in {html} and save over that sheet" if html else "Fill in its column `label`"
    lines = [f"Round {picked.round}: wrote {counted(len(picked.rows), 'row')} to {out}, with {tested}. {how}."]
    given = [path, *sheets, out]
    again = {"count": count, "target": target, "head": None if head == "auto" else head}
    lines.append(f"For the next round: {learning.command('suggest', given, source, **again)}")
    lines.append(f"Or to finish: {learning.command('fit', given, reading, head=again['head'], out='model.classifier')}")
    screen.print(*map(text, lines), sep="\n", soft_wrap=True)
