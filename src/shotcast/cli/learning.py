"""The flags that say which classifier to fit, shared by `validate`, `fit` and the commands that name a head."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from shotcast.classifier.model import Model, as_settings, fit
from shotcast.cli.inputs import Runtime, Source, read, read_pool
from shotcast.cli.progress import progress_bar
from shotcast.cli.saving import argument, check_outputs, flags
from shotcast.core.errors import InputError, fraction, whole_number
from shotcast.data.dataset import Dataset
from shotcast.data.embeddings import Embeddings
from shotcast.encoding.encoder import TAPPED
from shotcast.learning.heads import RULES, Head
from shotcast.measuring.outcomes import FitEvidence
from shotcast.project.piles import gather
from shotcast.project.preparing import Preparation
from shotcast.project.store import is_project

if TYPE_CHECKING:
    from shotcast.project.project import Project

    HeadName = str
else:
    HeadName = Literal[tuple(rule.name for rule in RULES)]

_AIMS = ("min_recall", "min_precision")
_CLASSIFIER = Parameter(group=Group("The classifier and its promises", sort_key=0))


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Learning:
    prevalence: Annotated[str | None, _CLASSIFIER] = None
    """How common the classes will be in use: `equal`, or shares such as `ok=0.9,scratch=0.07,dent=0.03`."""
    min_recall: Annotated[tuple[str, ...], _CLASSIFIER, Parameter(negative=(), show_default=False)] = ()
    """A class and the recall that `predict` is to have for it, such as `spam=0.9`. Test rows make it a promise."""
    min_precision: Annotated[tuple[str, ...], _CLASSIFIER, Parameter(negative=(), show_default=False)] = ()
    """The precision to promise for the rows that `predict` accepts, such as 0.95; or for a class, as `spam=0.95`."""
    tune: Annotated[bool, _CLASSIFIER, Parameter(negative=())] = False
    """Also tune the encoder on the labelled rows, and keep that if it helps. It takes minutes on a CPU."""
    delta: Annotated[float, _CLASSIFIER] = 0.05
    """The chance that a guarantee may be wrong."""
    seed: Annotated[int, _CLASSIFIER] = 0
    """Fixes what is drawn at random: episodes, and the test rows where --test is a share."""
    normalize: Annotated[bool, _CLASSIFIER, Parameter(negative=())] = False
    """Scale each feature vector to length one first."""
    names: Annotated[list[Path] | None, _CLASSIFIER, Parameter(consume_multiple=True)] = None
    """For texts: also fit on the classes' names, or on a file with a label and a description on each line.
    Tags get their names unasked."""
    looks: Annotated[int | None, _CLASSIFIER] = None
    """The most rounds that there will be, fixed before the first. Promises are then tighter in the later ones."""

    def options(self) -> dict[str, Any]:
        """As `validate` and `FewShotClassifier` take them."""
        delta = fraction("--delta", self.delta)
        whole_number("--looks", 1 if self.looks is None else self.looks)
        aims = {name: by_class(f"--{name.replace('_', '-')}", getattr(self, name)) for name in _AIMS}
        if isinstance(aims["min_recall"], float):
            raise InputError("--min-recall names the class that matters, as in --min-recall spam=0.9.")
        return aims | {"delta": delta, "normalize": self.normalize, "prevalence": _shares(self.prevalence)}

    def fit(self, emb: Embeddings, head: Head, source: Source) -> tuple[Model, FitEvidence]:
        encoder = next(iter(source.encoder), None)
        settings = as_settings(head, emb.dimensions, encoder=encoder, **self.options())
        if not self.tune:
            return fit(emb.split, settings)
        from shotcast.classifier.tuned import Tuner

        with progress_bar("Tuning the encoder") as progress:
            tuner = Tuner(encoder=encoder, options=source.running(), progress=progress)
            return fit(emb.split, replace(settings, tuner=tuner))

    def read(self, paths: Sequence[Path], source: Source, outputs: Sequence[Path | None]) -> Embeddings:
        """An input and any sheets for it, or a project."""
        self.options()  # refuse a slip before the embedding, not after it
        check_outputs(*outputs, inputs=[*paths, *(self.names or ())])
        share, (path, *sheets) = _share(source.test), paths
        if project := self.project(paths, source):
            return self.prepared(project.embeddings().dataset, source)
        source = source if share is None else replace(source, test=None)
        if not sheets:
            return self.prepared(read(path, source, outputs, TAPPED).dataset, source, share)
        pile = gather(read_pool(path, source, outputs), sheets, source)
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
        names += [word for key in _AIMS for each in own.pop(key, ()) for word in flags(**{key: each})]
        return shlex.join(
            ["shotcast", name, *map(argument, paths), *source.arguments(), *names, *flags(**own | options)]
        )


def by_class(flag: str, words: Sequence[str]) -> dict[str, float] | float | None:
    """One share, or classes with theirs."""
    if not words:
        return None
    if len(words) == 1 and (share := _number(words[0])) is not None:
        return fraction(flag, share)
    found = [pair for word in words for pair in _pairs(word)]
    if not all(map(_pairs, words)) or len(shares := dict(found)) < len(found):
        raise InputError(f"{flag} takes each class once with its share, as in spam=0.9, not {' '.join(words)!r}.")
    return {name: fraction(flag, share) for name, share in shares.items()}


def _share(test: str | None) -> float | None:
    return None if test is None or Path(test).exists() else _number(test)


def _number(text: str) -> float | None:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return None


def _pairs(text: str) -> list[tuple[str, float]]:
    """From "ok=0.9, dent: 10%". None of them, if anything is left over."""
    pairs = re.findall(r"(.+?)[=:]\s*(\d*\.?\d+(?:e-?\d+)?)\s*(%?)\s*(?:[,;]|$)", text)
    whole = re.search(r"[\d%][\s,;]*$", text)
    return [(name.strip(), float(share) / (100 if percent else 1)) for name, share, percent in pairs if whole]


def _shares(prevalence: str | None) -> str | dict[str, float] | None:
    if prevalence is None or prevalence.strip().casefold() == "equal":
        return prevalence and "equal"
    if len(shares := dict(pairs := _pairs(prevalence))) < max(len(pairs), 2):
        raise InputError(
            f"--prevalence is `equal`, or each class once with its share, as in ok=0.9,dent=0.1, not {prevalence!r}."
        )
    return shares
