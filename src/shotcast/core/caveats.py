"""What a reader of a figure should know about it."""

from __future__ import annotations

from collections.abc import Iterable

from shotcast.core.kinds import About, Kind

_KINDS = {kind.value: kind for kind in Kind}


class Caveat(str):
    """A sentence, with a `kind` that code can test and the figure that it is `about`. The wording may change."""

    kind: str
    about: About

    def __new__(cls, kind: str, text: str, about: About | None = None) -> Caveat:
        """A stored caveat keeps the kind and the figure that it was stored with."""
        caveat = super().__new__(cls, text)
        caveat.kind = _KINDS.get(kind, kind)
        caveat.about = about or _KINDS.get(kind, Kind.NOTE).about
        return caveat

    def __reduce__(self) -> tuple[type, tuple[str, str, str]]:
        return Caveat, (str(self.kind), str(self), self.about)


TRAINING_ROWS = Caveat(
    Kind.TRAINING_ROWS, "These rows include images that the encoder was trained on, so their accuracy flatters it."
)


def gathered(*caveats: str) -> tuple[Caveat, ...]:
    """Each once, in order. A plain string, from a user or an old file, has the kind "note"."""
    return tuple(each if isinstance(each, Caveat) else Caveat(Kind.NOTE, each) for each in dict.fromkeys(caveats))


def about(caveats: Iterable[str], *figures: About) -> list[Caveat]:
    return [caveat for caveat in gathered(*caveats) if caveat.about in figures]
