"""Which classes and rows each episode uses. A design depends on the labels, the groups and the seed."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, count, listing, whole_number
from shotcast.core.limits import check_limit
from shotcast.data.embeddings import Embeddings
from shotcast.data.split.units import Units

Ways: TypeAlias = int | Literal["all"]

_GROUPED = Caveat(
    Kind.GROUPED_EPISODES,
    "Rows are grouped: a class's labelled examples each come from a different group, "
    "queries come from other groups, and groups count equally whatever their size.",
)


@dataclass(frozen=True, eq=False)
class Design:
    """`episodes` tasks, each with `ways` classes, `shots` labelled rows a class and up to `queries` others to label.

    Episodes come in rounds. A round is a random partition of the classes, so it holds classes // ways episodes, and
    neighbouring rounds are scored on the same queries. In an `independent` design nothing is shared.
    """

    ways: int
    shots: int
    queries: int
    episodes: int
    seed: int
    independent: bool
    classes: np.ndarray
    """The codes of the classes that are large enough."""
    source: Units
    caveats: tuple[str, ...]

    @property
    def units(self) -> np.ndarray:
        """The rows, or the groups, in each of `classes`."""
        return self.source.counts[self.classes]

    @property
    def crossed(self) -> bool:
        """Whether some group spans classes."""
        return self.source.groups is not None

    @property
    def per_round(self) -> int:
        return len(self.classes) // self.ways

    @property
    def window(self) -> int:
        """How many rows of a class are scored: its queries, and spares for those that fall in the support."""
        return min(int(self.units.max()), self.queries + self.shots)


def plan(
    embeddings: Embeddings,
    *,
    ways: Ways,
    shots: int,
    seed: int,
    queries: int = 100,
    episodes: int = 1,
    independent: bool = False,
    smallest_class: int = 0,
) -> Design:
    """Check a setting against the data. A shared design's episodes are rounded up to whole rounds.

    Classes under `smallest_class` rows are left out, so that several shot counts can use the same classes.
    """
    shots, queries = whole_number("shots", shots), whole_number("queries", queries)
    episodes, seed = whole_number("episodes", episodes), whole_number("seed", seed, least=0)
    check_limit("episodes", episodes)
    wanted = count_ways(ways, len(embeddings.classes))
    if wanted > len(embeddings.classes):
        raise InputError(
            f"ways={ways} is more than the {len(embeddings.classes):,} classes in the data. "
            'Use fewer ways or "all", or forecast it.'
        )

    source = embeddings.units
    smallest_class = max(smallest_class, shots + 1)
    classes = np.flatnonzero(source.counts >= smallest_class)
    needed = 2 if ways == "all" else wanted
    if len(classes) < needed:
        most = int(np.sort(source.counts)[-needed]) - 1
        remedy = f"Use shots={most} or fewer, or forecast it" if most else f"Label more {source.noun}s of each class"
        raise InputError(
            f"shots={shots} needs {needed} classes with at least {shots + 1:,} {source.noun}s each, so that one is "
            f"left to test on, and the data has {len(classes)}. {remedy}.{on_copies(embeddings)}"
        )

    caveats = []
    small = [embeddings.classes[code] for code in np.flatnonzero(source.counts < smallest_class)]
    if small:
        which = f"{count(len(small), 'class', 'classes')} ({listing(small, 10)})"
        text = f"Left out for having fewer than {smallest_class:,} {source.noun}s: {which}."
        caveats.append(Caveat(Kind.CLASSES_LEFT_OUT, text))
    if source.bounds is not None:
        caveats.append(_GROUPED)
    ways = min(wanted, len(classes))
    if not independent:
        episodes += -episodes % (len(classes) // ways)
    return Design(ways, shots, queries, episodes, seed, independent, classes, source, tuple(caveats))


def on_copies(embeddings: Embeddings) -> str:
    """The end of a message about too few rows, where grouping copies has made them fewer."""
    if all(caveat.kind != Kind.COPIES_GROUPED for caveat in embeddings.split.caveats):
        return ""
    return " Copies and near-copies count as one group. If traffic repeats these very items, give --group none."


def usual_ways(embeddings: Embeddings, shots: int) -> Ways:
    """5, as in papers, unless there are so few classes that the task at hand is surely all of them."""
    return 5 if np.count_nonzero(embeddings.units.counts > whole_number("shots", shots)) >= 10 else "all"


def count_ways(ways: Ways, classes: int) -> int:
    """`ways` as a number."""
    if not isinstance(ways, str):
        return whole_number("ways", ways, least=2)
    if ways != "all":
        raise InputError(f'ways must be a whole number of at least 2 or "all", not {ways!r}.')
    return classes
