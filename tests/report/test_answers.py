"""What a report says, on the page and on the terminal alike."""

import csv
import re
from dataclasses import replace

import numpy as np
import pytest
from synthetic import Population, blobs

import shotcast
from shotcast.cli import main
from shotcast.data.rows import Reading
from shotcast.project.piles import gather
from shotcast.project.suggestions import advise_pile
from shotcast.report.advice import sentence
from shotcast.report.wording import roughly, rounded
from shotcast.research.report.terminal.assessment import render_assessment

pytestmark = pytest.mark.usefixtures("undrawn")


def first_screen(said):
    return said.partition("Class by class")[0]


def drawn(rows, classes=10, noise=1.3):
    rng = np.random.default_rng(0)
    return Population(classes, noise=noise).draw(rng, rows).take(rng.permutation(classes * rows)[:rows])


def write(path, lines):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows(lines)


@pytest.mark.parametrize("roles", [{"random": 40}, {"test": 60}, {"random": 40, "test": 60}])
def test_a_pile_with_sheets_gets_the_advice_that_suggest_gives(tmp_path, both, roles):
    rows, sheet = drawn(1500, 4), tmp_path / "round-1.csv"
    pool = shotcast.Unlabelled(rows.features)
    picked = shotcast.suggest(pool, count=160, seed=3, **roles)
    picked.to_csv(sheet)
    header, *lines = csv.reader(sheet.read_text("utf-8-sig").splitlines())
    for line, row in zip(lines, picked.rows, strict=True):
        line[header.index("label")] = f"c{rows.labels[row]}"
    write(sheet, [header, *lines])
    found = shotcast.validate(shotcast.with_sheets(pool, [sheet]), target=0.85)
    assert found.advice == advise_pile(gather(pool.dataset, [sheet], Reading()), found, 0.85, 3)
    assert all("What next" in said and sentence(found.advice, found) in said for said in map(first_screen, both(found)))


def test_a_target_is_answered_once_in_further_labels(both):
    found = shotcast.validate(drawn(400))
    found = shotcast.validate(drawn(400), target=found.forecast(rows=1000).accuracy - 1e-4)
    page, screen = map(first_screen, both(found))
    more = f"{rounded(found.needed.rows - 400):,}"
    assert found.needed.rows == pytest.approx(1000, rel=0.02) and f"About {more} more" in page
    assert all(
        f"Label about {more} more" in said and not re.search("in all|1,000 more", said) for said in (page, screen)
    )


@pytest.mark.parametrize(
    ("rows", "target", "phrase"),
    [
        (drawn(400), 0.3, "It has reached 30% already"),
        (drawn(400), 0.999, "99.9% is out of reach"),
        (drawn(400).with_test(0.3), 0.4, "You can stop: 40% is guaranteed."),
        (blobs(2, 3), 0.9, "to tell how many labels 90% takes"),
    ],
)
def test_every_target_gets_a_word(both, rows, target, phrase):
    assert all(phrase in first_screen(said) for said in both(shotcast.validate(rows, target=target)))


def test_a_validated_project_gets_advice(tmp_path, capsys, words):
    rows, project = drawn(900), shotcast.Project(tmp_path / "project")
    project.add(rows.features)
    for item in project.next(200):
        project.label(item.id, int(rows.labels[item.id]))
    assert main(["validate", str(project.folder), "--target", "0.9", "--html", str(tmp_path / "page.html")]) == 0
    for said in (words((tmp_path / "page.html").read_text("utf-8")), capsys.readouterr().out):
        assert "90%" in first_screen(said).partition("What next")[2]


@pytest.mark.parametrize("stored", [False, True])
def test_a_row_is_named_by_its_line_in_the_users_file(tmp_path, both, stored):
    rows = blobs(3, 40, noise=0.2)
    labels = ["" if row % 3 == 0 else label for row, label in enumerate(rows.labels)]
    labels[100] = rows.classes[rows.codes[100] - 1]
    write(tmp_path / "mine.csv", [("text", "label"), *((f"text {row}", label) for row, label in enumerate(labels))])
    emb = shotcast.embed(tmp_path / "mine.csv", lambda texts: rows.features[[int(each[5:]) for each in texts]])
    if stored:
        emb.save(tmp_path / "stored.safetensors")
        emb = shotcast.load(tmp_path / "stored.safetensors")
    found = shotcast.validate(emb)
    assert found.doubts[0].place == "mine.csv, line 102" and found.doubts[0].row == 66
    assert all("mine.csv, line 102" in said and "row 66" not in said for said in both(found))


