"""A project's labelled rows, to try other encoders on."""

from dataclasses import replace

from shotcast.data.dataset import Dataset
from shotcast.project.project import Project


def fitted_rows(project: Project) -> Dataset:
    """Those of its classifier of this moment, with each picture where it is now."""
    emb = project.embeddings()
    data = emb.dataset.take(emb.split.fitted)
    assert data.ids is not None
    if not project.modality.has_pixels:
        return data
    return replace(data, examples=tuple(project.item(name).example or "" for name in data.ids.tolist()))
