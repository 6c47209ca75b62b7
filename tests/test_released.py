"""On rows with no copies, a seed gives the results that it gave in every release."""

import json
from pathlib import Path

import numpy as np
import pytest
from synthetic import blobs

import shotcast


def results():
    emb = blobs(12, 14, noise=1.3)
    grouped = shotcast.Embeddings(emb.features, emb.labels, groups=np.arange(len(emb)) // 2)
    geometry, assessed = shotcast.measure(emb), shotcast.assess(emb, target=0.6)
    found = {
        "measure": [geometry.cdnv, geometry.corrected_cdnv, geometry.directional_cdnv, geometry.ncc_accuracy],
        "assess": [assessed.accuracy, str(assessed.best_head), assessed.labels.shots, len(assessed.curves)],
        "ladder": {rung.name: rung.value for rung in assessed.ladder.rungs},
        "compare": shotcast.compare({"a": emb, "b": blobs(12, 14, noise=1.5)}).gaps[0].difference,
    }
    for head in ("ncc", "cosine", "ridge", "logistic"):
        task = {"head": head, "seed": 3}
        plain = shotcast.evaluate(emb, episodes=200, **task)
        ahead = shotcast.forecast(emb, ways="all", shots=50, **task)
        moved = {"center": np.linspace(-1, 1, 8), "normalize": True}
        found[head] = {
            "evaluate": [plain.accuracy, plain.these_classes.low, plain.new_classes.high],
            "grouped": shotcast.evaluate(grouped, shots=2, episodes=200, **moved, **task).accuracy,
            "forecast": [ahead.accuracy, ahead.interval.low, ahead.interval.high],
            "labels_needed": shotcast.labels_needed(emb, target=0.5, **task).shots,
            "certify": shotcast.certify(emb, over="these_classes", episodes=300, **task).error_bound,
            "scores": shotcast.FewShotClassifier(head).fit(grouped).decision_function(emb)[0].tolist(),
            "moved scores": shotcast.FewShotClassifier(head, **moved).fit(emb).decision_function(emb)[1].tolist(),
        }
    return found


def leaves(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {where: leaf for key, item in items for where, leaf in leaves(item, f"{path}/{key}").items()}


@pytest.mark.filterwarnings("ignore:The classifier never predicts")
def test_seeded_results_are_as_released():
    released = leaves(json.loads((Path(__file__).parent / "samples" / "seeded-results.json").read_text()))
    now = leaves(results())
    # Another BLAS may move a near tie.
    for path, value in released.items():
        assert now[path] == (pytest.approx(value, rel=1e-3, abs=1e-4) if isinstance(value, float) else value), path
