import numpy as np
import pytest
from synthetic import Population

from shotcast import Project


class Desk:
    """A project on made-up rows, with the true labels standing in for a person."""

    def __init__(self, folder, rows=900, noise=1.0, classes=5, seed=0, **settings):
        self.population, self.rng = Population(classes + 3, noise=noise, dimensions=16), np.random.default_rng(seed)
        self.classes, self.truth = classes, {}
        self.project = Project(folder, seed=seed, **settings)
        self.features, self.ids = self.add(rows)

    def draw(self, rows, new=0):
        emb = self.population.draw(self.rng, rows)
        old, fresh = (
            self.rng.permutation(np.flatnonzero(side)) for side in (emb.codes < self.classes, emb.codes >= self.classes)
        )
        kept = self.rng.permutation(np.append(old[: rows - new], fresh[:new]))
        return emb.features[kept], [f"c{code}" for code in emb.codes[kept]]

    def add(self, rows, new=0):
        features, labels = self.draw(rows, new)
        ids = self.project.add(features)
        self.truth |= dict(zip(ids, labels, strict=True))
        return features, ids

    def label(self, count, by=None):
        items = self.project.next(count, by=by)
        for item in items:
            self.project.label(item.id, self.truth[item.id], by=by)
        return [item.id for item in items]

    def roles(self):
        emb = self.project.embeddings()
        return dict(zip(emb.ids.tolist(), emb.roles.tolist(), strict=True))


@pytest.fixture
def desk(tmp_path):
    return lambda **options: Desk(tmp_path / "project", **options)
