"""Whatever is done to a sheet, each label lands on its own row, or the sheet is refused with the cause."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest
from tables import png, table, write

from shotcast import (
    Embeddings,
    InputError,
    Project,
    Provenance,
    Unlabelled,
    embed,
    load,
    suggest,
    validate,
    with_sheets,
)
from shotcast.cli import main
from shotcast.project.suggestions import next_round

CLASSES = ["01", "1-2", "1.10", "café", "lost card"]
RETYPED = {"01": "1", "1-2": "02-Jan", "1.10": "1.1", "café": "caf?"}
ROWS = 90
CODES = np.random.default_rng(0).integers(len(CLASSES), size=ROWS + 30)
FEATURES = np.random.default_rng(1).normal(size=(ROWS + 30, 8)) + 4 * np.eye(5, 8)[CODES]
TEXTS = [
    [f"order {row}, then\n{row % 7} more", f"заказ №{row} потерян", f"={row}+1 été"][row % 3] for row in range(120)
]
TRUTH = {text: CLASSES[code] for text, code in zip(TEXTS, CODES, strict=True)}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(path="1.csv"):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def saved(lines, path="1.csv"):
    return table(Path(path), **{name: [line[name] for line in lines] for name in lines[0]})


def pool(rows=range(ROWS), ids=True):
    names = [f"{row:04}" for row in rows] if ids else range(len(rows))
    return Unlabelled(
        FEATURES[rows], names, examples=[TEXTS[row] for row in rows], provenance=Provenance(modality="text")
    )


def with_classes(rows):
    """The pool beside one labelled row of each class."""
    return Embeddings(
        9 * np.eye(5, 8), CLASSES, roles="chosen", examples=CLASSES, unlabelled=rows, provenance=rows.provenance
    )


def filled(found, path="1.csv"):
    found.to_csv(path)
    return [line | {"label": TRUTH[line["example"].removeprefix("'")]} for line in read(path)]


def one_column_sorted(lines, rng):
    name = rng.choice([name for name in ("example", "id", "key") if name in lines[0]])
    cells = rng.permutation([line[name] for line in lines]).tolist()
    moved = [line | {name: cell} for line, cell in zip(lines, cells, strict=True)]
    if name != "example":
        return moved
    labels = {line["example"]: line["label"] for line in lines}  # whoever labels goes by what they see
    return [line | {"label": labels[line["example"]]} for line in moved]


def through_a_spreadsheet(lines, _):
    def cell(text):
        return RETYPED.get(text) or re.sub(r"^0+(?=\d+$)", "", text).encode("ascii", "replace").decode()

    return [{name: cell(text) for name, text in line.items()} for line in lines]


HARMLESS = [
    lambda lines, rng: [lines[place] for place in rng.permutation(len(lines))],
    lambda lines, rng: [line for line in lines if rng.random() < 0.8],
    lambda lines, rng: lines + [lines[place] for place in rng.choice(len(lines), 4)],
    lambda lines, _: [line | {"id": str(number)} for number, line in enumerate(lines, 1)],
    through_a_spreadsheet,
]
HARMFUL = [one_column_sorted, lambda lines, _: [{k: v for k, v in line.items() if k != "key"} for line in lines]]


def mangled(lines, rng):
    """The lines, and whether they have to be taken."""
    harmful = [change for change in HARMFUL if rng.random() < 0.3]
    for change in [*harmful, *(change for change in HARMLESS if rng.random() < 0.5)]:
        lines = change(lines, rng)
    return lines, not harmful


def check_refusal(error, harmless):
    assert not harmless and re.match(r"1\.csv, line \d+: the (example|id and the key|pool has no)", str(error)), error


@pytest.mark.parametrize("seed", range(60))
def test_a_piles_labels_land_on_their_own_rows_or_are_refused(seed):
    rng, ids = np.random.default_rng(seed), bool(seed % 2)
    lines, harmless = mangled(filled(suggest(pool(ids=ids), count=30, test=5, seed=seed)), rng)
    later = [range(ROWS), range(ROWS + 30), range(1, ROWS)][seed % 3]
    try:
        emb = with_sheets(with_classes(pool(later, ids)), saved(lines))
    except InputError as error:
        check_refusal(error, harmless and later[0] == 0)
        return
    given = {text: label for text, label in zip(emb.examples, emb.labels, strict=True) if text not in CLASSES}
    assert given.items() <= TRUTH.items() and len(given) == len({line.get("key") or line["id"] for line in lines})


@pytest.mark.filterwarnings("ignore:Labels that a spreadsheet")
@pytest.mark.parametrize("seed", range(25))
def test_a_projects_labels_land_on_their_own_rows_or_are_refused(seed):
    project = Project("books", seed=seed)
    texts = dict(zip(project.add(pool()), TEXTS, strict=False))
    for name in CLASSES:
        project.describe(name, "A class.")
    lines, harmless = mangled(filled(project.sheet(30)), np.random.default_rng(seed))
    if seed % 2:
        project.add(pool(range(ROWS + 30)))
    try:
        project.add(saved(lines))
    except InputError as error:
        assert not project.labels()
        check_refusal(error, harmless)
        return
    given = {texts[name]: label for name, label in project.labels().items()}
    assert given.items() <= TRUTH.items() and len(given) == len({line.get("key") or line["id"] for line in lines})


def test_a_sheet_with_no_key_is_refused_once_the_pile_has_lost_a_row():
    for examples, smaller in ((True, pool(range(1, ROWS), False)), (False, Unlabelled(FEATURES[1:ROWS]))):
        lines = filled(suggest(pool(ids=False), count=20), f"{examples}.csv")
        lines = [line | {"key": "", "example": line["example"] * examples} for line in lines if line["id"] != "89"]
        with pytest.raises(InputError, match=r"line 2: the (example is|line has no key)"):
            with_sheets(smaller, saved(lines))


def test_pictures_that_changed_names_are_refused():
    def pictures(order):
        for name, row in enumerate(order):
            write(Path("photos", f"{name}.png"), png(row))
        return embed("photos", lambda images: [FEATURES[image.getpixel((0, 0))[0]] for image in images])

    suggest(pictures(range(20)), count=10).to_csv("1.csv")
    saved([line | {"label": "ab"[place % 2]} for place, line in enumerate(read())])
    assert len(with_sheets(pictures(range(20)), "1.csv")) == 10
    with pytest.raises(InputError, match=r"line 2: \d+.png is no longer the picture that was offered"):
        with_sheets(pictures(range(19, -1, -1)), "1.csv")


def labelled(labels, path="1.csv", given=None):
    lines = filled(suggest(given or pool(), count=len(labels)), path)
    return saved([line | {"label": label} for line, label in zip(lines, labels, strict=True)], path)


def test_an_apostrophe_stays_unless_the_page_put_it_there():
    lines = filled(suggest(pool(), count=3))
    typed = [("'=quoted", ""), ("'-1", "q"), ("'-1", "")]  # the last was copied from the one before
    saved(
        [line | {"label": label, "key": line["key"] + mark} for line, (label, mark) in zip(lines, typed, strict=True)]
    )
    assert with_sheets(pool(), "1.csv").classes == ("'=quoted", "-1")


def test_a_command_takes_a_word_for_no_label_and_a_dated_pile(capsys):
    columns = {"date": [f"2024-03-0{1 + row % 4}" for row in range(ROWS)], "channel": ["mail", "chat"] * (ROWS // 2)}
    table(Path("pile.csv"), **columns, text=TEXTS[:ROWS], embedding=FEATURES[:ROWS].tolist())
    assert main(["suggest", "pile.csv", "--count", "30"]) == 0
    saved([line | {"label": ["a", "b", "none"][place % 3]} for place, line in enumerate(read("round-1.csv"))])
    assert main(["fit", "pile.csv", "1.csv", "--no-label=none", "--out", "model"]) == 0
    assert "20 rows of 2 classes" in capsys.readouterr().out


def test_a_word_for_no_label_is_no_class():
    sheet = labelled(["a", "none", "b", "nan"])
    assert with_sheets(pool(), sheet, no_label="none").classes == ("a", "b")
    assert "--no-label=none" in " ".join(with_sheets(pool(), sheet).caveats)


@pytest.mark.parametrize(
    ("first", "second", "result"),
    [
        (["01", "1-2", "1.10"], ["1", "1/2/2026", "1,1"], ("01", "1-2", "1.10")),
        (["MAR1", "1E5", "007"], ["01. Mär", "1.00E+05", "8"], ("007", "1E5", "8", "MAR1")),
        (["fee", "a"], ["\uff46\uff45\uff45", "a"], ("a", "fee")),
        (["007", "7"], ["7", "007"], ("007", "7")),
        (["1.1", "1.10"], ["1.1", "a"], "'1.1' may be what a spreadsheet made of '1.10'"),
        (["1-2", "2-1"], ["02-Jan", "a"], "made of '1-2' or '2-1'"),
        (["1", "2"], ["01", "a"], "has '01': the label '1' may be"),
        (["a", "b"], ["03-Apr", "a"], "--keep-label=03-Apr"),
        (["a", "b"], ["???", "a"], "save as CSV UTF-8"),
    ],
)
def test_retyped_labels_are_the_known_ones_or_a_question(first, second, result):
    sheets = [labelled(first)]
    sheets.append(labelled(second, "2.csv", with_sheets(pool(), sheets)))
    if isinstance(result, tuple):
        assert with_sheets(pool(), sheets).classes == result
        return
    with pytest.raises(InputError, match=result):
        with_sheets(pool(), sheets)
    assert set(with_sheets(pool(), sheets, keep_label=second[0]).classes) == {*first, *second}


def test_a_sheet_has_the_mark_and_no_terminal_escapes():
    rows = Unlabelled(FEATURES[:4], range(4), examples=[f"\x1b[2Jtext {row}\x07" for row in range(4)])
    suggest(rows, count=4).to_csv("1.csv")
    content = Path("1.csv").read_bytes()
    assert content.startswith(b"\xef\xbb\xbfround,") and b"\x1b" not in content and rb"\x1b[2Jtext 0\x07" in content
    emb = with_sheets(rows, saved([line | {"label": "ab"[int(line["id"]) % 2]} for line in read()]))
    assert (emb.examples, emb.labels.tolist()) == (rows.examples, [*"abab"])


def pile_file(rows=ROWS, id="{}"):
    columns = {f"emb_{place}": FEATURES[:rows, place] for place in range(8)}
    return str(table(Path("pile.csv"), id=[id.format(101 + row) for row in range(rows)], text=TEXTS[:rows], **columns))


def test_a_pile_that_grew_or_was_saved_again_has_the_same_test_and_bound():
    def found():
        emb = with_sheets(load("pile.csv"), "1.csv")
        following = suggest(emb, count=2, test=2).ids.tolist()
        return emb.ids[emb.roles == "test"].tolist(), validate(emb).guarantee.error_bound, following

    saved(filled(suggest(pile_file(), count=50, test=15)))
    before = found()
    pile_file(id="{}.0")
    assert found() == before
    pile_file(ROWS + 30)
    assert found()[:2] == before[:2]


@pytest.mark.parametrize(
    "command",
    [
        "validate pile.csv --html 1.csv 2.csv",
        "validate pile.csv --json 1.csv 2.csv",
        "fit pile.csv --out 1.csv 2.csv",
        "embed pile.csv --out page.html",
        "validate pile.csv 1.csv --html page.html",
        "validate pile.csv 1.csv --json stored",
        "validate pile.csv 1.csv --html labels.jsonl",
        "suggest pile.csv --html round-1.csv",
    ],
)
def test_no_output_replaces_a_file_that_holds_labels(command, capsys):
    found = suggest(pile_file(), count=30)
    saved(filled(found), "2.csv"), saved(read("2.csv")), found.to_html("page.html")
    Embeddings(FEATURES, CODES).save("stored")
    write(Path("labels.jsonl"), '{"text": "a", "label": "b"}')
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(command.split()) == 2 and "hoose another name" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("name", ["round-1.csv", "page.html"])
def test_a_run_that_loses_the_race_for_a_name_replaces_nothing(name, monkeypatch, capsys):
    def overtaken(*arguments):
        Path(name).write_text("the other run's")
        return next_round(*arguments)

    monkeypatch.setattr("shotcast.cli.suggest.next_round", overtaken)
    assert main(["suggest", pile_file(), "--html", "page.html"]) == 2 and "never replaced" in capsys.readouterr().err
    assert Path(name).read_text() == "the other run's"


def test_a_command_replaces_what_it_wrote_before():
    saved(filled(suggest(pile_file(), count=30)))
    Embeddings(FEATURES, CODES).save("stored")
    for command in (
        "validate pile.csv 1.csv --json a --html b",
        "fit pile.csv 1.csv --out c",
        "embed pile.csv --out stored",
    ):
        assert main(command.split()) == main(command.split()) == 0


def test_a_frame_is_a_pile_and_its_index_comes_back():
    frame = pytest.importorskip("pandas").DataFrame(
        {"text": TEXTS, "embedding": list(FEATURES), "channel": [*"ab"] * 60}
    )
    frame.index = frame.index[::-1] * 10
    found = suggest(frame, count=30)
    assert found.ids.tolist() == frame.index[found.rows].tolist()
    emb = with_sheets(frame, saved(filled(found)))
    assert emb.labels.tolist() == [TRUTH[text] for text in frame.loc[emb.ids, "text"]]
