import numpy as np
import pytest

import shotcast
from shotcast import Embeddings, FewShotClassifier, InputError, with_names

WORDS = ["card", "lost", "top", "up", "fee", "cash", "refund"]
TEXTS = ["my card is lost", "lost it", "a top up", "up it goes", "a fee", "why the fee"]
LABELS = ["lost_card", "lost_card", "TopUp", "TopUp", "C014", "C014"]


def counts(texts):
    return np.array([[text.split().count(word) for word in WORDS] for text in texts], np.float32)


def added(emb):
    return [(emb.labels[row], emb.examples[row]) for row in np.flatnonzero(emb.roles == "chosen")]


@pytest.fixture
def emb():
    return shotcast.embed(TEXTS, counts, labels=LABELS)


def test_names_become_chosen_rows_and_codes_are_named(emb):
    named = with_names(emb, encoder=counts)
    assert added(named) == [("TopUp", "top up"), ("lost_card", "lost card")]
    np.testing.assert_array_equal(named.features, counts([*TEXTS, "top up", "lost card"]))
    assert "'C014'" in next(caveat for caveat in named.caveats if caveat.kind == "labels_are_codes")
    found = shotcast.validate(named)
    assert found.measured.rows == 6 and set(found.added) == {"chosen"}


@pytest.mark.parametrize(
    ("label", "words"), [("7", None), ("class_3", None), ("A", None), ("3d_secure", "3d secure"), ("猫", "猫")]
)
def test_what_counts_as_a_code(label, words):
    named = with_names(shotcast.embed(TEXTS[:2], counts, labels=[label, "fee"]), encoder=counts)
    assert dict(added(named)).get(label) == words


@pytest.mark.parametrize(
    "content",
    [
        "label,description\nC014,cash fee\nrefund,a refund\n",
        "owner,Label,Description,\nann,C014,cash\xa0fee,\nbob,refund,a refund,\n",
        "c014;cash fee\r\nrefund;a refund\r\n",
        "Description\tIntent\ncash fee\tC014\n\na refund\trefund\n",
    ],
)
def test_a_described_class_works_with_no_rows_and_is_unmeasured(emb, tmp_path, content):
    (tmp_path / "names.csv").write_text(content)
    named = with_names(emb, tmp_path / "names.csv", encoder=counts)
    assert added(named)[:2] == [("C014", "cash fee"), ("refund", "a refund")] and len(named) == 10
    assert FewShotClassifier("auto").fit(named).predict(counts(["refund me"])) == ["refund"]
    found = shotcast.validate(named)
    assert found.classes["refund"].recall is None and "unmeasured" in found._repr_html_()


def test_a_class_that_only_test_rows_have_is_not_learnt_from_its_name(emb):
    roles = ["random", "random", "test", "test", "random", "random"]
    given = Embeddings(emb.features, emb.labels, roles=roles, examples=TEXTS, provenance=emb.provenance)
    assert added(with_names(given, encoder=counts)) == [("lost_card", "lost card")]


def test_rows_that_are_no_texts_are_refused(emb):
    with pytest.raises(InputError, match="text encoder"):
        with_names(Embeddings(emb.features, emb.labels))
