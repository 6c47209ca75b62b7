"""A project that aims at a class's recall."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom

from shotcast import InputError, Project
from shotcast.cli import main
from shotcast.measuring.advice import Standing
from shotcast.measuring.recall import Catch, advise_on_recall

CENTRES = np.random.default_rng(3).normal(size=(3, 10))
NAMES = np.array(["fine", "rude", "spam"])


def posts(rows, seed):
    rng = np.random.default_rng(seed)
    codes = rng.choice(3, rows, p=[0.6, 0.15, 0.25])
    return CENTRES[codes] + 1.6 * rng.normal(size=(rows, 10)), NAMES[codes]


@pytest.fixture
def project(tmp_path):
    (project := Project(tmp_path / "posts", min_recall={"rude": 0.9})).add(posts(3600, 0)[0])
    return project


def label(project, count, *, as_tags=False, skipping=0):
    truth, items = posts(3600, 0)[1].tolist(), project.next(count)
    for item in items[:skipping]:
        project.skip(item.id)
    for name in NAMES.tolist():
        ids = [item.id for item in items[skipping:] if truth[item.id] == name]
        project.label_many(ids, [name][: name != "fine"] if as_tags else name)
    return [truth[item.id] for item in items]


def true_recall(model, name="rude"):
    features, truth = posts(20_000, 1)
    return np.mean([name in np.atleast_1d(each) for each in model.predict(features[truth == "rude"])])


def test_the_advice_leads_to_a_guaranteed_recall(project):
    while (advice := project.status().advice).kind == "label":
        label(project, min(advice.more, 120))
    assert (advice.kind, advice.rare, advice.target, advice.min_recall) == ("ready", "rude", None, {"rude": 0.9})
    assert project.classifier().thresholds_["rude"].kind == "measured" and true_recall(project.classifier()) > 0.75
    assert project.prove() == advice.test_rows and 90 <= advice.class_rows <= 100
    caught = label(project, advice.test_rows).count("rude")
    status, model = project.status(), project.classifier()
    assert (status.advice.kind, status.guarantee, status.tries, status.recall_tries) == ("proved", None, (), (True,))
    assert (status.thresholds[0].kind, status.thresholds[0].rows) == ("guaranteed", caught)
    assert 0.9 <= true_recall(model) < 0.995 and model.thresholds_["rude"] == status.thresholds[0]

    project.rename("rude", "offensive")
    assert project.min_recall == {"offensive": 0.9} and project.status().advice.kind == "proved"
    assert true_recall(project.classifier(), "offensive") == true_recall(model)
    project.min_recall = {"offensive": 0.95}
    assert project.status().advice.kind != "proved" and not project.status().thresholds
    project.min_recall = {"offensive": 0.8}
    assert project.status().advice.kind == "proved"
    project.rename("spam", "offensive")
    assert project.status().advice.kind != "proved" and not project.status().thresholds
    with pytest.raises(InputError, match="no longer holds"):
        project.classifier(ask=True)


def test_a_skipped_test_row_is_a_missed_one_and_tries_share_delta(project):
    label(project, 160)
    label(project, project.prove(400), skipping=8)
    assert project.status().recall_tries == (False,) and project.classifier().thresholds_["rude"].kind == "measured"
    second = next(rows for rows in range(99) if 0.9**rows <= 0.05 / 8)
    assert project.status().validation.thresholds[0].rows_needed == second
    with pytest.raises(InputError, match=f"at least {second} test rows of 'rude'"):
        project.prove(second - 1)


def test_a_tag_has_its_recall_proved_through_a_merge_during_the_test(tmp_path):
    (project := Project(tmp_path / "tags", several=True, min_recall={"rude": 0.8})).add(posts(3600, 0)[0])
    label(project, 120, as_tags=True)
    size = project.prove()
    project.describe("abuse", "")
    project.rename("rude", "abuse")
    truth = posts(3600, 0)[1]
    for item in project.next(size):
        project.label(item.id, {"fine": [], "rude": ["abuse"], "spam": ["spam"]}[truth[item.id]])
    assert project.status().advice.kind == "proved" and true_recall(project.classifier(), "abuse") >= 0.8


def test_a_project_has_a_target_or_recalls(project, capsys):
    label(project, 60)
    with pytest.raises(InputError, match="one of the two"):
        Project(project.folder, target=0.8, min_recall={"rude": 0.9})
    with pytest.raises(InputError, match="one of the two"):
        project.prove(100, min_precision=0.9)
    assert Project(project.folder, target=0.8).min_recall == {} and not project.status().validation.thresholds
    assert main(["prove", str(project.folder), "--min-recall", "rood=0.9"]) == 2
    assert "No row has 'rood'" in capsys.readouterr().err and project.target is None
    assert (project.status().advice.reason, project.status().advice.rare) == ("class_unseen", "rood")
    assert main(["prove", str(project.folder), "--min-recall", "rude=0.9", "--size", "300"]) == 0


def test_more_of_the_chosen_rows_are_of_the_class(project, tmp_path):
    (plain := Project(tmp_path / "plain")).add(posts(3600, 0)[0])
    aimed, usual = (sum(label(each, 40).count("rude") for _ in range(6)) for each in (project, plain))
    assert aimed > usual


def catch(**changes):
    usual = {"rows": 20, "others": 180, "skipped": 0, "precision": 0.5, "power": 0.05}
    return Catch(label="rude", recall=0.9, **usual | changes)


@pytest.mark.parametrize(("size", "skipped"), [(300, 0), (400, 0), (450, 1000)])
def test_the_chance_of_a_test_is_that_of_the_exact_rule(size, skipped):
    blanks = round(size * skipped / (200_000 + skipped))
    needed = next(rows for rows in range(999) if binom.cdf(blanks, rows + blanks, 0.1) <= 0.0375)
    found = catch(rows=20_000, others=180_000, skipped=skipped).chance(np.array([size]), 0.0375)
    assert found[0] == pytest.approx(binom.sf(needed - 1, size - blanks, 0.1), abs=0.01)


@pytest.mark.parametrize(
    ("found", "changes", "expected"),
    [
        (catch(), {}, ("ready", "likely")),
        (catch(power=0.5), {}, ("label", "price")),
        (catch(power=0.5, precision=0.97), {}, ("ready", "likely")),
        (catch(power=0.5), {"reserve": 460}, ("ready", "likely")),
        (catch(), {"reserve": 330}, ("ready", "best_chance")),
        (catch(), {"reserve": 150}, ("out_of_reach", "no_rows")),
        (catch(skipped=10), {}, ("out_of_reach", "no_rows")),
        (catch(rows=3, others=60), {}, ("label", "too_early")),
    ],
)
def test_advice(found, changes, expected):
    now = Standing(target=None, delta=0.0375, labels=800, open_rows=5000, reserve=3000, random_share=0.25)
    advice = advise_on_recall([found], [], replace(now, **changes))
    assert (advice.kind, advice.reason) == expected
