"""Projects with several labels a row."""

import numpy as np
import pytest
from sklearn.metrics import f1_score
from small_models import WORDS, save_sentence_model

from shotcast import FewShotClassifier, InputError, Project
from shotcast.cli import main

NAMES = np.array(["refund", "card", "pin", "lost", "fee"])
DIRECTIONS = np.random.default_rng(9).normal(size=(5, 12))


def tagged(rows, seed):
    rng = np.random.default_rng(seed)
    table = rng.random((rows, 5)) < [0.5, 0.3, 0.2, 0.1, 0.25]
    return table @ DIRECTIONS + 0.8 * rng.normal(size=(rows, 12)), table


class Tagger:
    def __init__(self, folder, rows=900, **settings):
        self.project, self.truth = Project(folder, several=True, **settings), {}
        self.add(*tagged(rows, 0))

    def add(self, features, table):
        self.truth |= {id: sorted(NAMES[line]) for id, line in zip(self.project.add(features), table, strict=True)}

    def label(self, count, without=()):
        items = []
        while len(items) < count and (some := self.project.next(min(10, count - len(items)))):
            for item in some:
                self.project.label(item.id, [tag for tag in self.truth[item.id] if tag not in without])
            items += some
        return items

    def unknown(self, tag):
        emb = self.project.embeddings()
        return {id for id, label in zip(emb.ids.tolist(), emb.labels, strict=True) if tag in label.unknown}


def true_f1(model, names=NAMES):
    features, table = tagged(2000, 1)
    return f1_score(table, [np.isin(names, tags) for tags in model.predict(features)], average="micro")


def test_labels_are_lists_through_undo_rename_and_merge(tmp_path):
    project = Tagger(tmp_path / "tags", 30).project
    project.label(0, ["pin", "card", "pin"], by="ann")
    project.label(1, [])
    project.label(2, "fee")
    project.skip(3)
    project.label(0, ("card", 7), by="bo")
    assert project.undo() and Project(project.folder).labels() == {0: ["card", "pin"], 1: [], 2: ["fee"]}
    project.rename("pin", "code")
    assert [each.label for each in project.history(0)] == [["card", "code"], [7, "card"]]
    project.rename("code", "card")
    project.label_many([0, 4], ["fee"], adding=True)
    assert project.labels() == {0: ["card", "fee"], 1: [], 2: ["fee"], 4: ["fee"]}
    assert [(each.name, each.rows) for each in project.classes()] == [("card", 1), ("fee", 3)]
    assert project.embeddings().labels[-1].unknown == ("card",) and project.status().rows["skipped"] == 1
    with pytest.raises(InputError, match="one text or one whole number"):
        project.label(5, ["card", None])


def test_a_project_keeps_to_one_kind_of_label(desk):
    project = desk(rows=30).project
    project.label(0, "a")
    with pytest.raises(InputError, match="several=True"):
        project.label(1, ["a", "b"])
    with pytest.raises(InputError, match="one label a row"):
        Project(project.folder, several=True)
    assert project.labels() == {0: "a"} and not project.several


def test_a_loop_that_meets_its_tags_one_by_one_is_proved_and_hardly_asks_twice(tmp_path):
    found = Tagger(tmp_path / "tags", 1500, target=0.7)
    project, items = found.project, found.label(200)
    status = project.status()
    assert len({item.id for item in items}) >= 197 and true_f1(project.classifier()) in status.validation.interval
    assert (status.advice.kind, status.advice.figure) == ("ready", "micro-F1")
    found.label(project.prove())
    model = project.classifier()
    assert project.status().advice.kind == "proved" and model.guarantee_.figure == "micro-F1"
    assert 0.7 <= 1 - model.guarantee_.error_bound <= true_f1(model)
    project.rename("pin", "code")
    assert true_f1(project.classifier(), np.where(NAMES == "pin", "code", NAMES)) == true_f1(model)
    assert main(["status", str(project.folder), "--html", str(tmp_path / "page.html")]) == 0

    features, table = tagged(600, 2)
    found.add(features + 2, table)
    found.label(120)
    assert project.status().batches[-1].drifted and project.status().comparison.rows >= 20


@pytest.mark.parametrize("declared", [True, False])
def test_a_late_tag_is_unknown_on_earlier_rows_and_the_likely_chosen_ones_come_again(tmp_path, declared):
    found = Tagger(tmp_path / "tags")
    project, early = found.project, {item.id for item in found.label(160, without=["fee"])}
    before, emb = project.labels(), project.embeddings()
    if declared:
        project.describe("fee", "")
    again = [item for item in found.label(100) if item.id in early]
    assert 10 <= len(again) <= 20 and all((item.tags, item.ask) == (before[item.id], "fee") for item in again)
    assert np.mean(["fee" in found.truth[item.id] for item in again]) > 0.6  # a quarter of all rows have it
    assert {item.id for item in again} <= set(emb.ids[emb.roles == "chosen"].tolist())
    assert found.unknown("fee") >= early - {item.id for item in again}
    (features, table), labels = tagged(2000, 1), project.labels()
    as_absent = FewShotClassifier().fit(tagged(900, 0)[0][list(labels)], list(labels.values()))
    ours, theirs = (["fee" in tags for tags in each.predict(features)] for each in (project.classifier(), as_absent))
    assert np.mean(ours, where=table[:, 4]) > np.mean(theirs, where=table[:, 4]) + 0.1


