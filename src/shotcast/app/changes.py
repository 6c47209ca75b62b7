"""The changes that a page sends. Each has a key, so that sending it again does no harm."""

from typing import Any, Literal

from pydantic import BaseModel

from shotcast.core.errors import count
from shotcast.core.results import Label
from shotcast.data.checks import as_text
from shotcast.data.tags import TagSet
from shotcast.project.project import Project


class Change(BaseModel):
    key: str
    tab: str
    kind: Literal["label", "skip", "rename", "describe", "undo", "redo"]
    by: str = ""
    ids: list[str] = []
    label: str | list[str] = ""
    seen: list[str] | None = None
    """With a list of tags, those that were on the screen. Any that came meanwhile is unknown on these rows."""
    adding: bool = False
    """Whether the rows keep their other tags."""
    text: str = ""
    """A new name, a description, or the key of the change to undo or redo."""
    since: int | None = None
    """For one that is late, the last event that the page knew of when it was made."""


def names_in(project: Project) -> dict[str, Label]:
    """A page knows only texts, and a class may be a number."""
    return {as_text(each.name): each.name for each in project.classes()}


def as_sent(label: Label | list[Label] | None) -> str | list[str] | None:
    if isinstance(label, list):
        return list(map(as_text, label))
    return None if label is None else as_text(label)


def apply(project: Project, change: Change) -> str | None:
    """Gives a note, if the change was not taken whole."""
    with project.once(change.key, sender=change.tab) as new:
        known, by = names_in(project), change.by
        label: Any = change.label
        if isinstance(label, list):
            unseen = () if change.seen is None else known.keys() - change.seen
            label = TagSet.of((known.get(tag, tag) for tag in label), map(known.get, unseen))
        label = known.get(label, label)
        match change.kind if new else None:
            case "label":
                taken = project.label_many(
                    change.ids, label, by=by, adding=change.adding, since=change.since, sender=change.tab
                )
                if left := len(set(change.ids)) - taken:
                    return f"{count(left, 'row')} had a newer label by the time that yours arrived. The newer stands."
            case "skip":
                for id in change.ids[:1]:
                    project.skip(id, by=by)
            case "rename":
                project.rename(label, known.get(change.text, change.text), by=by)
            case "describe":
                project.describe(label, change.text, by=by)
            case "undo":
                project.undo(key=change.text)
            case "redo":
                project.redo(key=change.text)
    return None
