"""A ranking."""

from rich.console import Group

from shotcast.core.errors import count
from shotcast.report.terminal.ranking import render_ranking
from shotcast.report.terminal.style import bullets, section, table, text
from shotcast.report.wording import percent, span
from shotcast.research.comparison import Comparison
from shotcast.research.report import answers


def render_comparison(result: Comparison) -> Group:
    return Group(
        render_ranking(result.classifiers) if result.classifiers else Group(),
        _episodes(result) if result.candidates else Group(),
        bullets("Caveats", [each for each in result.caveats if each not in answers.on_episodes(result)]),
    )


def _episodes(result: Comparison) -> Group:
    best, rows = result.candidates[0].name, []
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
    return section(
        answers.episodes_title(result),
        answers.disagreement(result) if result.classifiers else answers.comparison_answer(result),
        table(rows, header, right=range(1, 6)),
        f"Also tied: {'; '.join(ties)}." if ties else None,
        text(
            f"Intervals are for {answers.INTERVAL_NAMES[result.over]}. Gaps are paired on the same "
            f"{result.episodes:,} episodes, and allow for {count(len(result.gaps), 'comparison')}.",
            "dim",
        ),
        *(text(f"Note: {each}", "dim") for each in answers.on_episodes(result)),
    )
