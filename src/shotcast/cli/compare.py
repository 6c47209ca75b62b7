"""`shotcast compare`."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from shotcast.cli.inputs import Source, candidates
from shotcast.cli.learning import HeadName
from shotcast.cli.own_files import Outputs
from shotcast.cli.saving import argument, check_outputs, flags, save
from shotcast.core.errors import InputError
from shotcast.learning.heads import Head
from shotcast.report.terminal.style import console
from shotcast.research import comparison
from shotcast.research.report.terminal.comparison import render_comparison


def compare(
    *paths: Path,
    ways: int | Literal["all"] | None = None,
    shots: int | None = None,
    head: HeadName = "ncc",
    alpha: float | None = None,
    over: Literal["these_classes", "new_classes"] = "these_classes",
    normalize: Annotated[bool, Parameter(negative=())] = False,
    episodes: int | None = None,
    seed: int = 0,
    outputs: Outputs = Outputs(),  # noqa: B008
    source: Source = Source(),  # noqa: B008
) -> None:
    """Rank encoders, layers or checkpoints on the same rows and the same episodes.

    Examples:

    ```
    shotcast compare first.npz second.npz
    shotcast compare questions.csv --encoder all-MiniLM-L6-v2 --encoder all-mpnet-base-v2
    shotcast compare photos/ --encoder timm/resnet18.a1_in1k --layer layer3 --layer final
    ```

    Parameters
    ----------
    paths
        Files of features for the same examples, or one folder or table with several --encoder or --layer.
    ways
        The classes in a task, or `all`. By default 5, or all under 10 classes.
    shots
        The labelled examples of each class. By default 5, or what small classes allow.
    head
        The classifier; ncc is the nearest class centre.
    alpha
        The penalty of ridge or logistic, in place of its default.
    over
        What the ranking should hold for: fresh examples of these classes, or other classes like them.
    normalize
        Scale each feature vector to length one first.
    episodes
        By default up to 10,000, fewer where they are costly.
    seed
        Fixes the episodes.
    """
    chosen = Head(head, alpha)
    check_outputs(outputs.json, outputs.html, inputs=[*paths, source.label, source.metadata])
    named = candidates(paths, source, outputs=[outputs.json, outputs.html]) if paths else {}
    if len(named) < 2:
        raise InputError("There is nothing to compare. Give two files of features, or repeat --encoder or --layer.")
    result = comparison.compare(
        named, ways=ways, shots=shots, head=chosen, over=over, episodes=episodes, seed=seed, normalize=normalize
    )
    options = flags(ways=ways or result.ways, shots=result.shots, head=head, alpha=alpha, over=over, seed=seed)
    options += flags(normalize=normalize, episodes=episodes)
    command = shlex.join(["shotcast", "compare", *map(argument, paths), *source.arguments(), *options])
    save(result, outputs.json, outputs.html, command=command)
    console().print(render_comparison(result))
