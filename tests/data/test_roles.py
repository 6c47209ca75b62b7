"""Roles, test files and unlabelled rows: read, joined and stored."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from tables import CODES, LABELS, SERIES, TEXTS, X, by_row, caveat, kinds, numbered, png, table, write

from shotcast import Embeddings, InputError, Provenance, embed, load
from shotcast.core.caveats import Caveat
from shotcast.data.embeddings import Unlabelled
from shotcast.data.rounds import Rounds

SAMPLES = Path(__file__).parent.parent / "samples"
ROLES = ["random"] * 7 + ["chosen"] * 2 + ["test"] * 3


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def part(name, rows, **more):
    columns = {"label": LABELS, **SERIES, **more}
    return table(Path(name), **{key: list(cells)[rows] for key, cells in columns.items() if cells is not None})


def test_roles_are_read_when_named_and_never_guessed():
    path = part("a.csv", slice(None), role=[role.title() for role in ROLES])
    assert load(path, role="role").roles.tolist() == ROLES
    assert set(load(path).roles) == {"random"}
    for odd, message in (("train", "not 'train'"), ("", "no role in 'role' on line 2"), ("unlabelled", "not 'unl")):
        with pytest.raises(InputError, match=message):
            load(part("a.csv", slice(None), role=[odd, *ROLES[1:]]), role="role")


def test_rows_with_no_label_keep_what_is_known_of_them():
    labels = ["", *LABELS[1:10], "", ""]
    more = {"role": ["", *ROLES[1:]], "id": [*range(10, 21), ""], "ward": [*"aabbccddee", "", "f"], "text": TEXTS}
    emb = load(part("a.csv", slice(None), label=labels, **more), role="role", group="ward")
    pool = emb.unlabelled
    np.testing.assert_array_equal(pool.features, X[[0, 10, 11]])
    assert (pool.ids.tolist(), pool.groups.tolist()) == (["10", "20", "row 11"], ["a", "row 10", "f"])
    assert pool.examples == (TEXTS[0], *TEXTS[10:]) and emb.roles.tolist() == ROLES[1:10]
    assert emb.rounds.blank_tests == 2


@pytest.mark.parametrize("spoilt", ["", "[1 2]", "[1 2 ... 3]", "[1 2 3 nan]", "[1e99 2 3 4]"])
def test_an_unlabelled_row_with_unusable_features_does_not_stop_the_rest(spoilt):
    vectors = [spoilt, "[4 3 2 1]", *map(str, X.tolist())]
    emb = load(table(Path("a.csv"), id=[7, 7, *range(12)], vector=vectors, label=["", "", *LABELS]))
    np.testing.assert_array_equal(emb.features, X)
    assert emb.unlabelled.features.tolist() == [[4, 3, 2, 1]] and "line 2." in caveat(emb, "unlabelled_rows")


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_table_whose_labels_are_mostly_empty(delimiter):
    rows = [("Tweet", "Topic"), *zip(TEXTS, LABELS[:3] + [""] * 9, strict=True)]
    path = write(Path("a.csv"), "".join(f'"{text}"{delimiter}{label}\n' for text, label in rows))
    emb = embed(path, numbered, label="topic")
    assert (by_row(emb), emb.unlabelled.examples) == (dict(enumerate(LABELS[:3])), tuple(TEXTS[3:]))


def test_further_files_are_matched_by_column_name():
    backwards = dict(reversed(SERIES.items()))
    table(Path("test.csv"), extra=np.ones(3) / 3, label=LABELS[7:10], **{k: v[7:10] for k, v in backwards.items()})
    table(Path("pool.csv"), **{name: cells[10:] for name, cells in backwards.items()})
    emb = load(part("a.csv", slice(7)), test="test.csv", unlabelled="pool.csv")
    np.testing.assert_array_equal(np.vstack([emb.features, emb.unlabelled]), X)
    assert (emb.labels.tolist(), emb.roles.tolist()) == (LABELS[:10], ["random"] * 7 + ["test"] * 3)
    assert (emb.columns, emb.ids, emb.unlabelled.ids.tolist(), emb.caveats) == (tuple(SERIES), None, [0, 1], ())
    with pytest.raises(InputError, match="lacks 'emb_2'"):
        load("a.csv", test=part("test.csv", slice(7, None), emb_2=None))


def test_ids_that_clash_groups_in_one_file_and_labels_of_another_type():
    np.savez("a.npz", features=X[:8], labels=CODES[:8], ids=range(8), groups=np.arange(8) // 2)
    part("test.csv", slice(8, None), label=[*map(float, CODES[:11]), ""], id=[0] * 8 + [0, 1, 2, 3])
    emb = load("a.npz", test="test.csv")
    assert emb.labels.tolist() == CODES[:11].tolist()
    assert emb.ids.tolist() == [*"01234567", "test.csv:0", "test.csv:1", "test.csv:2"]
    assert emb.groups.tolist()[6:] == ["3", "3", "row 8", "row 9", "row 10"]
    assert "groups_missing" in kinds(emb) and emb.rounds.blank_tests == 1
    with pytest.raises(InputError, match="none of the labels 0, 1, 2, but 'fern', 'moss', 'oak'"):
        load("a.npz", test=part("test.csv", slice(8, None)))


def test_what_cannot_be_a_test_file_is_refused():
    def saved(name, rows, **origin):
        Embeddings(X[rows], LABELS[rows], provenance=Provenance(**origin)).save(name)
        return name

    saved("a", slice(6), encoder="one", settings={"pooling": "mean"})
    np.savez("narrow.npz", features=X[:, :3], labels=LABELS)
    Embeddings(X, LABELS, roles="chosen").save("chosen")
    Path("link").symlink_to("a")
    cases = {
        saved("other", slice(6, None), encoder="two"): "4 from one, and other has 4 from two",
        saved("layer", slice(6, None), encoder="one", layer="x"): "features differ",
        saved("pooled", slice(6, None), encoder="one", settings={"pooling": "first"}): "features differ",
        "narrow.npz": "narrow.npz has 3",
        "chosen": "chosen rows",
        "link": "given twice",
    }
    for test, message in cases.items():
        with pytest.raises(InputError, match=message):
            load("a", test=test)
    assert kinds(load("a", test=saved("unnamed", slice(6, None)))) == ["encoder_unchecked"]
    assert kinds(load("a", test=saved("same", slice(6, None), encoder="one"))) == []


def test_one_file_of_labels_never_serves_two_files_of_features():
    np.save("a.npy", X[:6])
    np.save("b.npy", X[6:])
    write(Path("labels.txt"), "\n".join(LABELS[:6]))
    for label in (None, "labels.txt"):
        with pytest.raises(InputError, match=r"both use .*labels\.txt"):
            load("a.npy", label, test="b.npy")
    write(Path("b_labels.txt"), "\n".join(LABELS[6:]))
    assert load("a.npy", "labels.txt", test="b.npy").labels.tolist() == LABELS


def test_a_test_folder_inside_the_main_one_is_read_once():
    for row, label in enumerate(LABELS):
        write(
            Path("photos", "test" if row > 5 else "train", label, f"{LABELS[row // 6 * 6 : row].count(label)}.png"),
            png(row),
        )
    for main, test in (("photos", None), ("photos", "photos/test"), ("photos/train", "photos/test")):
        emb = embed(main, numbered, test=test)
        assert emb.dataset.tests_inferred == (test is None)
        assert by_row(emb) == dict(enumerate(LABELS)) and len(set(emb.ids)) == len(emb) == 12
        assert ((emb.features[:, 0] > 5) == (emb.roles == "test")).all() and "splits_pooled" not in kinds(emb)


def test_examples_with_no_labels_at_all():
    for row in range(12):
        write(Path(f"flat/{row:02}.png"), png(row))
    sources = ["flat", write(Path("a.txt"), "\n".join(TEXTS)), table(Path("a.csv"), text=TEXTS)]
    sources += [write(Path("bare.csv"), "\n".join(f'"{text}"' for text in TEXTS)), TEXTS]
    for source in sources:
        embed(source, numbered).save("pool")
        pool = load("pool")
        assert isinstance(pool, Unlabelled) and pool.features[:, 0].tolist() == list(range(12))
    assert pool.examples == tuple(TEXTS)
    emb = embed(
        table(Path("b.csv"), text=TEXTS[:4], label=LABELS[:4]),
        numbered,
        unlabelled="pool",
        test=table(Path("c.csv"), text=TEXTS[4:], label=LABELS[4:]),
    )
    assert (by_row(emb), len(emb.unlabelled), emb.columns) == (dict(enumerate(LABELS)), 12, ("text",))


def test_a_prompt_reaches_every_file():
    seen = []
    path, pool = table(Path("a.csv"), text=TEXTS[:3], label=LABELS[:3]), write(Path("b.txt"), TEXTS[3])
    embed(path, lambda texts: seen.extend(texts) or X[: len(texts)], unlabelled=pool, prompt="query: ")
    assert sorted(seen) == sorted(f"query: {text}" for text in TEXTS[:4])


def version(path):
    with safe_open(path, "numpy") as file:
        return file.metadata()["version"], json.loads(file.get_tensor("details").tobytes())


def test_every_file_is_written_as_version_3():
    note = Caveat("some_kind", "A note.", "input")
    Embeddings(X, LABELS, roles="random", columns=SERIES, caveats=[note]).save("a")
    number, details = version("a")
    assert number == "3" and {"classes", "ids", "groups", "examples", "caveats", "provenance"} <= details.keys()
    assert (load("a").columns, kinds(load("a")), load("a").caveats[0].about) == (tuple(SERIES), ["some_kind"], "input")
    for emb in (Embeddings(X, LABELS, roles=ROLES), Embeddings(X, LABELS, unlabelled=X[:2]), Unlabelled(X)):
        emb.save("a")
        assert version("a")[0] == "3"


@pytest.mark.parametrize("known", [(False, True), (True, False)])
def test_labelled_and_unlabelled_rows_each_keep_their_own(known):
    ours, theirs = (
        {"ids": range(12), "groups": [*"aabbccddeeff"], "examples": TEXTS} if each else {} for each in known
    )
    saved = Embeddings(X, CODES, roles=ROLES, unlabelled=Unlabelled(-X, **theirs), rounds=Rounds(look=2), **ours)
    saved.save("a")
    loaded = load("a")
    assert (loaded.labels.tolist(), loaded.roles.tolist(), loaded.rounds) == (CODES.tolist(), ROLES, saved.rounds)
    for then, now in ((saved, loaded), (saved.unlabelled, loaded.unlabelled)):
        for name in ("features", "ids", "groups", "examples"):
            np.testing.assert_array_equal(getattr(now, name), getattr(then, name), strict=True)
        assert not now.features.flags.writeable  # not copied again


def test_version_2_still_opens():
    emb = load(SAMPLES / "embeddings-v2.safetensors")
    assert (emb.features.tolist(), emb.labels.tolist()) == ([[0, 1], [2, 3], [4, 5]], ["007", "café", "007"])
    assert (emb.roles.tolist(), emb.ids.tolist(), emb.columns) == (["random", "chosen", "test"], [5, 6, 7], ("a", "b"))
    assert (emb.unlabelled.features.tolist(), emb.unlabelled.examples) == ([[6, 7]], ("four",))
    assert (kinds(emb), emb.rounds.look) == (["some_kind"], 2)


def test_version_3_still_opens():
    emb = load(SAMPLES / "embeddings-v3.safetensors")
    assert (emb.features.tolist(), emb.labels.tolist()) == ([[0, 1], [2, 3], [4, 5]], ["007", "café", "007"])
    assert (emb.roles.tolist(), emb.unlabelled.features.tolist()) == (["random", "chosen", "test"], [[6, 7]])
    assert (emb.dataset.repeats, emb.dataset.tests_inferred) == (True, True)
    assert emb.rounds == Rounds(look=2, blank_tests=1, looks=5, open_tests=3, seed=7)


def test_version_3_keeps_tags_and_inner_layers():
    emb = load(SAMPLES / "embeddings-v3-tags.safetensors")
    assert [list(tags) for tags in emb.labels] == [["card"], [], ["café", "card"], ["007"]]
    assert (emb.dimensions, emb.provenance.taps) == (2, (("final", 2), ("middle", 1)))


@pytest.mark.parametrize("number", [1, 2])
def test_older_versions_claim_nothing_that_they_did_not_store(number):
    data = load(SAMPLES / f"embeddings-v{number}.safetensors").dataset
    assert (data.repeats, data.tests_inferred, data.rounds.looks, data.rounds.open_tests) == (False, False, None, 0)


def test_an_unknown_option_is_named_beside_the_known_ones():
    with pytest.raises(InputError, match=r"no option 'lable'.*label, column"):
        load("a.csv", lable="intent")
    with pytest.raises(InputError, match=r"no option 'further'.*depth, device"):
        embed(TEXTS, numbered, further=True)
