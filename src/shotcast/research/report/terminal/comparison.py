"""A ranking."""

from rich.console import Group

from shotcast.core.errors import count
from shotcast.report.terminal.style import bullets, section, table, text
from shotcast.report.wording import head_name, percent, span
from shotcast.research.comparison import Comparison
from shotcast.research.report import answers


def render_comparison(result: Comparison) -> Group:
    best, rows = result.order[0], []
    for found in result.candidates:
        behind = ""
        if found.name != best:
            gap = result.gap(best, found.name)
            behind = answers.gap_points(gap).replace(" points", "")
            if gap.tied:
                behind += ", a tie"
        accuracy = percent(found.accuracy, found.interval), span(found.interval)
        rows.append((found.name, *accuracy, behind, f"{found.cdnv:.3g}", f"{found.directional_cdnv:.3g}"))
    header = ["", "accuracy", "95% interval", "points behind", "CDNV", "directional"]
    ties = [f"{gap.first} and {gap.second}" for gap in result.gaps if gap.tied and gap.first != best]
    return Group(
        section(
            f"Measured with {count(result.shots, 'label')} a class, {answers.task(result.ways, result.classes)}, "
            f"{head_name(result.head)} head",
            answers.comparison_answer(result),
            "",
            table(rows, header, right=range(1, 6)),
            f"Also tied: {'; '.join(ties)}." if ties else None,
            text(
                f"Intervals are for {answers.INTERVAL_NAMES[result.over]}. Gaps are paired on the same "
                f"{result.episodes:,} episodes, and allow for {count(len(result.gaps), 'comparison')}.",
                "dim",
            ),
        ),
        bullets("Caveats", result.caveats),
    )
