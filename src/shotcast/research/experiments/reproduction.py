"""One of the paper's experiments, put together from the runs that have finished."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import count
from shotcast.encoding.runs.record import Run
from shotcast.research.experiments.claims import check_claims
from shotcast.research.experiments.grid import Job
from shotcast.research.experiments.paper import METHODS, NETWORK, PUBLISHED, SCALES
from shotcast.research.experiments.stored import Reproduction, Sweep, TableEntry
from shotcast.research.experiments.summary import late, read_finished, summarize

_FITTED = 0.9
"""The accuracy on its own training images below which a network counts as underfitted."""


def assemble(experiment: str, scale: str, jobs: Sequence[Job], runs: Path, folder: Path) -> Reproduction:
    found = read_finished(jobs, runs)
    sweep = summarize(jobs, found, runs, folder)
    by_seed: dict[int, list[Run | None]] = defaultdict(list)
    for job, run in zip(jobs, found, strict=True):
        by_seed[job.recipe.seed].append(run)
    whole = [list(filter(None, seed)) for seed in by_seed.values() if all(seed)]

    recipe = jobs[0].recipe
    datasets = ", ".join(dict.fromkeys(Path(job.recipe.dataset).name for job in jobs))
    size = f" at {recipe.size} pixels" if recipe.size else ""
    images = f", at most {recipe.source_images} images a class" if recipe.source_images else ""
    seeds = count(len(by_seed), "seed") + (f", {len(whole)} of them finished" if len(whole) < len(by_seed) else "")
    label = _label(scale, recipe.network, len(whole))
    return Reproduction(
        experiment=experiment,
        reduced=label != "Full scale",
        description=f"{label}: {recipe.network} on {datasets}{size}, {recipe.epochs} epochs{images}, {seeds}",
        cuts=recipe.cuts if experiment == "figure4" else (),
        sweep=sweep,
        claims=check_claims(experiment, whole),
        table=tuple(_table(sweep)) if experiment == "table1" else (),
        caveats=(*_caveats(experiment, scale, jobs, list(filter(None, found))), *sweep.caveats),
    )


def _label(scale: str, network: str, seeds: int) -> str:
    if scale != "full":
        return "Reduced scale" if scale == "small" else "Medium scale"
    label = "Full scale" if network == NETWORK else "Full scale, another network"
    return f"{label}, fewer seeds" if seeds < SCALES["full"].seeds else label


def _caveats(experiment: str, scale: str, jobs: Sequence[Job], finished: Sequence[Run]) -> Iterator[Caveat]:
    datasets = {job.recipe.dataset for job in jobs}
    if scale != "full":
        text = "This is not the paper's experiment, which trains WRN-28-4 for 100 epochs at 20 seeds."
        yield Caveat(Kind.REDUCED_SCALE, text)
    if underfitted := sum(late(run).get("source_train_accuracy", 1) < _FITTED for run in finished):
        text = (
            f"{underfitted} of {count(len(finished), 'run')} ended below {_FITTED:.0%} accuracy on the training "
            "images. The paper's claims are about networks that fit them."
        )
        yield Caveat(Kind.UNDERFITTED, text)
    text = (
        "The paper does not give its weight decay, flips, crop padding or ridge factor. "
        f"These runs assume 5e-4, flips on photographs, {jobs[0].recipe.shift} pixels and 1."
    )
    yield Caveat(Kind.ASSUMED_SETTINGS, text)
    if experiment == "table1" and "fc100" in datasets:
        text = "The paper's margin of 10.89 on FC100 is shown as printed; it looks like a misprint."
        yield Caveat(Kind.MISPRINT, text)
    if "mini-imagenet" in datasets:
        text = "Mini-ImageNet holds out 100 of each source class's 600 images to test on; the paper trains on all."
        yield Caveat(Kind.HELD_OUT_IMAGES, text)


def _table(sweep: Sweep) -> Iterator[TableEntry]:
    rows = (("paper-constant", "late"), ("paper-selected", "late"), ("paper-selected", "kept"))
    for dataset in dict.fromkeys(setting["dataset"] for setting in sweep.settings):
        for row, (preset, at) in enumerate(rows):
            for column, shots in enumerate((1, 5)):
                printed = PUBLISHED[dataset][row][column] if dataset in PUBLISHED else None
                found = sweep.find({"dataset": dataset, "preset": preset}, f"target_accuracy_{shots}", at)
                ours = found[0] if found else None
                yield TableEntry(
                    dataset=dataset,
                    method=METHODS[row],
                    shots=shots,
                    published=round(printed[0] / 100, 4) if printed else None,
                    published_margin=round(printed[1] / 100, 4) if printed else None,
                    measured=ours.mean if ours else None,
                    interval=ours.interval if ours else None,
                    seeds=ours.seeds if ours else 0,
                )
