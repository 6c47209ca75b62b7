import shutil
from pathlib import Path

import numpy as np
import pytest
from synthetic import blobs

from shotcast import Project


def test_version_1_of_a_project_opens_whole_and_goes_on(tmp_path):
    emb = blobs(3, 60, 4, noise=0.5, uneven=False)
    order = np.random.default_rng(0).permutation(len(emb))
    truth = np.array(["café", "top-up", "007"])[emb.codes[order]]
    project = Project(shutil.copytree(Path(__file__).parents[1] / "samples" / "project-v1", tmp_path / "project"))
    labels, status = project.labels(), project.status()
    assert len(labels) == 65 and labels.items() <= dict(enumerate(truth.tolist())).items()
    assert (status.advice.kind, status.rows["skipped"], status.out, project.target) == ("proved", 1, {"ann": 2}, 0.6)
    assert status.guarantee.error_bound == pytest.approx(0.18769133)
    assert project.classifier().score(emb.features[order], truth) > 0.9
    assert [item.id for item in project.next(2, by="ann")] == [144, 69]
    assert project.redo() and project.labels()[144] == "slip"
