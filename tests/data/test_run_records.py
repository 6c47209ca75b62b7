import json
import math
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from shotcast import InputError
from shotcast.encoding.runs.record import Measurement, is_run, read_run, write_run
from shotcast.experiments import read_reproduction, read_sweep

SAMPLES = Path(__file__).parents[1] / "samples"


def test_the_samples_are_read_and_drawn_without_torch():
    script = f"""
import sys
sys.modules["torch"] = None
from shotcast.encoding.runs.record import read_run
from shotcast.experiments import read_sweep
from shotcast.research.report.figures.training import run_figure, sweep_figure
run, sweep = read_run({str(SAMPLES / "run")!r}), read_sweep({str(SAMPLES / "sweep")!r})
print(run.status, run.kept.epoch, sweep.settings, len(run_figure(run).axes), len(sweep_figure(sweep).axes))
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert printed.stdout == "finished 2 [{'rate': 0.1}] 4 3\n", printed.stderr


def test_a_record_survives_a_move_and_an_infinite_cdnv(tmp_path):
    run = replace(read_run(SAMPLES / "run"), folder=str(tmp_path), history=(Measurement(1, 2, {"cdnv": math.inf}),))
    assert not is_run(tmp_path)
    write_run(run)
    assert is_run(tmp_path) and read_run(tmp_path) == run


def test_each_format_gives_its_teacher_and_the_kinds_of_its_caveats():
    old, new = read_run(SAMPLES / "run-v1-unfinished"), read_run(SAMPLES / "run-v2")
    assert (old.teacher, old.recipe["teacher"], old.seen_classes) == (None, None, old.source_classes)
    assert (new.teacher.folder, new.recipe["teacher"], new.seen_classes) == ("teacher", "teacher", new.source_classes)
    assert old.caveats[0] == new.caveats[0]
    assert [(run.caveats[0].kind, run.caveats[0].about) for run in (old, new)] == [
        ("note", "training"),
        ("few_test_images", "training"),
    ]


@pytest.mark.parametrize(("kind", "read"), [("run", read_run), ("sweep", read_sweep)])
def test_newer_and_damaged_records_are_refused(tmp_path, kind, read):
    path = shutil.copytree(SAMPLES / kind, tmp_path / kind) / f"{kind}.json"
    stored = json.loads(path.read_text())
    for text, message in (
        (json.dumps(stored | {"version": 99}), "Upgrade shotcast"),
        (json.dumps(stored)[:200], "damaged|not whole"),
        (json.dumps(stored | {"result": {}}), "damaged"),
        ("[]", "damaged|not a shotcast"),
    ):
        path.write_text(text)
        with pytest.raises(InputError, match=message):
            read(path.parent)
    with pytest.raises(InputError, match="Cannot read"):
        read_reproduction(tmp_path)