def test_a_row_that_is_asked_again_keeps_its_label_and_comes_until_it_is_answered(tmp_path):
    found = Tagger(tmp_path / "tags")
    project = found.project
    found.label(100, without=["fee"])
    project.label_many([id for id in range(700, 900) if "fee" in found.truth[id]][:12], ["fee"], adding=True)
    before, (item, *_) = project.labels(), project.next(5, by="ann")
    assert item.ask == "fee" and project.next(1, by="ann") == [item] and item not in project.next(5, by="bo")
    project.skip(item.id, by="ann")
    assert project.labels() == before and project.unanswered([item.id], by="ann") == []
    assert item.id in found.unknown("fee")


def test_a_table_knows_its_own_tags_and_no_others(tmp_path):
    features, _ = tagged(60, 3)
    project = Project(tmp_path / "tags")
    project.add(features[:50], labels=[["card"]] * 30 + [[]] * 15 + [["pin"]] * 5)
    assert project.several and not any(label.unknown for label in project.embeddings().labels)
    project.add(features[50:], labels=[["fee", "pin"]] * 10)
    project.add(features[:50], labels=[["card"]] * 30 + [[]] * 15 + [["pin"]] * 5)
    assert [label.unknown for label in project.embeddings().labels] == [("fee",)] * 50 + [("card",)] * 10


def test_test_rows_are_known_on_every_tag_and_bring_none_before_the_look(tmp_path):
    found = Tagger(tmp_path / "tags", 300)
    project = found.project
    for id in range(150):  # out of turn, so that some wait in the reserve
        project.label(id, [tag for tag in found.truth[id] if tag != "fee"])
    project.describe("fee", "")
    found.label(20)
    size, items = project.prove(40), project.next(100)
    assert len(items) == size and all((item.tags is not None) == (item.id < 150) for item in items)
    project.label(items[0].id, ["novel"])
    assert "novel" not in project.embeddings().classes
    *answered, passed = sorted(items[1:], key=lambda item: item.tags is not None)
    for item in answered:
        project.label(item.id, found.truth[item.id])
    project.skip(passed.id)
    assert passed.tags is not None and project.classifier().guarantee_.rows == 39


def test_two_people_agree_on_whole_lists_and_disputes_are_lists(tmp_path):
    found = Tagger(tmp_path / "tags", overlap=1)
    project, rows = found.project, [item.id for item in found.project.next(100, by="ann")]
    for id in rows:
        project.label(id, found.truth[id], by="ann")
    wrong = sorted(set(NAMES) - set(found.truth[rows[3]]))
    for item in project.next(10, by="bo"):
        project.label(item.id, wrong if item.id == rows[3] else found.truth[item.id][::-1], by="bo")
    agreed = project.status().agreement
    assert agreed.share == 0.9 and agreed.disputed == {rows[3]: {"ann": found.truth[rows[3]], "bo": wrong}}
    first = project.disputed()[0]
    assert (first.item.id, first.label) == (rows[3], wrong) and set(first.predicted) <= set(found.truth[rows[3]])
    missed = [(tag, each) for tag in NAMES for each in project.mistakes(tag)]
    assert missed and all(tag in each.label and tag not in each.predicted for tag, each in missed)


def test_names_and_descriptions_are_rows_that_need_the_encoder_once(tmp_path):
    encoder, rng = save_sentence_model(tmp_path / "encoder", depth=3), np.random.default_rng(0)
    project = Project(tmp_path / "tags", encoder, several=True)
    project.add([" ".join(rng.choice(WORDS, 4)) for _ in range(200)])
    project.describe("late", "late late")
    for item in project.next(80):
        project.label(item.id, [word for word in ("card", "fee", "late") if word in item.example.split()])
    figure, emb = project.status().validation.micro_f1, project.embeddings()
    assert emb.examples[80:] == ("card", "fee", "late", "late late") and set(emb.roles[80:]) == {"chosen"}
    assert "card" in project.guess("card card").label
    project.classifier().export(tmp_path / "export")
    assert FewShotClassifier.load(tmp_path / "export").predict(["card card"]) == [project.guess("card card").label]
    encoder.rename(tmp_path / "moved")
    assert Project(project.folder).status().validation.micro_f1 == figure


def test_a_merge_can_lower_micro_f1_and_so_ends_its_promise(tmp_path):
    found = Tagger(tmp_path / "tags", 600, target=0.5)
    found.label(60)
    found.label(found.project.prove(100))
    (project := found.project).describe("late", "")
    assert project.status().advice.kind == "proved" and "never gives 'late'" in " ".join(project.status().caveats)
    project.rename("pin", "card")
    assert project.status().advice.kind != "proved" and project.status().guarantee is None
    assert project.classifier("proved").guarantee_ is None
    with pytest.raises(InputError, match="no longer holds"):
        project.classifier(ask=True)
    assert project.undo() and project.status().advice.kind == "proved"
