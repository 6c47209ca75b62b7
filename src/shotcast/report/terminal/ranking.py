"""Several classifiers on the same rows, on the screen."""

from rich.console import Group

from shotcast.measuring.ranking import Ranking
from shotcast.report.ranking import points, ranking_answer, ranking_note, ranking_title, shown_row, taken_for
from shotcast.report.terminal.style import section, table, text
from shotcast.report.wording import label_name, percent, span


def render_ranking(found: Ranking) -> Group:
    best = found.order[0]
    behind = {
        pair.second: [points(pair) + ("" if pair.better else ", a tie"), f"{pair.only_second:,} / {pair.only_first:,}"]
        for pair in found.pairs
        if pair.first == best
    }
    rows = [
        (each.name, percent(each.accuracy, each.interval), span(each.interval), *behind.get(each.name, ("", "")))
        for each in found.standings
    ]
    ties = [f"{pair.first} and {pair.second}" for pair in found.pairs if not pair.better and pair.first != best]
    wins = (
        section(
            f"Some rows that only {name} gets right",
            table(
                [(shown_row(win), label_name(win.label), taken_for(win)) for win in some],
                ["", "label", "else taken for"],
            ),
        )
        for name, some in found.wins.items()
        if some
    )
    return Group(
        section(
            ranking_title(found),
            ranking_answer(found),
            "",
            table(rows, ["", found.figure, "95% interval", "points behind", "rows won / lost"], right=range(1, 5)),
            f"Also tied: {'; '.join(ties)}." if ties else None,
            text(ranking_note(found), "dim"),
        ),
        *wins,
    )
