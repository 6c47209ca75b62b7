"""A tag that came late is unknown on the rows that were labelled before it.

Most tags come late only because no earlier row had them: a loop that declares none meets each by its first use. Were
they all unknown on the earlier rows, each would lose its negatives, and the figure its false alarms. So a tag that a
row brought is in doubt only where it has since been too common for that. One that was declared is always in doubt.
"""

import math
from dataclasses import dataclass

from shotcast.core.results import Label

IN_DOUBT = 0.1


@dataclass(frozen=True)
class Late:
    tag: Label
    born: int
    """The first event that knows of it."""
    chance: float
    """That no earlier row would have had it; 0 for a tag that was declared."""


def chance_of_none(rows: int, later: int, having: int) -> float:
    """That the rows `having` a tag all lie among the `later` ones, if the order of the rows is chance."""
    return math.prod((later - taken) / (rows - taken) for taken in range(having))
