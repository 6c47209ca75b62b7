"""The ladder on one screen."""

import math

from rich.console import Group
from rich.text import Text

from shotcast.report.terminal.style import bullets, section, table, text
from shotcast.report.wording import magnitude
from shotcast.research.report.answers import KINDS, classes_advice
from shotcast.research.theory.results import Bound, Ladder, Rung


def _row(rung: Rung) -> list[Text]:
    # Fractions, since percentages would share the column with numbers like 4e8. Bounds are rounded up.
    rounded = math.ceil if rung.kind in ("guaranteed", "sample_bound") else round
    value = magnitude(rung.log10) if rung.value > 1 else f"{rounded(1000 * rung.value) / 1000:.3f}"
    style = "dim" if rung.vacuous else "bold" if rung.kind == "guaranteed" else ""
    note = f"vacuous; {rung.note}" if rung.vacuous else rung.note
    return [text(cell, style) for cell in (rung.name, value, KINDS[rung.kind], note)]


def _terms(theorem: Bound | None) -> Group:
    if theorem is None:
        return Group()
    terms = [f"{term.replace('_', ' ')} {magnitude(log10)}" for term, log10 in theorem.log10_terms.items()]
    return section(f"{theorem.name}, term by term", " + ".join(terms))


def render_ladder(ladder: Ladder) -> Group:
    rungs = table(map(_row, ladder.rungs), header=("", "error", "kind", "note"), right=(1,))
    for column in rungs.columns[:3]:
        column.no_wrap = True
    conditions = dict.fromkeys(condition for each in ladder.certificates for condition in each.conditions)
    title = f"{ladder.ways:,}-way {ladder.shots:,}-shot error"
    if any(rung.pair_value is not None for rung in ladder.rungs):  # bare numbers have no head
        title += f", {ladder.head} head"
    return Group(
        section(title, rungs, *map(classes_advice, ladder.certificates)),
        _terms(ladder.theorem),
        bullets("The guarantees hold if", conditions),
        bullets("Caveats", ladder.caveats),
    )
