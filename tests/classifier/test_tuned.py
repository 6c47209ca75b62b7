"""A classifier that runs its own encoder, and tunes it."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from small_models import WORDS, questions, save_sentence_model

import shotcast
from shotcast import FewShotClassifier, InputError
from shotcast.cli import main
from shotcast.encoding import tuning

pytest.importorskip("sentence_transformers")


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return str(save_sentence_model(tmp_path_factory.mktemp("models") / "sentences", depth=3))


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(tuning, "_RATE", 1e-2)  # this encoder starts from random weights


@pytest.fixture(scope="module")
def tuned(encoder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tuning, "_RATE", 1e-2)
        return FewShotClassifier(encoder=encoder, tune=True).fit(*questions(60, 0), cache=False)


def test_texts_come_as_a_list_a_series_or_a_column_and_an_empty_one_is_named(encoder):
    pd = pytest.importorskip("pandas")
    texts, labels = questions(40, 0)
    forms = texts, pd.Series(texts, index=range(7, 47)), pd.DataFrame({"text": texts}), np.array(texts)[:, None]
    first, *others = (FewShotClassifier(encoder=encoder).fit(each, labels).predict_proba(each) for each in forms)
    np.testing.assert_allclose(others, [first] * 3, atol=1e-4)
    with pytest.warns(UserWarning, match="1 empty text: row 0"):
        gap = FewShotClassifier(encoder=encoder).fit([" ", *texts], ["lost", *labels])
    np.testing.assert_allclose(gap.predict_proba(texts), first, atol=1e-4)


def test_tuning_helps_and_its_figure_is_of_new_rows(tuned, encoder):
    new, frozen = questions(300, 1), FewShotClassifier(encoder=encoder).fit(*questions(60, 0))
    assert tuned.tuning_.kept and tuned.tuning_.cdnv_after < tuned.tuning_.cdnv_before
    assert tuned.score(*new) > frozen.score(*new) and tuned.score(*new) >= tuned.measured_.interval.low
    assert np.mean(tuned.novelty(new[0]) > tuned.novelty_threshold_) < 0.3 and not tuned.drift(new[0]).detected


def test_on_shuffled_labels_the_figure_is_that_of_guessing(encoder):
    texts, labels = questions(80, 2)
    model = FewShotClassifier(encoder=encoder, tune=True).fit(texts, np.random.default_rng(0).permutation(labels))
    assert model.measured_.interval.low < 0.5 and model.tuning_.tuned < 0.65
    assert model.tuning_.kept == bool(model.provenance_.tuning)


def test_a_last_tuning_that_goes_astray_does_not_ship_under_the_folds_figure(encoder, monkeypatch):
    def astray(rows, targets, *args, **options):
        found = tuning.tune(rows, targets, *args, **options)
        return found if len(rows) < 60 else replace(found, weights={k: 0 * w + 1 for k, w in found.weights.items()})

    monkeypatch.setattr("shotcast.classifier.tuned.tune", astray)
    model = FewShotClassifier(encoder=encoder, tune=True).fit(*questions(60, 0))
    assert not model.tuning_.kept and model.tuning_.tuned > model.tuning_.frozen == pytest.approx(
        model.measured_.accuracy
    )
    assert model.score(*questions(300, 1)) >= model.measured_.interval.low


def test_a_tuned_classifier_saves_and_exports(tuned, tmp_path):
    texts, _ = questions(40, 3)
    tuned.save(tmp_path / "model")
    tuned.export(tmp_path / "export")
    for path in ("model", "export"):
        stored = FewShotClassifier.load(tmp_path / path)
        np.testing.assert_allclose(stored.predict_proba(texts), tuned.predict_proba(texts), atol=1e-3)
        assert stored.tuning_ == tuned.tuning_


def test_features_of_the_frozen_encoder_are_embedded_again(tuned, encoder):
    texts, _ = questions(40, 3)
    assert (tuned.predict(shotcast.embed(texts, encoder)) == tuned.predict(texts)).all()


def test_no_figure_comes_from_the_rows_that_an_encoder_was_tuned_on(tuned, tmp_path):
    tuned.save(tmp_path / "model")
    (old, _), (new, _) = questions(60, 0), questions(30, 4)
    labels = np.random.default_rng(0).integers(2, size=90)
    model = FewShotClassifier(encoder=tmp_path / "model").fit(old, labels[:60])
    assert model.measured_ is None and model.novelty_threshold_ is None
    model = FewShotClassifier(encoder=tmp_path / "model").fit(old + new, labels)
    assert model.measured_.rows == 30 and "tuned_on_these_rows" in [each.kind for each in model.caveats_]
    model.save(tmp_path / "second")
    expected = model.predict(new)
    (tmp_path / "model").unlink()
    assert (FewShotClassifier.load(tmp_path / "second").predict(new) == expected).all()
    assert tuned.validate(old + new, [*questions(60, 0)[1], *questions(30, 4)[1]]).measured.rows == 30


def test_the_commands_tune_and_promise_on_test_rows(encoder, tmp_path):
    with open(tmp_path / "rows.csv", "w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *zip(*questions(120, 0), strict=True)])
    flags = [str(tmp_path / "rows.csv"), "--encoder", encoder, "--tune", "--test", "0.5"]
    assert main(["validate", *flags, "--json", str(tmp_path / "result"), "--html", str(tmp_path / "page")]) == 0
    found = shotcast.load_result(tmp_path / "result")
    assert found["tuning"]["kept"] and found["guarantee"]["rows"] == 60 and found["guarantee"]["error_bound"] < 0.3


def test_tags_are_tuned_and_get_their_names(encoder):
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(WORDS, 5)) for _ in range(260)]
    tags = [[word for word in ("card", "fee", "late") if word in text.split()] for text in texts]
    model = FewShotClassifier(encoder=encoder, tune=True).fit(texts[:60], tags[:60])
    assert model.tuning_.cdnv_after is None and model.measured_.rows == 60
    assert model.measured_.interval.low <= model.score(texts[60:], tags[60:]) > 0.8


def test_what_cannot_be_tuned_is_refused(encoder):
    texts, labels = questions(30, 0)
    with pytest.raises(InputError, match="cannot be tuned"):
        FewShotClassifier(encoder=lambda batch: [[len(text), 1] for text in batch], tune=True).fit(
            texts, labels, groups="none"
        )
    with pytest.raises(InputError, match="came as features"):
        FewShotClassifier(tune=True).fit(np.random.default_rng(0).normal(size=(30, 3)), labels)
