"""A project on the screen."""

from rich.console import Group

from shotcast.core.caveats import about
from shotcast.core.errors import count, listing
from shotcast.data.places import id_name
from shotcast.project.status import Batch, Item, Status
from shotcast.report import advice, aims, steps, verdicts
from shotcast.report.terminal.style import bullets, section, text
from shotcast.report.terminal.validation import standing
from shotcast.report.wording import percent, proved, scoring, span


def render_status(status: Status) -> Group:
    found, promised = status.validation, promises(status)
    return Group(
        section(
            f"So far: {sizes(status)}",
            *(standing(found) if found else ()),
            steps.more_labels(found) if found and not (status.advice.target or status.advice.min_recall) else None,
            text(advice.sentence(status.advice, found), "bold"),
            rows_out(status),
        ),
        section("Guaranteed, of the proved classifier", *promised) if promised else Group(),
        bullets("Tries", tries(status)),
        section("Old and new", old_and_new(status)) if status.comparison else Group(),
        render_batch(status.batches[-1]) if len(status.batches) > 1 else Group(),
        section("Agreement", agreement(status)) if status.agreement else Group(),
        bullets("Caveats", about(status.caveats, "rows", "classifier", "promise", "input")),
    )


def sizes(status: Status) -> str:
    rows = status.rows
    others = [f"{number:,} {name}" for name, number in rows.items() if number and name not in ("all", "labelled")]
    return ", ".join([f"{rows['labelled']:,} of {count(rows['all'], 'row')} labelled", *others])


def rows_out(status: Status) -> str | None:
    held = [f"{number:,} with {person}" if person else f"{number:,}" for person, number in status.out.items()]
    return f"Offered and not back yet: {listing(held)}. If they are on a sheet, add it." if held else None


def promises(status: Status) -> list[str]:
    return [verdicts.error_promise(status.guarantee)] if status.guarantee else aims.in_brief(status.thresholds)


def figure_of(status: Status) -> str:
    found = status.validation or status.guarantee
    return found.figure if found else "accuracy"


def old_and_new(status: Status) -> str | None:
    return advice.verdict(status.comparison, figure_of(status)) if status.comparison else None


def tries(status: Status) -> list[str]:
    figure = figure_of(status)
    name = "an error of " if figure == "accuracy" else scoring(figure)
    outcomes = ["no result" if bound is None else name + proved(bound, figure) for bound in status.tries]
    recalls = [{None: "no result", True: "proved", False: "not proved"}[each] for each in status.recall_tries]
    if status.advice.kind == "testing":
        (recalls if status.advice.min_recall and recalls else outcomes)[-1:] = ["open"]
    kinds = ("", outcomes), (" at the recall", recalls)
    return [f"Try {number}{at}: {outcome}" for at, each in kinds for number, outcome in enumerate(each, 1)]


def agreement(status: Status) -> str | None:
    if not (found := status.agreement):
        return None
    figure = f"{percent(found.share, found.interval)} ({span(found.interval)}) of {count(found.rows, 'row')}"
    unsettled = f" Unsettled: {listing(found.disputed, 10)}." if found.disputed else ""
    return f"Two people gave the same label to {figure}.{unsettled}"


def about_batch(batch: Batch) -> str:
    if batch.drifted is None:
        return "It joins the pile. It was not tested for drift: it is small or hand-picked, or nothing is measured yet."
    if batch.drifted:
        return "It has drifted from the rows before it. The labels so far still teach, but measures start again on it."
    return "It has not drifted, so old and new are one population."


def render_batch(batch: Batch) -> Group:
    kinds = (f"About {kind.share:.0%}, such as {' | '.join(map(_shown, kind.items[:3]))}" for kind in batch.new_kinds)
    return Group(
        section(f"The last batch, of {count(batch.rows, 'row')}", about_batch(batch)),
        bullets("What is new in it", kinds),
    )


def _shown(item: Item) -> str:
    words = " ".join((item.example or "").split())
    if not words or (isinstance(item.id, str) and words.endswith(item.id)):  # a picture's id is the end of its path
        return id_name(item.id)
    return f"{item.id}: {words if len(words) <= 70 else words[:70] + '...'}"
