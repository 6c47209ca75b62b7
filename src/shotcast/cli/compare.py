"""`shotcast compare`."""

import shlex
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from shotcast.classifier.predictor import is_classifier
from shotcast.cli.inputs import Source, candidates, candidates_for, stored_tests
from shotcast.cli.learning import HeadName
from shotcast.cli.own_files import Outputs
from shotcast.cli.progress import progress_bar
from shotcast.cli.projects import existing
from shotcast.cli.saving import argument, check_outputs, flags, save
from shotcast.core.errors import InputError
from shotcast.data.embeddings import Embeddings
from shotcast.learning.heads import Head
from shotcast.project.examples import fitted_rows
from shotcast.project.store import is_project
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
    """Rank encoders, layers or checkpoints by the classifier that each gives, or stored classifiers on test rows.

    Examples:

    ```
    shotcast compare first.npz second.npz
    shotcast compare questions.csv --encoder all-MiniLM-L6-v2 --encoder all-mpnet-base-v2
    shotcast compare photos/ --encoder timm/resnet18.a1_in1k --layer layer3 --layer final
    shotcast compare intents --encoder all-mpnet-base-v2
    shotcast compare old.classifier new.classifier --test month-2.csv
    ```

    Parameters
    ----------
    paths
        Files of features for the same examples; one folder, table or project with --encoder or --layer repeated; or
        stored classifiers, with --test.
    ways
        The classes in an episode, or `all`. By default 5, or all under 10 classes.
    shots
        The labelled examples of each class. By default 5, or what small classes allow.
    head
        For the episodes; ncc is the nearest class centre. The classifier's head is auto.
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
    files, options = [outputs.json, outputs.html], []
    if any(map(is_classifier, paths)):
        if len(paths) < 2 or not all(is_classifier(path) or not path.exists() for path in paths):
            raise InputError("A stored classifier is compared with others: shotcast compare OLD NEW --test FILE")
        if ways or shots or episodes or normalize or seed or (chosen, over) != (Head("ncc"), "these_classes"):
            raise InputError("Stored classifiers run no episodes. Give only --test FILE, and the flags that read it.")
        tests = stored_tests(paths, source, files)
        with progress_bar("Embedding") as progress:
            result = comparison.compare_stored(tests, progress)
    else:
        find = _of_project if any(map(is_project, paths)) else partial(candidates, outputs=files)
        named = find(paths, source) if paths else {}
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


def _of_project(paths: tuple[Path, ...], source: Source) -> dict[str, Callable[[], Embeddings]]:
    """Its own encoder is a candidate where only one other is named."""
    if len(paths) > 1 or not source.encoder:
        raise InputError("Give one project, and the encoders to try on it: shotcast compare PROJECT --encoder NAME")
    project = existing(paths[0], replace(source, encoder=(), layer=(), prompt=None))
    data = fitted_rows(project)
    named = candidates_for(data, source)
    if len(named) == 1:
        named = {f"{project.encoder or 'features'} (in use)": lambda: Embeddings.of(data)} | named
    return named
