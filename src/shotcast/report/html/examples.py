"""A row as a page shows it: a little of its text, or a small picture."""

from shotcast.data.modality import Preview, modality_of
from shotcast.measuring.validation import Validation

_LETTERS, _PIXELS = 200, 128


def example(result: Validation, row: int) -> Preview:
    emb = result._embeddings
    if emb.examples is None:
        return Preview(f"row {row}" if emb.ids is None else f"id {emb.ids[row]}")
    preview = modality_of(result.provenance.modality).preview(emb.examples[row], _PIXELS)
    text = " ".join(preview.text.split())
    return Preview(text if len(text) <= _LETTERS else f"{text[:_LETTERS]}…", preview.picture)
