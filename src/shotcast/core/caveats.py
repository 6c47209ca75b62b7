"""What a reader of a figure should know about it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, TypeAlias

About: TypeAlias = Literal[
    "rows",  # every figure that rests on these rows
    "input",  # how the rows were read or embedded; no figure is in doubt
    "classifier",
    "classes",
    "promise",
    "traffic",
    "forecast",
    "episodes",
    "curves",
    "geometry",
    "bounds",
    "training",
]


class Caveat(str):
    """A sentence, with a `kind` that code can test and the figure that it is `about`. The wording may change."""

    kind: str
    about: About

    def __new__(cls, kind: str, text: str, about: About = "rows") -> Caveat:
        caveat = super().__new__(cls, text)
        caveat.kind, caveat.about = kind, about
        return caveat

    def __reduce__(self) -> tuple[type, tuple[str, str, str]]:
        return Caveat, (self.kind, str(self), self.about)


TRAINING_ROWS = Caveat(
    "training_rows",
    "These rows include images that the encoder was trained on, so their accuracy flatters it.",
)


def gathered(*caveats: str) -> tuple[Caveat, ...]:
    """Each once, in order. A plain string, from a user or an old file, has the kind "note"."""
    return tuple(each if isinstance(each, Caveat) else Caveat("note", each) for each in dict.fromkeys(caveats))


def about(caveats: Iterable[str], *figures: About) -> list[Caveat]:
    return [caveat for caveat in gathered(*caveats) if caveat.about in figures]
