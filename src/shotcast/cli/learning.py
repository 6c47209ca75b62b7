"""The flags that say which classifier to fit, shared by `validate`, `fit` and the commands that name a head."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from shotcast.cli.inputs import Runtime, Source, read, read_pool
from shotcast.cli.saving import argument, check_outputs, flags
from shotcast.core.errors import InputError, fraction, whole_number
from shotcast.data.dataset import Dataset
from shotcast.data.embeddings import Embeddings
from shotcast.learning.heads import RULES
from shotcast.project.piles import gather
from shotcast.project.preparing import Preparation
from shotcast.project.store import is_project

if TYPE_CHECKING:
    from shotcast.project.project import Project

    HeadName = str
else:
    HeadName = Literal[tuple(rule.name for rule in RULES)]

_CLASSIFIER = Parameter(group=Group("The classifier and its promises", sort_key=0))


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Learning:
    prevalence: Annotated[str | None, _CLASSIFIER] = None
    """How common the classes will be in use: `equal`, or shares such as `ok=0.9,scratch=0.07,dent=0.03`."""
    min_precision: Annotated[float | None, _CLASSIFIER] = None
    """The precision to promise for the rows that `predict` accepts, such as 0.95. It takes test rows."""
    delta: Annotated[float, _CLASSIFIER] = 0.05
    """The chance that a guarantee may be wrong."""
    seed: Annotated[int, _CLASSIFIER] = 0
    """Fixes what is drawn at random: episodes, and the test rows where --test is a share."""
    normalize: Annotated[bool, _CLASSIFIER, Parameter(negative=())] = False
    """Scale each feature vector to length one first."""
    names: Annotated[list[Path] | None, _CLASSIFIER, Parameter(consume_multiple=True)] = None
    """For texts: also fit on the classes' names, or on a file with a label and a description on each line."""
    looks: Annotated[int | None, _CLASSIFIER] = None
    """The most rounds that there will be, fixed before the first. Promises are then tighter in the later ones."""

    def options(self) -> dict[str, Any]:
        """As `validate` and `FewShotClassifier` take them."""
        delta = fraction("--delta", self.delta)
        whole_number("--looks", 1 if self.looks is None else self.looks)
        shared = {"min_precision": self.min_precision, "delta": delta, "normalize": self.normalize}
        return shared | {"prevalence": _shares(self.prevalence)}

    def read(self, paths: Sequence[Path], source: Source, outputs: Sequence[Path | None]) -> Embeddings:
        """An input and any sheets for it, or a project."""
        self.options()  # refuse a slip before the embedding, not after it
        check_outputs(*outputs, inputs=[*paths, *(self.names or ())])
        share, (path, *sheets) = _share(source.test), paths
        if project := self.project(paths, source):
            return self.prepared(project.embeddings().dataset, source)
        source = source if share is None else replace(source, test=None)
        if not sheets:
            return self.prepared(read(path, source, outputs).dataset, source, share)
        pile = gather(read_pool(path, source, outputs), sheets, source.encoding)
        return self.prepared(pile.labelled(), source, share)

    def project(self, paths: Sequence[Path], source: Source) -> "Project | None":
        """The project, if that is what the input is."""
        if not is_project(paths[0]):
            return None
        from shotcast.cli.projects import existing

        if paths[1:]:
            raise InputError(f"Add the sheets to the project first: shotcast add {paths[0]} {paths[1]}")
        return existing(paths[0], source)

    def prepared(self, data: Dataset, source: Source, share: float | None = None) -> Embeddings:
        if len(self.names or ()) > 1:
            raise InputError("--names takes one file of descriptions, or none. Put the input and its sheets before it.")
        encoder = {item.name: getattr(source, item.name) for item in fields(Runtime)}
        encoder["encoder"] = next(iter(source.encoder), None)
        steps = Preparation(test_share=share, seed=self.seed, looks=self.looks, names=self.names, encoder=encoder)
        return steps.apply(data)

    def command(self, name: str, paths: Sequence[Path], source: Source, **options: object) -> str:
        """The command line that reads the same rows, and fits them in the same way."""
        own = {key: value for key, value in vars(self).items() if value != getattr(Learning, key) and key != "names"}
        names = [] if self.names is None else ["--names", *map(argument, self.names)]
        return shlex.join(
            ["shotcast", name, *map(argument, paths), *source.arguments(), *names, *flags(**own | options)]
        )


def _share(test: str | None) -> float | None:
    if test is None or Path(test).exists():
        return None
    try:
        return float(test[:-1]) / 100 if test.endswith("%") else float(test)
    except ValueError:
        return None


def _shares(prevalence: str | None) -> str | dict[str, float] | None:
    if prevalence is None or prevalence.strip().casefold() == "equal":
        return prevalence and "equal"
    pairs = re.findall(r"(.+?)[=:]\s*(\d*\.?\d+(?:e-?\d+)?)\s*(%?)\s*(?:[,;]|$)", prevalence)
    shares = {name.strip(): float(share) / (100 if percent else 1) for name, share, percent in pairs}
    if len(shares) < max(len(pairs), 2) or not re.search(r"[\d%][\s,;]*$", prevalence):
        raise InputError(
            f"--prevalence is `equal`, or each class once with its share, as in ok=0.9,dent=0.1, not {prevalence!r}."
        )
    return shares
