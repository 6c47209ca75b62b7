"""Inner layers get a say where they help, and the figure allows for that choice."""

import numpy as np
import pytest

import shotcast
from shotcast import Embeddings, FewShotClassifier, InputError, Provenance

TAPPED = Provenance(encoder="toy", layer="auto", taps=(("final", 6), ("middle", 5), ("early", 4)))


def layered(rows, seed, strengths):
    """The layers are on other scales, and each tells the classes apart as well as its strength."""
    rng, means = np.random.default_rng(seed), np.random.default_rng(7).normal(size=(3, 15))
    codes = rng.integers(3, size=rows)
    features = means[codes] * np.repeat(strengths, (6, 5, 4)) + rng.normal(size=(rows, 15))
    return Embeddings(features * np.repeat([0.1, 30, 5], (6, 5, 4)) + 2, codes, provenance=TAPPED)


def test_an_inner_layer_that_knows_more_gets_a_say_and_the_result_says_what_it_added(tmp_path):
    emb, new = layered(200, 0, (0.3, 1.5, 0)), layered(1000, 1, (0.3, 1.5, 0))
    found, model, last = shotcast.validate(emb), FewShotClassifier().fit(emb), Embeddings(emb.features, emb.labels)
    assert emb.dimensions == 6 and "middle" in found.layers == model.layers_
    assert found.added["layers"] == pytest.approx(found.accuracy - shotcast.validate(last).accuracy)
    assert model.score(new) > 0.2 + FewShotClassifier().fit(last).score(new.features, new.labels)
    model.save(tmp_path / "model")
    assert (FewShotClassifier.load(tmp_path / "model").predict(new) == model.predict(new)).all()
    assert model.novelty(new).shape == (1000,) and not model.drift(new).detected
    with pytest.raises(InputError, match="--layer final"):
        model.predict(Embeddings(new.features, new.labels, provenance=TAPPED))


def test_inner_layers_of_noise_are_turned_off_and_are_not_needed_afterwards():
    emb, new = layered(200, 0, (0.8, 0, 0)), layered(300, 1, (0.8, 0, 0))
    model = FewShotClassifier().fit(emb)
    assert model.layers_ == () and model.provenance_.taps == () and shotcast.validate(emb).added == {"layers": 0}
    expected = FewShotClassifier().fit(emb.features, emb.labels).predict(new.features)
    assert (model.predict(new.features) == expected).all() and (model.predict(new) == expected).all()


def test_choosing_among_layers_of_noise_is_no_better_than_guessing():
    found = [FewShotClassifier().fit(layered(90, seed, (0, 0, 0))).measured_ for seed in range(20)]
    assert np.mean([each.accuracy - each.guessing for each in found]) < 0


def test_the_papers_verbs_keep_the_last_layer(tmp_path):
    (emb := layered(90, 0, (1, 1, 1))).save(tmp_path / "rows")
    stored = shotcast.load(tmp_path / "rows")
    assert stored.provenance.taps == TAPPED.taps and stored.take(slice(50)).dataset.features.whole.dimensions == 15
    assert shotcast.measure(stored).cdnv == shotcast.measure(Embeddings(emb.features, emb.labels)).cdnv
