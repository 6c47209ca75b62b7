"""Label Studio's exports. Its CSV and JSON-MIN are plain tables, and its JSON is made into the same."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from shotcast.data.read.table import Table

BOOKKEEPING = ("annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement")


def flattened(record: Any) -> Iterator[Any]:
    """A task gives a row for each annotation, with a column for each set of choices. Any other record stays."""
    if not (isinstance(record, dict) and isinstance(record.get("data"), dict) and "annotations" in record):
        yield record
        return
    row = {"id": record.get("id"), "annotation_id": None} | record["data"]
    answers = [each for each in _records(record["annotations"]) if not each.get("was_cancelled")]
    for answer in [each for each in answers if each.get("ground_truth")] or answers or [{}]:
        results = [each for each in _records(answer.get("result")) if each.get("type") == "choices"]
        choices = {f"{each.get('from_name', 'choice')}": each.get("value") for each in results}
        yield row | {"annotation_id": answer.get("id", 0) if answer else None} | choices


def _records(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def is_export(table: Table) -> bool:
    return "annotation_id" in table.columns or {"annotator", "lead_time"} <= table.columns.keys()


def served_paths(address: str) -> list[str]:
    """Where the file behind a picture's address may be: its path under local storage, or its name if uploaded."""
    if local := re.search(r"/data/local-files/?\?d=([^&]+)", address):
        return [unquote(local[1]), unquote(local[1]).rpartition("/")[2]]
    if upload := re.search(r"/data/upload/(?:\d+/)?([^?/]+)$", address):
        return [unquote(upload[1]), re.sub(r"^[0-9a-f]{8}-", "", unquote(upload[1]))]
    return []
