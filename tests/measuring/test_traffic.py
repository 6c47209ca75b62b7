import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from synthetic import Population

from shotcast import Embeddings, FewShotClassifier, Unlabelled

POPULATION = Population(9, noise=0.6)


def traffic(rng, rows, new=0):
    """Rows of eight classes, then `new` of a ninth."""
    emb = POPULATION.draw(rng, max(rows, new))
    return emb.take(
        np.append(rng.permutation(np.flatnonzero(emb.codes < 8))[:rows], np.flatnonzero(emb.codes == 8)[:new])
    )


@pytest.mark.parametrize("offset", [0, 1e6])
def test_novelty_ranks_a_new_class_first_and_flags_one_ordinary_row_in_twenty(offset):
    rng = np.random.default_rng(0)
    emb, batch = traffic(rng, 800), traffic(rng, 3000, new=300)
    model = FewShotClassifier().fit(emb.features + offset, emb.labels)
    novelty = model.novelty(batch.features + offset)
    assert roc_auc_score(batch.labels == 8, novelty) > 0.85
    assert np.mean(novelty[:3000] > model.novelty_threshold_) == pytest.approx(0.05, abs=0.02)


def test_a_row_that_is_sure_but_unlike_any_other_is_not_accepted():
    rng = np.random.default_rng(0)
    model = FewShotClassifier("ncc", min_precision=0.9).fit(traffic(rng, 600).with_test(0.5))
    odd = model.label(30 * rng.normal(size=(1, 24)))[0]
    assert odd.probability > 0.99 and (odd.accepted, odd.reason, odd.novel) == (False, "unlike the labelled rows", True)


def test_drift_finds_a_new_class_and_seldom_fires_without_one():
    rng, fired, pure, alarms = np.random.default_rng(0), [], [], []
    for _ in range(40):
        model = FewShotClassifier().fit(traffic(rng, 300))
        found, calm = model.drift(traffic(rng, 270, new=30)), model.drift(traffic(rng, 300))
        fired.append(found.detected and len(found.rows) >= 10 and found.caveats[0].kind == "drift")
        pure += list(found.rows >= 270)
        alarms.append(calm.detected)
        assert calm.detected or not len(calm.rows)
    assert np.mean(fired) >= 0.9 and np.mean(pure) > 0.8 and np.mean(alarms) <= 0.125


def test_neither_groups_nor_chosen_rows_nor_given_shares_pass_for_drift():
    rng = np.random.default_rng(1)
    emb, batch = traffic(rng, 1200), traffic(rng, 1200)
    groups = np.repeat(np.arange(60), 15)
    copies = batch.features[groups] + 0.01 * rng.normal(size=(900, 24))
    model = FewShotClassifier().fit(emb)
    assert model.drift(copies).detected and not model.drift(Unlabelled(copies, groups=groups)).detected
    assert not FewShotClassifier().fit(copies, batch.labels[groups]).drift(emb.take(slice(400))).detected

    mostly_one = batch.take((batch.codes == 0) | (np.arange(1200) % 5 == 0))
    shares = dict(enumerate([5] + [1] * 7))
    assert model.drift(mostly_one).detected
    assert not FewShotClassifier(prevalence=shares).fit(emb).drift(mostly_one).detected

    untested = FewShotClassifier().fit(Embeddings(emb.features, emb.labels, roles="chosen")).drift(batch)
    assert (untested.detected, untested.p_value, untested.caveats[0].kind) == (False, None, "drift_untested")
