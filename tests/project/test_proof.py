"""A project's figures, its advice, its tests, and month two."""

import shutil
from dataclasses import fields, replace

import numpy as np
import pytest
from scipy.stats import binom, binomtest

from shotcast import FewShotClassifier, InputError, Project
from shotcast.core.results import Interval
from shotcast.data.rounds import Rounds
from shotcast.measuring.advice import Standing, advise, chance_of_proof
from shotcast.measuring.figures import Measured
from shotcast.measuring.outcomes import Outcomes
from shotcast.measuring.paired import paired
from shotcast.measuring.rates import wilson


def kinds(caveats):
    return {caveat.kind for caveat in caveats}


def truth(found, model, new=0):
    return model.score(*found.draw(4000, new))


def test_an_empty_or_young_project_says_to_label(desk, tmp_path):
    empty = Project(tmp_path / "empty", target=0.9)
    assert (empty.status().validation, empty.status().advice.kind, empty.next(3)) == (None, "label", [])
    found = desk(target=0.9)
    found.label(12)
    status = found.project.status()
    assert status.validation is None and (status.advice.kind, status.advice.reason) == ("label", "too_early")


def test_the_status_is_of_the_classifier_of_this_moment_and_forecasts_the_loop(desk):
    found = desk(noise=1.5)
    found.label(240)
    validation, model = found.project.status().validation, found.project.classifier()
    assert validation.measured == model.measured_ and validation.measured.rows == 60 and model.guarantee_ is None
    assert truth(found, model) in validation.interval and "this moment" in model.caveats_[0]
    assert validation.growth.now.rows == 240 and validation.forecast(rows=700).accuracy >= validation.accuracy


def test_a_skipped_random_row_is_an_error_and_a_change_after_a_guess_is_not_scored(desk):
    found = desk(noise=1.6)
    project, rows = found.project, found.label(400)
    before, roles = project.status().validation, found.roles()
    mistakes = {before._embeddings.ids[row]: each.predicted for each in before.confusions for row in each.examples}
    for row, guess in mistakes.items():
        project.label(row, guess)
    after = project.status().validation
    assert len(mistakes) > 10 and {roles[row] for row in mistakes} == {"random"}
    assert after.accuracy < before.accuracy + 0.04 and "scored_as_first_labelled" in kinds(after.caveats)
    for item in project.next(40):
        project.skip(item.id)
    assert project.status().validation.accuracy == pytest.approx(after.accuracy * 100 / 110, abs=0.01)
    assert project.status().rows["skipped"] == 40 and len(rows) == len(project.labels())


def test_a_test_is_opened_once_and_its_labels_steer_nothing_until_then(desk, tmp_path):
    found = desk(target=0.6)
    project, fitted = found.project, found.label(160)
    assert project.status().advice.kind == "ready" and project.prove(100) == 100 == project.prove(7)
    frozen, before = project.classifier("current"), project.status().validation
    rows = [item.id for item in project.next(500)]
    for row in rows[2:]:
        project.label(row, found.truth[row])
    project.skip(rows[1])
    status = project.status()
    assert (len(rows), status.advice.kind, status.advice.more, status.guarantee) == (100, "testing", 1, None)
    assert status.validation.measured == before.measured and not set(rows) & set(fitted)

    project.label(rows[0], found.truth[rows[0]])
    status, model = project.status(), project.classifier()
    np.testing.assert_allclose(model.decision_function(found.features), frozen.decision_function(found.features))
    wrong = sum(model.predict(found.features[[row]])[0] != found.truth[row] for row in rows if row != rows[1]) + 1
    exact = binomtest(int(wrong), 100, alternative="less").proportion_ci(1 - 0.05 * 3 / 4).high
    assert status.advice.kind == "proved" and model.guarantee_.error_bound == pytest.approx(exact)
    assert status.validation.measured.rows == 40 + 99 and len(project.next(5)) == 5

    project.label(rows[5], "something else")
    assert project.classifier().guarantee_ == model.guarantee_
    assert "test_labels_changed" in kinds(project.status().caveats)


def test_tries_share_delta_on_fresh_rows_and_a_failed_one_goes_back_to_labelling(desk):
    found = desk(rows=1800, target=0.75)
    project, tested = found.project, []
    found.label(200)
    project.prove(8)  # too few to prove anything
    tested += found.label(50)
    assert (project.status().advice.kind, project.status().advice.reason) == ("label", "failed_try")
    assert project.classifier().guarantee_ is None
    project.prove(30)
    project.abandon()
    tested += found.label(30)
    project.prove(250)
    tested += found.label(300)
    assert len(set(tested)) == 288 and project.classifier().guarantee_.spent == pytest.approx(0.05 / 24)
    assert [bound is None for bound in project.status().tries] == [False, True, False]
    assert sum(Rounds(attempt=number).share for number in range(1, 10_000)) == pytest.approx(1, abs=1e-4)


def test_with_no_target_a_test_takes_a_size_and_may_promise_a_precision(desk):
    found = desk()
    found.label(160)
    with pytest.raises(InputError, match="no target"):
        found.project.prove()
    with pytest.raises(InputError, match="reserve has"):
        found.project.prove(5000)
    found.project.prove(200, min_precision=0.85)
    found.label(200)
    model, (new, labels) = found.project.classifier(), found.draw(3000)
    accepted = model.accepts(new)
    assert accepted.mean() > 0.5 and np.mean((model.predict(new) == labels)[accepted]) > 0.85


