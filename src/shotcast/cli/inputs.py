"""The flags that say how to read or embed an input, shared by every command that takes one."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

from cyclopts import Group, Parameter

from shotcast.cli.progress import progress_bar
from shotcast.cli.saving import check_outputs
from shotcast.core.errors import InputError, count, listing
from shotcast.data.dataset import Dataset
from shotcast.data.embeddings import Embeddings, check_embeddings, face_of
from shotcast.data.read.loading import read_either, read_rows, read_to_embed
from shotcast.data.read.parts import joined, read_parts
from shotcast.data.rows import UNLABELLED, Layout, Rows
from shotcast.report.terminal.style import console, text

if TYPE_CHECKING:
    from shotcast.encoding.pipeline import Encoded

_READING = Parameter(group=Group("Reading the input", sort_key=1))
_EMBEDDING = Parameter(group=Group("Embedding images or texts", sort_key=2), show_default=False)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Runtime:
    """How an encoder runs."""

    device: Annotated[str | None, _EMBEDDING] = None
    """cpu, cuda, cuda:1 or mps. By default, the best that there is."""
    batch_size: Annotated[int | None, _EMBEDDING] = None
    """Examples in one forward pass. It does not change the features."""
    precision: Annotated[Literal["auto", "full"], _EMBEDDING] = "auto"
    """auto uses mixed precision on a CUDA device; full uses float32 everywhere."""
    cache: Annotated[bool, _EMBEDDING] = True
    """Keep features by content, so that nothing is embedded twice."""
    trust_remote_code: Annotated[bool, _EMBEDDING, Parameter(negative=())] = False
    """Let the model run code from its own repository."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class _Choice:
    label: Annotated[str | None, _READING] = None
    """The column or array of labels, or a file with one label for each row."""
    column: Annotated[str | None, _READING] = None
    """The column or array of features, texts or image paths. `emb_*` or `title,text` picks several."""
    id: Annotated[str | None, _READING] = None
    """The column that identifies each row, and by which --metadata is joined."""
    group: Annotated[str | None, _READING] = None
    """The column whose rows belong together: a patient, a speaker, a video. Or `folder`, or `none`."""
    role: Annotated[str | None, _READING] = None
    """The column that says of each row whether it is `random`, `chosen` or `test`."""
    test: Annotated[str | None, _READING] = None
    """A file or folder of test rows, which are never fitted on. `fit`, `validate` and `assess` also take a share."""
    unlabelled: Annotated[Path | None, _READING] = None
    """A file or folder of further rows, whose labels are not read."""
    no_label: Annotated[tuple[str, ...], _READING, Parameter(allow_leading_hyphen=True, show_default=False)] = ()
    """A value that stands for no label, such as -1 or unknown."""
    keep_label: Annotated[tuple[str, ...], _READING, Parameter(allow_leading_hyphen=True, show_default=False)] = ()
    """A value that is a class, though it looks like no label, such as -1 or nan."""
    label_case: Annotated[Literal["merge", "keep"] | None, _READING] = None
    """Whether labels that differ only in letter case are merged into one class, or kept apart."""
    encoding: Annotated[str | None, _READING] = None
    """The encoding of text files that are not Unicode, such as cp1250."""
    metadata: Annotated[Path | None, _READING] = None
    """A table of labels, ids and groups. It is joined by --id, or else by position."""
    depth: Annotated[int | None, _READING] = None
    """How many levels of a nested tree of folders name the class. By default, all."""
    encoder: Annotated[tuple[str, ...], _EMBEDDING] = ()
    """A model's name on the Hugging Face Hub, its folder, or a training run's folder. `compare` takes several."""
    layer: Annotated[tuple[str, ...], _EMBEDDING] = ()
    """A layer to take in place of the `final` features. `compare` takes several, in one pass."""
    prompt: Annotated[str | None, _EMBEDDING] = None
    """What goes before every text, for models that ask for it, such as `query: `."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Source(Runtime, _Choice):
    """How to read an input, and how to embed it where it holds images or texts."""

    def arguments(self) -> list[str]:
        """The flags that differ from their defaults, as the words of a command line; see `shlex.join`."""
        words = []
        for item in fields(self):
            value, flag = getattr(self, item.name), item.name.replace("_", "-")
            if value == item.default:
                continue
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
                continue
            for each in map(str, value if isinstance(value, tuple) else [value]):
                words += [f"--{flag}={each}"] if each.startswith("-") else [f"--{flag}", each]
        return words

    def layout(self) -> Layout:
        return Layout(**{item.name: getattr(self, item.name) for item in fields(Layout) if hasattr(self, item.name)})


def read(path: Path, source: Source, outputs: Sequence[Path | None] = ()) -> Embeddings:
    """One input as embeddings: loaded, or embedded where `source` names an encoder.

    `outputs` are refused, before anything is embedded, if one would replace a file that was read.
    """
    return _labelled(_only(path, source, source.layout(), outputs))


def read_pool(path: Path, source: Source, outputs: Sequence[Path | None] = ()) -> Dataset:
    """As `read`, for an input that may have no labels yet, or those of one class."""
    return _only(path, source, replace(source.layout(), labelled=None), outputs)()


def candidates(
    paths: Sequence[Path], source: Source, outputs: Sequence[Path | None] = ()
) -> dict[str, Callable[[], Embeddings]]:
    """Every input through every encoder and layer, by a name that says what differs. Nothing is embedded until called.

    Files of features may stand beside a folder or table that is to be embedded.
    """
    return {name: partial(_labelled, make) for name, make in _inputs(paths, source, source.layout(), outputs).items()}


def announce(*parts: Rows) -> None:
    """Say on standard error, in one line, what was read and what was taken for what."""
    console(stderr=True).print(text(f"Read {', and '.join(map(_described, parts))}."), soft_wrap=True)


def _described(rows: Rows) -> str:
    words = [count(len(rows), "row")]
    if rows.labels is not None and not (blank := rows.having(UNLABELLED)).all():
        roles = {role: int(rows.having(role).sum()) for role in ("chosen", "test", UNLABELLED)}
        if others := ", ".join(f"{number:,} {role}" for role, number in roles.items() if number):
            words.append(f"({others})")
        words.append(f"in {count(len(set(rows.labels[~blank].tolist())), 'class', 'classes')}")
    words += [f"from {file}" for file in rows.files[:1]]
    if choices := ([] if rows.raw else [count(rows.values.shape[-1], "dimension")]) + list(rows.choices):
        words.append(f"({'; '.join(choices)})")
    return " ".join(words)


def _labelled(make: Callable[[], Dataset]) -> Embeddings:
    emb = face_of(make())
    check_embeddings(emb)
    return cast(Embeddings, emb)


def _only(path: Path, source: Source, layout: Layout, outputs: Sequence[Path | None]) -> Callable[[], Dataset]:
    if len(source.encoder) > 1 or len(source.layer) > 1:
        raise InputError("This command takes one --encoder and one --layer. To rank several, use: shotcast compare")
    (only,) = _inputs([path], source, layout, outputs).values()
    return only


def _inputs(
    paths: Sequence[Path], source: Source, layout: Layout, outputs: Sequence[Path | None]
) -> dict[str, Callable[[], Dataset]]:
    if (source.layer or source.prompt) and not source.encoder:
        raise InputError("--layer and --prompt say how to embed. Give --encoder too, or leave them out for features.")
    for what, given in (("input", paths), ("--encoder", source.encoder), ("--layer", source.layer)):
        if repeated := [item for item, times in Counter(given).items() if times > 1]:
            raise InputError(f"The {what} {listing(repeated)} is given twice. Give each once.")

    def parts_of(path: Path) -> list[Rows]:
        if source.encoder and len(paths) == 1:
            parts = read_to_embed(path, layout, source.test, source.unlabelled)
        else:
            reader = read_either if source.encoder else read_rows
            parts = read_parts(reader, path, layout, source.test, source.unlabelled)
        images = (value for rows in parts if rows.raw for value in rows.values if isinstance(value, Path))
        if any(output and os.path.exists(output) for output in outputs):
            check_outputs(*outputs, inputs=[*(file for rows in parts for file in rows.files), *images])
        announce(*parts)
        return parts

    names = dict(zip(paths, _short_names(paths), strict=True))
    if not source.encoder:
        return {name: partial(lambda path: joined(*parts_of(path)), path) for path, name in names.items()}
    once = cache(parts_of)
    raw = [path for path in paths if len(paths) == 1 or once(path)[0].raw]
    if not raw:
        raise InputError("Every input holds features already. Leave out --encoder, or give the texts or images.")
    found: dict[str, Callable[[], Dataset]] = {}
    for path, name in names.items():
        if path not in raw:
            found[name] = partial(_layer, partial(once, path), replace(source, layer=()), "final", {})
            continue
        for encoder in source.encoder:
            one, waiting = replace(source, encoder=(encoder,)), dict[str, list[Rows]]()
            for layer in source.layer or ("final",):
                differs = (len(raw) > 1, len(source.encoder) > 1 or len(source.layer) < 2, source.layer)
                found[" ".join(compress((name, encoder, layer), differs))] = partial(
                    _layer, partial(once, path), one, layer, waiting
                )
    return found


def _short_names(paths: Sequence[Path]) -> list[str]:
    """The shortest way to name the inputs that tells them apart."""
    whole = [Path(os.path.abspath(path)) for path in paths]
    for names in ([path.stem for path in whole], [path.name for path in whole]):
        if len(set(names)) == len(paths):
            return names
    return [str(path) for path in paths]


def _layer(parts: Callable[[], list[Rows]], source: Source, layer: str, waiting: dict[str, list[Rows]]) -> Dataset:
    """One layer's features. The pass that makes it leaves the other layers in `waiting`, until they are asked for."""
    if layer not in waiting:
        layers = source.layer or ("final",)
        encoded = [
            encode_with_bar(rows, source.encoder[0], layers, source, source.prompt).layers if rows.raw else {}
            for rows in parts()
        ]
        waiting |= {
            name: [each.get(name, rows) for each, rows in zip(encoded, parts(), strict=True)] for name in layers
        }
    return joined(*waiting.pop(layer))


def encode_with_bar(
    examples: Rows, encoder: str, layers: Sequence[str], runtime: Runtime, prompt: str | None = None
) -> "Encoded":
    from shotcast.encoding.encoder import Options
    from shotcast.encoding.pipeline import encode

    options = Options(prompt=prompt, **{item.name: getattr(runtime, item.name) for item in fields(Runtime)})
    with progress_bar(f"Embedding with {encoder}") as progress:
        return encode(examples, encoder, layers, options, progress)
