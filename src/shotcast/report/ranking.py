"""What is said of several classifiers on the same rows, on a terminal and on a page."""

from shotcast.core.errors import count, listing
from shotcast.measuring.paired import Paired
from shotcast.measuring.ranking import Ranking, Win
from shotcast.report.wording import label_name


def ranking_answer(found: Ranking) -> str:
    best, *tied = found.leaders
    if not found.pairs:
        return f"Only {best.name} could be ranked."
    if not tied:
        return f"{best.name} is best, ahead of {found.pairs[0].second} by {points(found.pairs[0], ' points')}."
    answer = f"There is no clear winner: these rows cannot tell {best.name} from {listing(each.name for each in tied)}."
    if found.on == "test":
        return f"{answer} More test rows may."
    sizes = sorted(each.dimensions for each in found.leaders)
    if sizes[0] == sizes[-1]:
        return f"{answer} They are of one size, so take {best.name}, unless another is faster."
    return f"{answer} Take {found.advised}, which is smaller: {sizes[0]:,} dimensions against {sizes[-1]:,}."


def points(pair: Paired, unit: str = "") -> str:
    return f"{100 * pair.difference:.1f}{unit} ({100 * pair.interval.low:.1f} to {100 * pair.interval.high:.1f})"


def ranking_title(found: Ranking) -> str:
    if found.on == "test":
        return f"The classifiers, on {count(found.rows, 'test row')} new to all"
    return f"Your classifier with each, on {count(found.rows, 'row')} when left out"


def ranking_note(found: Ranking) -> str:
    limit = "This is no promise." if found.on == "test" else "Unlabelled and test rows take no part."
    return f"Gaps are paired row for row, and allow for {count(len(found.pairs), 'comparison')}. {limit}"


def shown_row(win: Win) -> str:
    words = " ".join((win.example or "").split())
    if not words or words.endswith(str(win.id)):
        return str(win.id)
    return f"{win.id}: {words}" if len(words) <= 60 else f"{win.id}: {words[:60]}..."


def taken_for(win: Win) -> str:
    return "; ".join(dict.fromkeys(map(label_name, win.predicted.values())))
