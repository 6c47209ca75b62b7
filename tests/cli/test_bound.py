import math

import numpy as np
import pytest
from PIL import Image
from synthetic import blobs

from shotcast import certify, load_result
from shotcast.cli import main
from shotcast.report.wording import at_most
from shotcast.research.report.terminal.ladder import magnitude

PAPER = "--cdnv 0.1 --min-distance 1 --classes 64 --rows 500"
NETWORK = "--complexity 1 --network-depth 28 --dimensions 256 --input-norm 1"


@pytest.fixture
def run(capsys, tmp_path):
    def run(*arguments):
        assert main(["bound", *map(str, arguments), "--json", str(tmp_path / "ladder.json")]) == 0
        return " ".join(capsys.readouterr().out.split()), load_result(tmp_path / "ladder.json")

    return run


def test_the_ladder_of_a_file(run, tmp_path):
    emb = blobs(classes=30, noise=0.5)
    emb.save(tmp_path / "blobs.safetensors")
    screen, result = run(tmp_path / "blobs.safetensors", "--ways", 3, "--candidates", 2, "--target", 0.1)
    expected = certify(emb, ways=3, candidates=2, target=0.1)
    assert result["certificates"][1]["error_bound"] == expected.error_bound
    assert f"Guarantee, new classes {math.ceil(1000 * expected.error_bound) / 1000:.3f} guaranteed" in screen
    assert f"takes {expected.classes_needed} held-out classes" in screen
    assert all(rung["name"] in screen for rung in result["rungs"])
    assert all(condition in screen for condition in expected.conditions)


def test_the_theorem_from_bare_numbers(run):
    screen, result = run(*PAPER.split(), *NETWORK.split())
    assert result["theorem"]["value"] == pytest.approx(3.915348179e8, rel=1e-8)
    assert "3.92e8 guaranteed vacuous" in screen
    assert "empirical 78.2 +" in screen
    assert "Theorem 6 without C(f) 78.2" in run(*PAPER.split())[0]


def test_guarantees_from_bare_numbers(run):
    screen, result = run("--observed-error", 0.2, "--classes", 20, "--rows", 600, "--target", 0.42)
    assert [rung["value"] for rung in result["rungs"]] == pytest.approx([0.2, 0.2480493458, 0.6837722340, 0.42])
    assert "takes 100 held-out classes" in screen


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("", "Give an input"),
        ("some.npz --cdnv 1", "not both"),
        ("--cdnv 0.1", "classes and rows"),
        (f"{PAPER} --complexity 3", "--network-depth, --dimensions, --input-norm"),
        (f"{PAPER} --shots 500", "rows > shots"),
        (f"{PAPER} --target 0.1", "observed_error"),
        ("--observed-error 4 --classes 20", "from 0 to 1"),
        ("--observed-error 0.1", "classes or target"),
        ("--observed-error 0.1 --classes 3", "at least 5"),
    ],
)
def test_bad_numbers_get_one_message(capsys, arguments, named):
    assert main(["bound", *arguments.split()]) == 2
    assert named in capsys.readouterr().err


def test_magnitudes():
    logs = [-math.inf, math.log10(0.00253), math.log10(999.7), math.log10(9.997e5), 1234.5, math.inf]
    assert [magnitude(log) for log in logs] == ["0", "0.00253", "1.00e3", "1.00e6", "3.16e1234", "infinite"]


def test_a_guarantee_is_printed_rounded_up():
    assert at_most(certify(blobs(classes=20, noise=0.001), episodes=4).error_bound) == "52.8%"  # it is 0.5271


def trained(folder, network, capsys):
    """A run on a folder of noisy patterns, and a folder that holds just its source classes."""
    from shotcast.encoding.runs.record import read_run

    rng = np.random.default_rng(0)
    for label, pattern in enumerate(rng.uniform(60, 200, (12, 16, 16, 3))):
        (folder / "all" / f"class{label}").mkdir(parents=True)
        for row, noise in enumerate(rng.uniform(-50, 50, (25, 16, 16, 3))):
            Image.fromarray((pattern + noise).astype(np.uint8)).save(folder / "all" / f"class{label}" / f"{row}.png")
    options = f"--network {network} --size 16 --epochs 1 --warmup 0 --rate 0.01 --shots 1 --ways 2 --tasks 10"
    assert main(["train", "--dataset", str(folder / "all"), "--out", str(folder / "run"), *options.split()]) == 0
    (folder / "source").mkdir()
    for name in read_run(folder / "run").source_classes:
        (folder / "all" / name).rename(folder / "source" / name)
    capsys.readouterr()


def test_theorem6_end_to_end_on_a_plain_relu_run(run, tmp_path, capsys):
    torch = pytest.importorskip("torch")
    from shotcast import theory
    from shotcast.encoding.runs.trained import open_run

    trained(tmp_path, "relu-3-16", capsys)
    task = ("--encoder", tmp_path / "run", "--ways", 2)
    screen, result = run(tmp_path / "source", *task)

    encoder = open_run(tmp_path / "run")
    first, second, last = (weights.double() for weights in encoder.network.parameters())
    complexity = float(first.norm() * second.norm() * last.norm(dim=1).max())
    classes = [
        encoder.network(torch.stack([encoder.prepare(Image.open(file)) for file in folder.iterdir()])).double()
        for folder in (tmp_path / "source").iterdir()
    ]
    distances = torch.pdist(torch.stack([rows.mean(dim=0) for rows in classes]))
    variances = torch.stack([rows.var(dim=0, correction=0).sum() for rows in classes])
    expected = theory.theorem6(
        theory.Network(complexity=complexity, depth=3, dimensions=16, input_norm=math.sqrt(3 * 16 * 16)),
        cdnv=float((torch.combinations(variances).mean(dim=1) / distances**2).mean()),
        min_distance=float(distances.min()),
        classes=len(classes),
        rows=25,
        ways=2,
    )
    assert result["theorem"]["terms"] == pytest.approx(expected.terms, rel=1e-3)
    assert result["rungs"][-1]["kind"] == "guaranteed"
    assert "no guarantee for new classes" in screen

    stored = tmp_path / "held-out.safetensors"
    assert main(["embed", str(tmp_path / "all"), "--encoder", str(tmp_path / "run"), "--out", str(stored)]) == 0
    screen, result = run(stored, *task)
    assert (result["theorem"]["name"], result["rungs"][-1]["kind"]) == ("Theorem 6", "sample_bound")
    assert "not known to be such rows" in screen

    blobs(dimensions=16).save(stored)
    assert main(["bound", str(stored), *map(str, task)]) == 2
    assert "does not say that the run" in capsys.readouterr().err


def test_a_network_outside_the_theorem_keeps_the_terms_that_need_no_complexity(run, tmp_path, capsys):
    pytest.importorskip("torch")
    trained(tmp_path, "conv4-8", capsys)
    screen, result = run(tmp_path / "source", "--encoder", tmp_path / "run", "--ways", 2)
    assert list(result["theorem"]["terms"]) == ["empirical", "delta"]
    assert "MaxPool2d" in screen
