"""The page on which suggested rows are labelled. It is the only page with a script, and works offline."""

import base64
import hashlib
from importlib.resources import files
from os import PathLike

from markupsafe import Markup

from shotcast.core.atomic import check_writable, write_text
from shotcast.core.spreadsheets import escaped
from shotcast.data.modality import modality_of
from shotcast.project.sheets import HEADER, ids_of
from shotcast.project.suggestions import Suggestions
from shotcast.report.html.pages import environment


def write_page(found: Suggestions, path: str | PathLike[str], sheet: str | None) -> None:
    check_writable(path)
    rows = found.lines()
    data = {
        "items": _items(found),
        "classes": list(map(str, found.classes)),
        "header": HEADER,
        "rows": [list(map(escaped, row)) for row in rows],
        "file": sheet or f"round-{found.round}.csv",
        "storage": "shotcast " + hashlib.sha256(ascii(rows).encode()).hexdigest()[:16],
    }
    script = (files(__package__) / "templates" / "labelling.js").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = environment().get_template("labelling.html")
    write_text(path, page.render(data=data, round=found.round, script=Markup(script), digest=digest))


def _items(found: Suggestions) -> list[dict[str, str | None]]:
    pool, rows = found.in_pile()
    if pool.examples is None:
        return [{"text": f"Row {name}", "picture": None} for name in ids_of(pool, rows)]
    modality = modality_of(pool.provenance.modality)
    previews = (modality.preview(pool.examples[row], 640) for row in rows)
    wording = "{} cannot be read" if modality.has_pixels else "{}"
    return [{"text": "" if each.picture else wording.format(each.text), "picture": each.picture} for each in previews]