def test_rows_of_arrays_are_named_by_their_own_file(tmp_path):
    rows = blobs(3, 20, noise=0.2)
    labels = np.where(np.arange(len(rows)) < 5, "", rows.labels)
    np.savez(tmp_path / "a.npz", features=rows.features[:40], labels=labels[:40])
    np.savez(tmp_path / "b.npz", features=rows.features[40:], labels=labels[40:])
    data = shotcast.load(tmp_path / "a.npz", test=tmp_path / "b.npz").take(slice(1, None)).dataset
    assert [data.row_name(row) for row in (0, 36)] == [
        f"{name} (counting from 0)" for name in ("a.npz, row 6", "b.npz, row 2")
    ]


def test_every_classes_mistakes_are_there_and_the_weakests_first(both):
    rows = drawn(600, 12, noise=2)
    features, labels = [*rows.features, *drawn(4, 12, noise=1).features], [*map(str, rows.labels), *["rare"] * 4]
    found = shotcast.validate(shotcast.Embeddings(features, labels))
    page, screen = both(found)
    listed = page.partition("Every class's mistakes")[2].partition("Labels to check")[0]
    assert len(found.confusions) > 20 and listed.startswith(" rare: 4 mistakes")
    assert all(f"taken for {pair.predicted} {place}" in listed for pair in found.confusions for place in pair.places)
    assert re.search(r"such as .* rare \d+ \d row 60\d .*Every class's", screen)


def test_an_assessment_answers_its_target_once(words, printed):
    found = shotcast.assess(blobs(4, 12), target=0.8, episodes=50)
    for said in (words(found._repr_html_()), printed(render_assessment(found, "rows"))):
        ours, _, papers = said.partition("The encoder, on")
        assert "80%" in ours.partition("What next")[2] and not re.search("80% on|for 80%|Labels needed", papers)
    assert found.labels.target == 0.8


def test_a_figure_agrees_with_its_counts_or_says_that_it_is_weighted(both):
    rows = blobs(3, 60, noise=2)
    rows = rows.take((rows.codes > 0) | (np.arange(len(rows)) < 30))
    found = shotcast.validate(rows, prevalence="equal")
    rare = found.classes["c000"]
    assert rare.precision > rare.correct / rare.predicted + 0.1
    for said in both(found):
        assert f"{rare.correct} of {rare.predicted}, weighted" in said and "weighted so that" in first_screen(said)
        assert f"{rare.correct} of {rare.rows}, weighted" not in said and "A weighted figure" in said
    assert not any("weighted" in said for said in both(shotcast.validate(rows)))


def test_with_every_row_right_there_is_no_failure_and_no_forecast(both):
    page, screen = both(shotcast.validate(blobs(3, 30, noise=0.05)))
    assert "No failures" in page and "Nothing to do" in page
    assert all("no mistake for more labels" in said and not re.search("expect|~|99%", said) for said in (page, screen))
    assert roughly(0.996) == "99% or more"


def test_the_first_screen_has_none_of_our_own_words(both, results):
    for found in (results["validation"], shotcast.validate(blobs(4, 4, uneven=False))):
        for said in map(first_screen, both(found)):
            assert not re.search(r"left out|[Ll]eaving|auto|recall|dimension|interval", said)
            assert " head" not in said.partition("This holds if")[0]


def test_a_status_has_its_parts_in_order(status, words):
    source = status._repr_html_()
    page, found = words(source), status.validation
    titles = ["How good it is", "Where it fails", sentence(status.advice, found), "What more labels buy", "The promise"]
    titles += ["guaranteed ≤", "Batch 2: second.npz", "A new kind of row", "Old and new", "Agreement", "Class by class"]
    assert (places := list(map(page.index, titles))) == sorted(places)
    assert status.batches[1].new_kinds[0].items[0].example in page and "<u>bob</u>:" in page
    assert not re.search("<[iu]>", source)
    guessed = set(re.findall(r"id \d+", page.partition("Class by class")[2]))
    assert guessed == {each.place for each in found.doubts} | {
        each for pair in found.confusions for each in pair.places
    }
    assert "Try 1: no result Try 2: an error of at most 20.0%" in words(
        replace(status, tries=(None, 0.2))._repr_html_()
    )


def test_a_project_has_a_page_while_it_is_empty_or_too_early(tmp_path, words):
    project, path = shotcast.Project(tmp_path / "project"), tmp_path / "page.html"
    command = ["status", str(project.folder), "--html", str(path)]
    assert main(command) == 0 and "Not measured" in (page := words(path.read_text("utf-8"))) and "Add rows" in page
    project.add(drawn(300).features)
    for item in project.next(6):
        project.label(item.id, item.id % 2)
    assert main(command) == 0 and "too early to tell" in words(path.read_text("utf-8"))
