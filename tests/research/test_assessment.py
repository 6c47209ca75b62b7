import json
from pathlib import Path

import numpy as np
import pytest
from synthetic import Population, blobs

import shotcast
from shotcast import Embeddings, InputError, assess
from shotcast.learning.transforms import Transform
from shotcast.research.forecasts.readings import Pilot


@pytest.fixture(scope="module")
def result():
    return assess(blobs(12, 10), episodes=300)


def test_the_parts_are_what_each_verb_gives(result):
    emb = blobs(12, 10)
    assert result.evaluation == shotcast.evaluate(emb, episodes=300)
    assert result.geometry == shotcast.measure(emb)
    assert result.certificates[1] == shotcast.certify(emb)
    assert [point.ways for point in result.by_ways] == [2, 5, 12]


def test_one_setting_has_one_value_and_forecasts_are_marked(result):
    points = result.curves[0].points
    assert next(point for point in points if point.shots == 5).accuracy == result.accuracy == result.by_ways[1].accuracy
    assert all(point.measured == (point.shots < 10) for curve in result.curves for point in curve.points)
    rivals = [point for curve in result.curves for point in curve.points if point.shots == result.best.shots]
    assert result.best.accuracy == max(point.accuracy for point in rivals)


def test_json_holds_the_result(result, tmp_path):
    result.to_json(tmp_path / "result.json")
    stored = shotcast.load_result(tmp_path / "result.json")
    assert stored["evaluation"]["these_classes"]["low"] == result.evaluation.these_classes.low
    assert stored["curves"][3]["points"][-1]["kind"] == "forecast"


def test_a_stored_result_of_version_1_opens_and_a_newer_or_cut_one_is_refused(tmp_path):
    sample = Path(__file__).parents[1] / "samples" / "result-v1.json"
    assert shotcast.load_result(sample) == json.loads(sample.read_text())["result"]
    for content, message in [
        (sample.read_text().replace('"version": 1', '"version": 2'), "Upgrade"),
        ("{", "not whole"),
    ]:
        (tmp_path / "bad.json").write_text(content)
        with pytest.raises(InputError, match=message):
            shotcast.load_result(tmp_path / "bad.json")


def test_progress_counts_up_to_its_total():
    calls = []
    assess(blobs(2, 3, uneven=False), progress=lambda *call: calls.append(call))
    assert calls == [(done, len(calls)) for done in range(1, len(calls) + 1)]


def test_a_target_is_for_all_classes_unless_ways_is_given():
    found = assess(blobs(10, 6, uneven=False), target=0.5)
    assert (found.labels.ways, found.labels.target, found.evaluation.shots) == (10, 0.5, 4)
    assert len(found.labels.others) == 3


@pytest.mark.parametrize("rows", [2, 3, 4])
def test_tiny_data_still_gets_an_answer(rows):
    found = assess(blobs(2, rows, uneven=False), target=0.9999)
    assert found.evaluation.ways == 2
    assert all(point.measured for curve in found.curves for point in curve.points) == (rows < 4)


def test_very_unequal_classes_still_get_every_curve():
    emb = blobs(12, 20)
    place = np.array([np.count_nonzero(emb.codes[:row] == code) for row, code in enumerate(emb.codes)])
    found = assess(emb.take(place < np.array([1, 2, 4, 6, 9, 20, 20, 20, 20, 20, 20, 20])[emb.codes]), ways="all")
    assert len(found.curves) == 4
    left_out = {caveat.kind: caveat.about for caveat in found.caveats if caveat.startswith("Left out for")}
    assert left_out == {"classes_left_out": "episodes", "curve_leaves_out_classes": "curves"}
    assert any("c000" in caveat for caveat in found.caveats)


def test_constant_features_promise_nothing():
    found = assess(Embeddings(np.ones((24, 3)), np.arange(24) % 3, groups="none"))
    assert found.labels is None
    assert all(certificate.vacuous for certificate in found.certificates)
    assert found.best.accuracy == pytest.approx(1 / 3)


def test_grouped_rows_reach_every_part():
    found = assess(Population(3).draw_groups(np.random.default_rng(0), 8, 4, crossed=True))
    # Eight groups, not 32 rows, limit the shots, and a curve leaves two of them for queries.
    assert max(point.shots for point in found.curves[0].points if point.measured) == 6
    assert any("grouped" in caveat for caveat in found.caveats)


@pytest.mark.parametrize("shots", [1, 20])
def test_a_brief_reading_takes_fewer_episodes_and_its_interval_allows_for_it(shots):
    emb, head = blobs(10, 300, uneven=False), shotcast.Head("ncc")
    full, brief = (Pilot(emb, Transform(), 0, brief=each) for each in (False, True))
    assert brief.design(head, 5, shots).episodes <= full.design(head, 5, shots).episodes / 4
    rough, close = (pilot.read(head, 5, shots, "these_classes") for pilot in (brief, full))
    assert rough.interval.low < close.accuracy < rough.interval.high
    assert rough.interval.high - rough.interval.low > close.interval.high - close.interval.low
