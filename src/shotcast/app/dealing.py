"""Rows for each open tab. A project knows people, and one person may have several tabs."""

import threading
import time
from typing import NamedTuple

from shotcast.data.checks import as_text
from shotcast.project.project import Project
from shotcast.project.status import Item

_GONE = 10
"""Seconds of silence, after which a tab's rows may go to another."""


class _Hand(NamedTuple):
    by: str
    ids: set[str]
    time: float


class Dealer:
    def __init__(self, project: Project) -> None:
        self._project, self._hands, self._lock = project, dict[str, _Hand](), threading.Lock()

    def deal(self, tab: str, by: str, holding: list[str], wanted: int) -> tuple[list[str], list[Item]]:
        """Which of its rows the tab is to keep, and up to `wanted` more."""
        with self._lock:
            now = time.monotonic()
            self._hands = {name: hand for name, hand in self._hands.items() if name != tab and now - hand.time < _GONE}
            others = {id for hand in self._hands.values() if hand.by == by for id in hand.ids}
            out = set(map(as_text, self._project.unanswered(others.union(holding), by=by)))
            kept = [id for id in holding if id in out]
            offered = self._project.next(len(out) + wanted, by=by) if wanted else []
            new = [item for item in offered if as_text(item.id) not in out][:wanted]
            if not kept and not new:  # a tab that is left open must not hold up the end of a test
                new = [item for item in offered if as_text(item.id) not in holding][-1:]
            self._hands[tab] = _Hand(by, {*kept, *(as_text(item.id) for item in new)}, time.monotonic())
            return kept, new
