"""The paper's grids, and its claims and figures on made-up runs whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest

from shotcast.core.result_files import plain
from shotcast.encoding.runs.record import Measurement, Run, write_run
from shotcast.research.experiments.claims import check_claims
from shotcast.research.experiments.paper import EXPERIMENTS, paper_jobs
from shotcast.research.experiments.reproduction import assemble
from shotcast.research.experiments.summary import late
from shotcast.research.report.figures.training import paper_figure


def jobs_of(experiment, scale="full", seeds=None, datasets=(), network=None):
    return paper_jobs(experiment, scale=scale, datasets=datasets, seeds=seeds, network=network)


def made_up(job, sign=1, noise=0.001):
    """A run on which every claim holds if `sign` is 1, and none if it is -1."""
    recipe, classes = job.recipe, job.setting.get("source_classes", 64)
    rng = np.random.default_rng([recipe.seed, classes])
    history = []
    for epoch in range(1, recipe.epochs + 1):
        size, time, rate = sign * np.log2(classes), sign * epoch / recipe.epochs, sign * np.log2(recipe.rate)
        off_peak = abs(epoch - recipe.cuts[0] - 1) / recipe.epochs
        logs = {
            "source_train_cdnv": 0.2 * size - time,
            "source_test_cdnv": -time,
            "target_cdnv": -0.3 * np.log2(classes) * sign + off_peak,
            "source_train_distance": time - 0.1 * rate,
            "target_distance": 0.1 * size,
        }
        metrics = {name: np.exp(value + noise * rng.normal()) for name, value in logs.items()}
        accuracy = 0.5 + 0.03 * size - 0.1 * sign * off_peak + 0.1 * noise * rng.normal()
        history.append(Measurement(epoch, 7 * epoch, metrics | {"target_accuracy_5": accuracy}))
    known = {"folder": "", "status": "finished", "target_classes": (), "inputs": {}, "versions": {}, "hardware": "none"}
    source = tuple(map(str, range(classes)))
    epochs = {"epoch": recipe.epochs, "kept_epoch": 2, "steps_per_epoch": 7}
    return Run(recipe=plain(recipe), source_classes=source, history=tuple(history), **known, **epochs)


def claims(experiment, seeds=3, **options):
    jobs = jobs_of(experiment, "small", seeds)
    runs = [[made_up(job, **options) for job in jobs if job.recipe.seed == seed] for seed in range(seeds)]
    return check_claims(experiment, runs)


def test_the_full_grids_are_the_papers():
    def values(experiment, name, **options):
        return list(dict.fromkeys(job.setting[name] for job in jobs_of(experiment, **options)))

    assert values("figure1", "source_classes") == values("figure2", "source_classes") == [5, 10, 20, 30, 40, 50, 60]
    assert values("figure3", "source_classes") == values("figure4", "source_classes") == [5, 10, 20, 30, 40, 50, 64]
    assert values("figure3", "source_classes", datasets=["emnist"]) == [5, 10, 20, 30, 35]
    assert values("figure2", "rate") == [1 / 16, 1 / 64, 1 / 256, 1 / 1024]
    assert [len(jobs_of(name)) for name in ("table1", "figure1", "figure2")] == [3 * 2 * 20, 7 * 20, 4 * 7 * 20]
    recipe = jobs_of("figure4")[-1].recipe
    assert (recipe.network, recipe.rate, recipe.batch_size, recipe.tasks, recipe.queries) == (
        "wrn-28-4",
        0.05,
        64,
        100,
        100,
    )
    assert recipe in [job.recipe for job in jobs_of("table1")]


def test_the_medium_experiments_share_their_runs_and_the_small_ones_keep_their_names():
    recipes = {name: {job.recipe for job in jobs_of(name, "medium")} for name in EXPERIMENTS}
    assert recipes["figure1"] == recipes["figure3"] < recipes["figure2"]
    assert recipes["table1"] < recipes["figure3"] | recipes["figure4"]
    assert {(recipe.dataset, recipe.source_classes) for recipe in recipes["figure1"]} == {
        ("omniglot", classes) for classes in (15, 30, 60, 120)
    }
    other = {job.recipe for job in jobs_of("figure1", "medium", network="conv-10-1")}
    assert other == {replace(recipe, network="conv-10-1") for recipe in recipes["figure1"]}
    assert jobs_of("figure4", "small", datasets=["omniglot"])[0].recipe.name == "omniglot_conv4-32_seed0_efafcfc93a"


def test_a_reproduction_says_when_its_networks_are_not_the_papers_or_do_not_fit(tmp_path):
    jobs = jobs_of("figure1", "full", 1, network="conv-28-2")
    for job, accuracy in zip(jobs, [0.99, 0.89, 0.5, 1, 1, 1, 1], strict=True):
        history = (Measurement(100, 1, {"source_train_accuracy": accuracy}),)
        write_run(replace(made_up(job), folder=str(tmp_path / job.recipe.name), history=history, kept_epoch=100))
    result = assemble("figure1", "full", jobs, tmp_path, tmp_path)
    assert result.reduced and result.description.startswith("Full scale, another network, fewer seeds: conv-28-2")
    assert (result.caveats[0].kind, result.caveats[0][:11]) == ("underfitted", "2 of 7 runs")


def test_late_is_the_mean_over_epochs_90_to_100():
    history = tuple(Measurement(epoch, epoch, {"x": epoch}) for epoch in range(1, 101))
    assert late(replace(made_up(jobs_of("figure1")[0]), history=history)) == {"x": 95}


def test_claims_hold_on_runs_built_to_meet_them_with_the_effects_that_were_built_in():
    found = [*claims("figure4"), *claims("figure2")]
    assert [claim.verdict for claim in found] == ["held"] * 10
    assert f"multiplies it by {np.exp(-0.3):.2f}" in found[1].evidence
    assert "in points, by +3.0" in found[2].evidence
    assert "peaks at epoch 4 of 10" in found[6].evidence


def test_claims_fail_on_runs_built_against_them():
    found = [*claims("figure4", sign=-1), *claims("figure2", sign=-1)]
    del found[3]  # with both trends reversed, CDNV and accuracy still oppose each other
    assert [claim.verdict for claim in found] == ["did not hold"] * 9


def test_noise_one_seed_or_no_seed_settles_nothing():
    assert {claim.verdict for claim in claims("figure4", seeds=1)} == {"inconclusive"}
    assert {claim.verdict for claim in check_claims("figure2", [])} == {"not tested"}
    assert "held" not in [claim.verdict for claim in claims("figure1", seeds=10, sign=0, noise=0.3)]


def reproduction(experiment, folder, scale="small"):
    jobs = jobs_of(experiment, scale, 2, ["cifar-fs"])
    for job in jobs:
        write_run(replace(made_up(job), folder=str(folder / job.recipe.name)))
    return assemble(experiment, scale, jobs, folder, folder)


def test_the_table_keeps_published_and_measured_numbers_apart(tmp_path):
    result = reproduction("table1", tmp_path, "full")
    assert [entry.published for entry in result.table] == [0.6881, 0.8149, 0.7, 0.8139, 0.7237, 0.8294]
    assert [entry.measured is None for entry in result.table] == [True, False] * 3
    assert result.reduced and "fewer seeds" in result.description


@pytest.mark.parametrize(
    ("experiment", "scales", "curves"),
    [("figure1", "lll-", 4), ("figure2", "-" * 12, 3), ("figure3", "lll----", 4), ("figure4", "lll----", 4)],
)
def test_figures_have_the_papers_panels(tmp_path, experiment, scales, curves):
    result = reproduction(experiment, tmp_path)
    figure = paper_figure(result)
    assert "".join("l" if axes.get_yscale() == "log" else "-" for axes in figure.axes) == scales
    first = figure.axes[0]
    assert (first.get_xscale(), len(first.collections)) == ("log", curves)
    metric = "source_train_distance" if experiment == "figure2" else "source_train_cdnv"
    means = [row.mean for row in result.sweep.find(result.sweep.settings[1], metric, "epoch")]
    assert list(first.lines[1].get_ydata()) == means
    assert "Reduced scale" in figure.get_suptitle()
