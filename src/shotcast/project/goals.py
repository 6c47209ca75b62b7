"""What a project is to prove: a target, or classes' recalls. A recall's threshold is set on the test rows, which can
then prove nothing else, so it is one or the other."""

from collections.abc import Iterable
from typing import Any

from shotcast.core.errors import InputError, fraction
from shotcast.core.results import Label
from shotcast.data.checks import as_text
from shotcast.measuring.thresholds import Aim, as_aims
from shotcast.project.history import History, as_name
from shotcast.project.store import Store


def checked(target: Any, min_recall: Any) -> tuple[float | None, dict[Label, float]]:
    recalls = {as_name(aim.label): aim.least for aim in as_aims(min_recall, None)}
    if recalls and target is not None:
        raise InputError("The same test rows cannot prove both a target and a recall. Ask for one of the two.")
    return None if target is None else fraction("target", target), recalls


def set_goal(store: Store, target: float | None, recalls: dict[Label, float]) -> None:
    """It takes the place of the goal before."""
    with store.writing():
        if (target, recalls) != (store.setting("target"), recalls_of(store)):
            stored = [store.last_event, list(recalls.items())] if recalls else None
            store.set(target=target, min_recall=stored, advice=None)


def recalls_of(store: Store, past: History | None = None) -> dict[Label, float]:
    stored = store.setting("min_recall")
    return named(stored, past or History(store)) if stored else {}


def named(stored: list[Any], past: History) -> dict[Label, float]:
    """Recalls that were asked for at some event, under their classes' present names. In a merge the higher stands."""
    (since, pairs), found, spelled = stored, dict[Label, float](), {as_text(name): name for name in past.classes}
    for old, least in pairs:
        name = past.renamed([old], since)[0]
        name = spelled.setdefault(as_text(name), name)
        found[name] = max(least, found.get(name, 0))
    return found


def aims_among(recalls: dict[Label, float], classes: Iterable[Label]) -> tuple[Aim, ...]:
    known = set(map(as_text, classes))
    return tuple(Aim(name, "recall", least) for name, least in recalls.items() if as_text(name) in known)
