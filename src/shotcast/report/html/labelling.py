"""The page on which suggested rows are labelled. It is the only page with a script, and works offline."""

import base64
import hashlib
from importlib.resources import files
from os import PathLike

from markupsafe import Markup

from shotcast.choosing.suggesting import Suggestions
from shotcast.core.atomic import check_writable, write_text
from shotcast.core.spreadsheets import escaped
from shotcast.project.sheets import HEADER, ids_of, sheet_rows
from shotcast.report.html.examples import thumbnail
from shotcast.report.html.pages import environment


def write_page(found: Suggestions, path: str | PathLike[str], sheet: str | None) -> None:
    check_writable(path)
    pool, rows = found._pool, sheet_rows(found)
    items = []
    for row, name in zip(found.rows, ids_of(pool, found.rows), strict=True):
        text = f"Row {name}" if pool.examples is None else pool.examples[row]
        if pool.provenance.modality == "image" and pool.examples:
            picture = thumbnail(text, 640)
            items.append(
                {"text": f"{picture.text} cannot be read" if not picture.picture else "", "picture": picture.picture}
            )
        else:
            items.append({"text": text, "picture": None})
    data = {
        "items": items,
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
