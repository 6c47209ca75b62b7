"""Under default settings, what is said is near what is true, or on the safe side. The rows are built to mislead."""

import csv

import numpy as np
import pytest

import shotcast
from shotcast import Caveat, Embeddings, FewShotClassifier, Unlabelled
from shotcast.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:There is no promise", "ignore:The classifier never")


class World:
    """A row is its class's centre, plus its group's offset, plus its own noise."""

    def __init__(self, seed, classes, dimensions, apart, group=1.0, row=0.0, shares=None):
        self.rng, self.spreads, self.shares = np.random.default_rng(seed), (group, row), shares
        self.centres = self.rng.normal(0, apart, (classes, dimensions))

    def draw(self, groups, rows=1):
        labels = self.rng.choice(len(self.centres), groups, p=self.shares)
        middles = self.rng.normal(self.centres[labels], self.spreads[0]).repeat(rows, axis=0)
        return self.rng.normal(middles, self.spreads[1]), labels.repeat(rows)

    def one_label_a_group(self, groups, rows):
        (X, y), names = self.draw(groups, rows), np.arange(groups).repeat(rows)
        rest = np.arange(len(y)) % rows > 0
        return Embeddings(X[~rest], y[~rest], groups=names[~rest], unlabelled=Unlabelled(X[rest], groups=names[rest]))


def flattery(model, world):
    return model.measured_.accuracy - model.score(*world.draw(2000))


def test_near_copies_flatter_neither_the_accuracy_nor_the_promise():
    gaps = []
    for seed in range(6):
        world = World(seed, 4, 32, 0.25, row=0.02)
        X, y = world.draw(100, 3)
        gaps.append(flattery(FewShotClassifier().fit(X, y), world))
        model = FewShotClassifier().fit(Embeddings(X, y).with_test(0.3))
        assert 1 - model.guarantee_.error_bound < model.score(*world.draw(2000))
        assert (model.guarantee_.rows, model.guarantee_.method) == (30, "Clopper-Pearson")
    assert abs(np.mean(gaps)) < 0.03 and "copies_grouped" in {caveat.kind for caveat in model.caveats_}
    assert FewShotClassifier().fit(X, y, groups="none").measured_.accuracy > 0.9


