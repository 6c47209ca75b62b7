"""Which column holds the labels, or which columns hold a tag each."""

from collections.abc import Collection

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError
from shotcast.data.read import label_studio, names
from shotcast.data.read.names import like, plain_name, quoted
from shotcast.data.read.table import NoLabelsError, Table, cell_kind
from shotcast.data.read.tag_tables import is_yes_or_no
from shotcast.data.rows import Layout

_DATE = r"\d{1,4}[-./]\d\d?[-./]\d{1,4}([ T].*)?"


def label_columns(table: Table, layout: Layout, taken: Collection[str]) -> tuple[list[str], list[Caveat]]:
    if layout.label is not None:
        return table.matching(str(layout.label), "--label"), []
    free = [name for name in table.columns if name not in taken]
    is_pile = layout.pile and layout.labelled is None and layout.unlabelled is None
    for usual in names.LABELS:
        found = [name for name in table.called(usual) if name in free]
        found = [name for name in found if plain_name(name) != "y" or table.kind(name) != "number"]
        if is_pile and usual != names.LABELS[0]:  # a `category` that every row has would leave none to label
            found = [name for name in found if plain_name(name) != "tags" and _has_gaps(table, name, layout)]
        if len(found) > 1:
            raise table.which("labels", "--label", found)
        if found:
            return found, []
    if len(table.columns) == 1 and free and not table.called(names.TEXTS):
        return free, []
    return _by_content(table, layout, free, is_pile)


def _has_gaps(table: Table, name: str, layout: Layout) -> bool:
    cells = table.cells(name).tolist()
    return bool(layout.no_label) or table.noun == "array" or "empty" in map(cell_kind, cells)


def _by_content(table: Table, layout: Layout, free: list[str], is_pile: bool) -> tuple[list[str], list[Caveat]]:
    if exported := label_studio.is_export(table):
        free = [name for name in free if name not in label_studio.BOOKKEEPING]
    elif "other" in map(table.kind, table.called(["annotations"])):
        raise InputError(f"{table.path} nests its labels in 'annotations'. Export it as CSV, and give that.")
    series = {name for name in names.numbered(free) if not like(name, names.MADE_UP)}
    found = [name for name in free if name not in series and not table.mostly(name, _DATE)]
    found = [name for name in found if table.repeats(name) or (exported and table.kind(name) == "other")]
    likely = [name for name in found if not like(name, names.BOOKKEEPING, *names.TEXTS, *names.IMAGES)]
    if len(likely) == 1 and (exported or (like(likely[0], names.MADE_UP) and not is_pile)):
        return likely, []
    tags = [] if is_pile else _tag_columns(table, free)
    if len(tags) > 1 and set(likely) <= set(tags):
        return tags, [Caveat(Kind.LABELS_GUESSED, f"Each column of yes and no was taken as a tag: {quoted(tags)}.")]
    if len(likely) == 1 and table.kind(likely[0]) == "text" and not is_pile:
        note = f"The labels were taken from {likely[0]!r}, the only {table.noun} that looks like them."
        return likely, [Caveat(Kind.LABELS_GUESSED, note)]
    if layout.labelled is None:
        found = [name for name in found if not like(name, names.GROUP, *names.IDS)]
        note = f"The rows were taken as unlabelled. If they have labels, give --label one of {quoted(found)}."
        return [], [Caveat(Kind.NO_LABELS, note)] if found else []
    if found:
        raise table.which("labels", "--label", found)
    raise NoLabelsError(
        f"Found no labels in {table.path}, which holds {quoted(table.columns)}. "
        f"Give --label the {table.noun} that has them, or a file with one label for each row."
    )


def _tag_columns(table: Table, free: list[str]) -> list[str]:
    """The columns of yes and no, unless they could be features."""
    free = [name for name in free if not like(name, names.BOOKKEEPING, names.EMBEDDING, names.MADE_UP, r"\d+")]
    tags = [name for name in free if is_yes_or_no(table, name)]
    rest = [name for name in table.columns if name not in tags and not like(name, names.BOOKKEEPING)]
    measured = any(table.kind(name) in ("whole", "number") and name in free for name in rest)
    return tags if table.called((*names.TEXTS, *names.IMAGES)) or not measured else []
