"""Projects that run a real encoder: its inner layers, and its tuning."""

import numpy as np
import pytest
from small_models import WORDS, save_sentence_model

import shotcast
from shotcast import FewShotClassifier, InputError, Project
from shotcast.encoding import tuning


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return str(save_sentence_model(tmp_path_factory.mktemp("models") / "sentences", depth=3))


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(tuning, "_RATE", 1e-2)  # this encoder starts from random weights


def questions(rows, seed):
    """The class is whether "lost" comes before "card", which a mean over untrained tokens hardly shows."""
    rng, others = np.random.default_rng(seed), [word for word in WORDS if word not in ("lost", "card")]
    first = rng.random(rows) < 0.5
    texts = [" ".join([*("lost", "card")[:: 1 if each else -1], *rng.choice(others, 6)]) for each in first]
    return texts, np.where(first, "lost", "found").tolist()


def label(project, truth, count):
    for item in project.next(count):
        project.label(item.id, truth[item.example])


def test_inner_layers_come_by_default_and_search_keeps_to_the_last(encoder, tmp_path):
    texts, labels = questions(150, 0)
    projects = Project(tmp_path / "all", encoder), Project(tmp_path / "last", encoder, layer="final")
    for project in projects:
        project.add(texts)
    found = [[item.id for item in project.search("lost fee", meaning=True, count=5)] for project in projects]
    assert found[0] == found[1]
    for project, taps in zip(projects, (3, 0), strict=True):
        label(project, dict(zip(texts, labels, strict=True)), 60)
        project.add(questions(20, 1)[0])
        emb, model = project.embeddings(), Project(project.folder).classifier()
        assert len(emb.provenance.taps) == taps
        np.testing.assert_allclose(emb.features, shotcast.embed(list(emb.examples), encoder).features, atol=1e-5)
        assert project.guess("card lost").label == model.predict(["card lost"])[0]


def test_a_tuned_classifier_as_the_encoder_is_never_measured_on_its_own_rows(encoder, tmp_path):
    (old, old_labels), (new, new_labels) = questions(60, 0), questions(150, 4)
    FewShotClassifier(encoder=encoder, tune=True).fit(old, old_labels).save(tmp_path / "tuned")
    Project(tmp_path / "project", tmp_path / "tuned").add(old + new[:120])
    (tmp_path / "tuned").unlink()
    (project := Project(tmp_path / "project")).add(new[120:])
    label(project, dict(zip(old + new, old_labels + new_labels, strict=True)), 210)
    emb = project.embeddings()
    fair = {text for text, role in zip(emb.examples, emb.roles, strict=True) if role == "random"}
    assert len(fair) > 30 and fair.isdisjoint(old) and emb.dataset.tuned_on.sum() == 60
    project.classifier().save(tmp_path / "model")
    assert FewShotClassifier.load(tmp_path / "model").score(*questions(100, 5)) > 0.8


def test_another_encoder_takes_over_a_pile_that_the_first_cannot_read(encoder, tmp_path):
    texts = [f"карта потеряна {'да ' * row}" for row in range(12)]
    with pytest.raises(InputError, match="cannot read the script"):
        Project(tmp_path / "project", encoder).add(texts)
    assert Project(tmp_path / "project").status().rows["not embedded"] == 12
    project = Project(tmp_path / "project", lambda batch: [[len(text), 1] for text in batch])
    assert project.add(texts) == list(range(12)) and project.status().rows["not embedded"] == 0
