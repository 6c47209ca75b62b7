"""Projects that run a real encoder: its inner layers, and its tuning."""

import numpy as np
import pytest
from small_models import questions, save_sentence_model

import shotcast
from shotcast import FewShotClassifier, InputError, Project
from shotcast.cli import main
from shotcast.data.modality import TEXTS
from shotcast.encoding import tuning
from shotcast.encoding.tuned import row_keys


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return str(save_sentence_model(tmp_path_factory.mktemp("models") / "sentences", depth=3))


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    """Its last layer has lost most of what tells the classes apart."""
    return str(save_sentence_model(tmp_path_factory.mktemp("models") / "narrow", depth=3, width=4))


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(tuning, "_RATE", 1e-2)  # this encoder starts from random weights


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


def tuned_project(folder, encoder, truth, **options):
    (project := Project(folder, encoder, **options)).add(list(truth))
    label(project, truth, 120)
    return project, project.tune()


def test_a_tuned_project_is_measured_proved_and_shipped_with_its_tuning(narrow, tmp_path):
    truth, fresh = dict(zip(*questions(600, 0), strict=True)), questions(300, 5)
    project, found = tuned_project(tmp_path / "project", narrow, truth, layer="final")
    assert found.kept and found.tuned > found.frozen + 0.1 and found.cdnv_after < found.cdnv_before

    label(project := Project(project.folder), truth, 20)
    status, emb = project.status(), project.embeddings()
    fair = [text for text, role in zip(emb.examples, emb.roles, strict=True) if role == "random"]
    assert status.validation.measured.rows == len(fair) and not status.advice.tune
    assert not np.isin(row_keys(TEXTS, fair), project.model().tuned.keys).any()
    assert np.mean([project.guess(text).label == name for text, name in list(zip(*fresh, strict=True))[:20]]) > 0.8

    project.prove(60)
    label(project, truth, 60)
    (model := project.classifier()).save(tmp_path / "model")
    true = FewShotClassifier.load(tmp_path / "model").score(*fresh)
    assert true in status.validation.measured.interval and 0.75 < 1 - model.guarantee_.error_bound < true

    label(project, truth, 60)
    project.tune()
    assert project.status().comparison.second_accuracy > 0.8  # the proved one keeps the tuning that it had
    assert len(list((tmp_path / "project" / "weights").iterdir())) == 1


def test_tuning_on_labels_that_mean_nothing_flatters_no_figure(encoder, tmp_path):
    texts, labels = questions(400, 0)
    truth = dict(zip(texts, np.random.default_rng(0).permutation(labels).tolist(), strict=True))
    project, _ = tuned_project(tmp_path / "project", encoder, truth)
    assert project.status().validation.measured.interval.low < 0.5


def test_a_project_of_tags_tunes(encoder, tmp_path):
    truth = {text: [name, *["fee"] * ("fee" in text)] for text, name in zip(*questions(400, 0), strict=True)}
    project, found = tuned_project(tmp_path / "project", encoder, truth, several=True, layer="final")
    assert found.kept and project.classifier().predict(["lost card fee"]) == [["fee", "lost"]]


def test_the_curve_counts_no_tags_name_as_a_label(encoder, tmp_path):
    truth = {text: [name, *["fee"] * ("fee" in text)] for text, name in zip(*questions(300, 0), strict=True)}
    (project := Project(tmp_path / "project", encoder, several=True)).add(list(truth))
    label(project, truth, 100)
    growth = project.status().validation.growth
    assert (growth.now.rows, growth.chosen, growth.earlier[0][0]) == (100, 3, 25)


def test_advice_suggests_tuning_where_the_curve_is_flat_and_the_commands_follow_it(narrow, tmp_path, capsys):
    truth, folder = dict(zip(*questions(500, 0), strict=True)), str(tmp_path / "project")
    (project := Project(folder, narrow, target=0.95, layer="final")).add(list(truth))
    with pytest.raises(InputError, match="no classifier yet"):
        project.tune()
    label(project, truth, 400)
    assert project.status().advice.tune and main(["status", folder, "--tune"]) == 0
    assert "The tuned encoder is kept" in capsys.readouterr().out
    assert main(["validate", folder, "--json", str(tmp_path / "found.json")]) == 0
    reported = shotcast.load_result(tmp_path / "found.json")
    assert reported["measured"]["accuracy"] == project.status().validation.measured.accuracy


def test_features_cannot_be_tuned(tmp_path):
    (project := Project(tmp_path)).add(np.eye(5))
    with pytest.raises(InputError, match="cannot be tuned"):
        project.tune()