def test_a_rename_reaches_the_proved_classifier_and_a_merge_is_asked_about(desk, tmp_path):
    found = desk()
    project = found.project
    found.label(120)
    project.prove(80)
    found.label(80)
    before = project.classifier()
    project.rename("c0", "zebra")
    project.classifier(ask=True).save(tmp_path / "model")
    after, guesses = FewShotClassifier.load(tmp_path / "model"), before.predict(found.features)
    assert after.classes_.tolist() == ["c1", "c2", "c3", "c4", "zebra"] and after.guarantee_ == before.guarantee_
    np.testing.assert_allclose(after.predict_proba(found.features)[:, -1], before.predict_proba(found.features)[:, 0])
    project.rename("zebra", "c3")
    assert project.classifier().predict(found.features).tolist() == np.where(guesses == "c0", "c3", guesses).tolist()
    with pytest.raises(InputError, match=r"merged.*--which proved"):
        project.classifier(ask=True)
    project.undo()
    assert "zebra" in project.classifier(ask=True).classes_


def test_a_loop_that_obeys_the_advice_ends_proved_or_out_of_reach(desk, tmp_path):
    found = desk(rows=2400, noise=2.0)
    features, labels = found.draw(2400)
    ceiling = truth(found, FewShotClassifier().fit(features, labels))
    shutil.copytree(tmp_path / "project", tmp_path / "copy")
    for folder, gap, end, most in (("project", -0.1, "proved", 2000), ("copy", 0.1, "out_of_reach", 1000)):
        found.project = project = Project(tmp_path / folder, target=ceiling + gap)
        while (advice := project.status().advice).kind not in ("proved", "out_of_reach"):
            found.label(project.prove() if advice.kind == "ready" else min(advice.more, 150))
        assert advice.kind == end and len(project.labels()) <= most


def test_a_batch_that_has_not_drifted_joins_and_one_that_has_starts_again(desk):
    found = desk(rows=1200, noise=0.7, target=0.7)
    project = found.project
    found.label(160)
    project.prove(60)
    found.label(60)
    before, old = project.status(), project.classifier()
    found.add(600)
    same = project.status()
    assert same.batches[-1].drifted is False and same.validation.measured.rows == before.validation.measured.rows
    assert (same.advice.kind, same.guarantee) == ("proved", before.guarantee)

    _, batch = found.add(1000, new=150)
    status = project.status()
    assert status.batches[-1].drifted and status.validation is None and status.tries == ()
    assert status.guarantee == before.guarantee and "promise_outdated" in kinds(status.caveats)
    assert {found.truth[kind.items[0].id] for kind in status.batches[-1].new_kinds} >= {"c5", "c6", "c7"}
    offered, shown = found.label(400), {item.id for kind in status.batches[-1].new_kinds for item in kind.items}
    assert set(offered) <= set(batch) and {found.roles().get(row, "chosen") for row in shown} == {"chosen"}
    comparison, new = project.status().comparison, project.classifier("current")
    assert comparison.better == comparison.first and comparison.rows == 100
    assert truth(found, new, 600) - truth(found, old, 600) in comparison.interval


def standing(**changes):
    usual = {"target": 0.8, "delta": 0.0375, "labels": 800, "open_rows": 2000, "reserve": 1000, "random_share": 0.25}
    return Standing(**usual | changes)


def figure(accuracy, rows=200):
    interval = wilson(accuracy, rows / 1.6)
    return Measured(
        on="left_out",
        rows=rows,
        accuracy=accuracy,
        interval=interval,
        balanced_accuracy=accuracy,
        balanced_interval=Interval(0, 1),
        guessing=0.1,
    )


@pytest.mark.parametrize(
    ("measured", "changes", "expected"),
    [
        (figure(0.92), {}, ("ready", "likely")),
        (figure(0.82), {}, ("label", "short")),
        (figure(0.5), {}, ("out_of_reach", "ceiling")),
        (figure(0.30, rows=60), {}, ("label", "unsure")),
        (figure(0.92), {"wait": 30}, ("label", "failed_try")),
        (figure(0.92), {"reserve": 3}, ("out_of_reach", "no_rows")),
        (figure(0.86), {"open_rows": 0, "reserve": 200}, ("ready", "best_chance")),
    ],
)
def test_advice(measured, changes, expected):
    advice = advise(measured, None, standing(**changes))
    assert (advice.kind, advice.reason) == expected
    assert advice.low is None or advice.low <= advice.more <= (advice.high or np.inf)


def test_advice_does_not_flicker():
    edge = next(each for each in np.arange(0.8, 1, 0.002) if advise(figure(each), None, standing()).kind == "ready")
    assert advise(figure(edge - 0.01), None, standing(earlier="ready")).kind == "ready"


@pytest.mark.parametrize(("accuracy", "size"), [(0.86, 300), (0.83, 900), (0.95, 40), (0.99, 10)])
def test_the_chance_of_a_proof_is_that_of_the_exact_test(accuracy, size):
    passing = [wrong for wrong in range(size) if binom.cdf(wrong, size, 0.2) <= 0.0375]
    exact = binom.pmf(passing, size, 1 - accuracy).sum()
    assert chance_of_proof(accuracy, 0, np.array([size]), 0.8, 0.0375)[0] == pytest.approx(exact, abs=0.02)


def test_a_paired_interval_holds_the_true_gap():
    rng, rows, held = np.random.default_rng(0), np.arange(80), []
    blank = replace(Outcomes(*[rows] * len(fields(Outcomes))), stake=np.ones(80))
    for _ in range(3000):
        cells = rng.choice(4, 80, p=[0.7, 0.12, 0.03, 0.15])  # both, the first, the second, neither
        first, second = (
            replace(blank, hits=(hits := np.isin(cells, each)), earned=1.0 * hits) for each in ([0, 1], [0, 2])
        )
        held.append(0.09 in paired(("a", "b"), first, second).interval)
    assert 0.93 < np.mean(held) < 0.99