def test_near_copies_in_a_pile_stay_on_one_side(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world = World(0, 4, 32, 0.25, row=0.02)
    X, y = world.draw(300, 6)
    np.savez("pile.npz", features=X)
    assert main(["suggest", "pile.npz", "--count", "200", "--test", "40"]) == 0
    with open("round-1.csv", encoding="utf-8-sig") as file:
        lines = [line | {"label": f"c{y[int(line['id'])]}"} for line in csv.DictReader(file)]
    with open("round-1.csv", "w", newline="") as file:
        csv.writer(file).writerows([lines[0].keys(), *map(dict.values, lines)])
    assert main(["fit", "pile.npz", "round-1.csv", "--out", "model"]) == 0
    model, (new, labels) = FewShotClassifier.load("model"), world.draw(2000)
    assert model.guarantee_.rows == 40
    assert 1 - model.guarantee_.error_bound < model.score(new, [f"c{label}" for label in labels])


def test_a_left_out_row_does_not_lean_on_its_unlabelled_group_but_the_fit_does():
    gaps, gains = [], []
    for seed in range(8):
        world = World(seed, 4, 256, 0.15, group=0.4, row=1.0)
        emb, new = world.one_label_a_group(60, 20), world.draw(1000)
        model = FewShotClassifier().fit(emb)
        gaps.append(flattery(model, world))
        gains.append(model.score(*new) - FewShotClassifier().fit(emb.features, emb.labels).score(*new))
    assert np.mean(gaps) < 0.03 and np.mean(gains) > 0.05


@pytest.mark.parametrize(("group", "row"), [(0.6, 1.0), (1.0, 0.3)])
def test_one_ordinary_row_in_twenty_is_novel_where_the_pool_is_grouped(group, row):
    flagged = []
    for seed in range(6):
        world = World(seed, 4, 128, 0.3, group=group, row=row)
        model = FewShotClassifier("ncc").fit(world.one_label_a_group(60, 20))
        flagged.append(np.mean(model.novelty(world.draw(1000)[0]) > model.novelty_threshold_))
    assert np.mean(flagged) == pytest.approx(0.05, abs=0.03)


def test_one_ordinary_row_in_twenty_is_novel_after_rows_were_chosen():
    flagged = []
    for seed in range(3):
        world = World(seed, 20, 12, 1.0)
        X, y = world.draw(1500)
        rows = shotcast.suggest(X, count=400, seed=seed).rows
        rounds = shotcast.Rounds(1, seed=seed)
        emb = Embeddings(X[rows], y[rows], roles="chosen", unlabelled=np.delete(X, rows, axis=0), rounds=rounds)
        model = FewShotClassifier("ncc").fit(emb)
        flagged.append(np.mean(model.novelty(world.draw(2000)[0]) > model.novelty_threshold_))
    assert np.mean(flagged) == pytest.approx(0.05, abs=0.02)


def test_validate_reports_on_what_fit_makes():
    emb = Embeddings(*World(0, 4, 32, 0.25, shares=[0.7, 0.1, 0.1, 0.1]).draw(300)).with_test(0.3)
    found, model = shotcast.validate(emb), FewShotClassifier().fit(emb)
    assert (found.measured, found.guarantee) == (model.measured_, model.guarantee_)
    assert set(model.caveats_) <= set(found.caveats)


def test_on_few_rows_the_figure_allows_for_the_tuning():
    worlds = (World(seed, 3, 32, 0.25) for seed in range(80))
    assert np.mean([flattery(FewShotClassifier().fit(*world.draw(30)), world) for world in worlds]) < 0.03


def test_rows_that_the_encoder_was_trained_on_promise_nothing():
    emb = Embeddings(*World(0, 4, 32, 0.3).draw(300), caveats=[Caveat("training_rows", "It saw them.")])
    found = shotcast.validate(emb.with_test(0.3), min_precision=0.5)
    assert found.guarantee is None and found.acceptance.threshold is None


def test_the_threshold_is_on_the_scale_of_the_probabilities():
    world = World(0, 4, 16, 0.6)
    model = FewShotClassifier(min_precision=0.85).fit(
        Embeddings(*world.draw(900), roles=["chosen", "test", "test"] * 300)
    )
    found = model.label(world.draw(500)[0])
    assert 0 < sum(row.accepted for row in found) < 475
    assert all(row.accepted == (row.probability >= model.acceptance_.threshold and not row.novel) for row in found)


@pytest.mark.parametrize("head", ["auto", "logistic"])
def test_probabilities_take_the_classes_shares_from_fair_rows(head):
    world = World(0, 2, 8, 0.4, shares=[0.92, 0.08])
    X, y = world.draw(400)
    sought = world.rng.normal(world.centres[1], size=(400, 8))
    emb = Embeddings(np.r_[X, sought], np.r_[y, [1] * 400], roles=["random"] * 400 + ["chosen"] * 400)
    model, (new, labels) = FewShotClassifier(head).fit(emb), world.draw(4000)
    assert model.predict_proba(new)[:, 1].mean() == pytest.approx(0.08, abs=0.03)
    assert model.score(new, labels) > 0.9 and model.score(new, labels) in model.measured_.interval


def test_auto_standardises_columns_in_mixed_units(tmp_path):
    world, units = World(0, 3, 8, 1.0), np.array([1, 1, 1000, 1, 5000, 1, 1, 1])
    (X, y), (new, labels) = world.draw(200), world.draw(2000)
    FewShotClassifier().fit(X * units, y).save(tmp_path / "model")
    model = FewShotClassifier.load(tmp_path / "model")
    assert model.score(new * units, labels) > FewShotClassifier().fit(X, y).score(new, labels) - 0.02
    assert "loud_columns" not in {caveat.kind for caveat in model.caveats_}
    assert "loud_columns" in {caveat.kind for caveat in FewShotClassifier("ncc").fit(X * units, y).caveats_}
