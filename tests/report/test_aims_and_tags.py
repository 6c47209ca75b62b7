"""What a report says of tags, thresholds, a skewed task, inner layers and tuning."""

import re
from dataclasses import replace

import numpy as np
import pytest

import shotcast
from shotcast import Embeddings, Provenance
from shotcast.cli import main
from shotcast.measuring.tuning import Tuning
from shotcast.report.wording import percent, proved, with_interval
from shotcast.research.report.terminal.comparison import render_comparison

pytestmark = pytest.mark.usefixtures("undrawn")


def test_tags_have_their_own_figures_and_no_accuracy(both, tagged):
    found = shotcast.validate(tagged.with_test(0.3), target=0.99)
    figures, bound = found.measured, found.guarantee.error_bound
    for said in both(found):
        assert f"Its micro-F1 is {percent(found.micro_f1, found.interval)}" in said
        assert f"(macro-F1), it scores {with_interval(found.macro_f1, figures.macro_interval)}" in said
        assert f"On {with_interval(found.accuracy, figures.accuracy_interval)} of the rows, every tag" in said
        assert f"it gets a micro-F1 of {with_interval(found.test.micro_f1, found.test.interval)}" in said
        assert 0 <= 1 - bound - float(re.search(r"micro-F1 is at least ([\d.]+)%", said)[1]) / 100 < 0.001
        assert all(f"{each.correct} of {each.predicted}" in said for each in found.classes.values() if each.predicted)
        assert "wrongly given" in said and "missed" in said and re.search(r"looks like.* (also|not) \w", said)
        assert not re.search(r"ccuracy|taken for|None|\['|error is", said)
    assert (proved(0.2001, "micro-F1"), proved(0.2001, "accuracy")) == ("at least 79.9%", "at most 20.1%")


def test_a_skewed_task_leads_with_its_rare_classes(both, skewed, tmp_path, capsys):
    found = shotcast.validate(skewed)
    skewed.save(tmp_path / "rows.safetensors")
    assert main(["fit", str(tmp_path / "rows.safetensors"), "--out", str(tmp_path / "model")]) == 0
    dent = found.classes["dent"]
    for said in (*both(found), " ".join(capsys.readouterr().out.split())):
        rare = f"It finds {with_interval(dent.recall, dent.recall_interval)} of dent (recall), and "
        assert said.index(rare + percent(dent.precision, dent.precision_interval)) < said.index("It gets")
        assert "no better than always naming" in said and "--min-recall dent=0.9" in said
    assert "trade" in found.figures()


@pytest.mark.parametrize(
    ("kind", "share", "asked", "phrase"),
    [
        ("guaranteed", 0.5, {"min_recall": {"dent": 0.8}}, "With 95% confidence, it finds at least 80% of dent."),
        ("measured", 0.1, {"min_recall": {"dent": 0.9}}, "A promise takes at least 29 test rows"),
        ("not_set", 0.1, {"min_precision": {"dent": 0.99}}, "No threshold is set for dent"),
    ],
)
def test_a_threshold_says_what_it_rests_on_and_its_price(both, skewed, kind, share, asked, phrase):
    found = shotcast.validate(skewed.with_test(share), **asked)
    (own,) = found.thresholds
    page, screen = both(found)
    assert own.kind == kind and all(f"{name}={value}" in page for name, value in asked.items())
    for said in (page, screen):
        assert said.count(phrase) == 1 and ("guaranteed" in said) == (kind == "guaranteed")
        assert f"It flags {with_interval(own.flagged, own.flagged_interval)} of all rows" in said
        assert with_interval(own.precision, own.precision_interval) in said or kind == "not_set"


def test_layers_and_tuning_say_what_they_did(both, tmp_path, capsys):
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=150)
    features = rng.normal(size=(3, 9))[codes] * np.repeat((0.2, 0.8), (4, 5)) + rng.normal(size=(150, 9))
    origin = Provenance(encoder="toy", layer="auto", taps=(("final", 4), ("middle", 5)), modality="text")
    emb = Embeddings(features, codes, provenance=origin, examples=[f"text {row}" for row in range(150)])
    found = shotcast.validate(emb, target=0.999)
    for said in both(found):
        assert f"inner layers added {100 * found.added['layers']:.1f} points" in said and "(--tune)" in said
        assert not re.search("layers? auto", said)
    tuning = Tuning(kept=False, folds=5, frozen=0.7, tuned=0.6, cdnv_before=2.5, cdnv_after=0.75)
    for said in both(replace(found, tuning=tuning)):
        assert re.search(r"frozen encoder is kept.* 70.0% frozen and 60.0% tuned.* from 2.5 to 0.75", said)
        assert "(--tune)" not in said
    emb.save(tmp_path / "rows.safetensors")
    assert main(["fit", str(tmp_path / "rows.safetensors"), "--out", str(tmp_path / "model")]) == 0
    assert "middle" in capsys.readouterr().out


def test_encoders_are_ranked_in_micro_f1(tagged, words, printed):
    found = shotcast.compare({"all": tagged, "few": Embeddings(tagged.features[:, :2], tagged.labels)})
    for said in (words(found._repr_html_()), printed(render_comparison(found))):
        assert "micro-F1" in said and "ccuracy" not in said
    assert found.figures()["classifiers"].axes[0].get_xlabel() == "measured micro-F1"
