"""`shotcast bound`: the ladder of an input, or of bare numbers."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from cyclopts import Group, Parameter

from shotcast.cli.inputs import Source, read
from shotcast.cli.saving import check_outputs, save
from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, listing, require
from shotcast.data.embeddings import Embeddings
from shotcast.data.read.loading import read_either
from shotcast.encoding.runs.record import is_run
from shotcast.report.terminal.style import console
from shotcast.research.report.terminal.ladder import render_ladder
from shotcast.research.theory.calculator import calculate
from shotcast.theory import Network, ladder, measure_network


@Parameter(name="*", group=Group("Bare numbers, in place of an input", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class Numbers:
    observed_error: float | None = None
    """An error measured on held-out classes, as a fraction."""
    classes: int | None = None
    """The held-out classes, or for Theorem 6 the source classes, l."""
    rows: int | None = None
    """The rows in each class, m."""
    cdnv: float | None = None
    """The source rows' mean CDNV."""
    min_distance: float | None = None
    """The least distance between two source classes' means."""
    effective_dimension: float | None = None
    """The paper's s. By default, 1."""
    complexity: float | None = None
    """The network's C(f)."""
    network_depth: int | None = None
    """Its number of layers, q."""
    dimensions: int | None = None
    """Its number of features, p."""
    input_norm: float | None = None
    """The largest norm that an input can have, B."""


def bound(
    path: Path | None = None,
    *,
    ways: int | Literal["all"] = 5,
    shots: int = 5,
    head: str = "ncc",
    delta: float = 0.05,
    candidates: int = 1,
    target: float | None = None,
    seed: int = 0,
    json: Path | None = None,
    source: Source | None = None,
    numbers: Numbers | None = None,
) -> None:
    """Show the measured error, the guarantees and the paper's bounds side by side.

    Examples:

    ```
    shotcast bound embeddings.npz --ways 5 --shots 5 --target 0.1
    shotcast bound training-images/ --encoder runs/relu
    shotcast bound --observed-error 0.04 --classes 77 --target 0.1
    shotcast bound --cdnv 0.1 --min-distance 1 --classes 64 --rows 500 \\
        --complexity 1 --network-depth 28 --dimensions 256 --input-norm 1
    ```

    Parameters
    ----------
    path
        Embeddings, or images or texts to embed. Where --encoder is a training run, Theorem 6 measures its network.
    ways
        The classes in a task, or `all`.
    shots
        The labelled examples of each class.
    head
        ncc, cosine, ridge or logistic.
    delta
        The chance that a guarantee may be wrong.
    candidates
        How many encoders, heads or settings you will choose among by their results on these rows. They share delta.
    target
        A wanted guarantee on new-class error. The output says how many held-out classes it would take.
    seed
        Fixes the episodes. Choose it before you see a result.
    json
        Also write the result to this file.
    """
    source = source or Source()
    given = {name: value for name, value in asdict(numbers or Numbers()).items() if value is not None}
    task: dict[str, Any] = {"ways": ways, "shots": shots, "delta": delta, "candidates": candidates, "target": target}
    check_outputs(json)
    if path is not None:
        if given:
            raise InputError(f"{_flags(given)} would be measured from {path}. Give an input or bare numbers, not both.")
        emb, network, caveats = _read(path, source, json)
        result = ladder(emb, head=head, seed=seed, network=network, **task)
        result = replace(result, caveats=(*result.caveats, *caveats))
    elif ways == "all" or source != Source() or not given.keys() & {"observed_error", "cdnv"}:
        raise InputError("Give an input, or bare numbers that include --observed-error or --cdnv. See --help.")
    else:
        network = _described_network(given)
        result = calculate(network=network, **task, **given)
    console().print(render_ladder(result))
    save(result, json, None)


def _flags(names: Iterable[str]) -> str:
    return listing(f"--{name.replace('_', '-')}" for name in names)


def _described_network(given: dict[str, Any]) -> Network | None:
    """Take the network's numbers out of `given`."""
    names = ("complexity", "network_depth", "dimensions", "input_norm")
    if not given.keys() & names:
        return None
    if missing := [name for name in names if name not in given]:
        raise InputError(f"The network needs {_flags(missing)} too.")
    complexity, depth, dimensions, input_norm = map(given.pop, names)
    return Network(complexity=complexity, depth=depth, dimensions=dimensions, input_norm=input_norm)


def _read(path: Path, source: Source, json: Path | None) -> tuple[Embeddings, Network | None, list[Caveat]]:
    """The embeddings, and the network behind them where Theorem 6 covers it."""
    if len(source.encoder) != 1 or not is_run(source.encoder[0]):
        return read(path, source, [json]), None, []
    require("torch", extra="torch", purpose="Reading a training run")
    from shotcast.encoding.runs.trained import open_run

    (folder,) = source.encoder
    run = open_run(folder)
    emb = read(path, source if read_either(path, source.layout()).raw else replace(source, encoder=()), [json])
    if emb.provenance.revision != run.revision:
        raise InputError(
            f"{path} does not say that the run in {folder} made it. "
            "Give the images, or embeddings that `shotcast embed` wrote with this run."
        )
    if (layer := emb.provenance.layer) not in (None, "final"):
        return (
            emb,
            None,
            [Caveat(Kind.NO_COMPLEXITY, f"C(f) is measured for the final features only, not for {layer}.")],
        )
    try:
        return emb, measure_network(run.network, input_shape=run.input_shape, input_norm=run.input_norm), []
    except InputError as refusal:
        return emb, None, [Caveat(Kind.NO_COMPLEXITY, f"This network has no C(f). {refusal}")]
