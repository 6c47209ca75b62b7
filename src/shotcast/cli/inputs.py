"""The flags that say how to read or embed an input, shared by every command that takes one."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from itertools import compress, product
from pathlib import Path
from typing import Annotated, Literal, cast

from cyclopts import Group, Parameter

from shotcast.cli.progress import progress_bar
from shotcast.cli.saving import check_outputs, flags
from shotcast.core.errors import InputError, count, listing
from shotcast.data.dataset import Dataset
from shotcast.data.embeddings import Embeddings, check_embeddings, face_of
from shotcast.data.read.loading import read_either, read_rows, read_to_embed
from shotcast.data.read.parts import joined, read_parts
from shotcast.data.rows import UNLABELLED, Layout, Reading, Rows
from shotcast.encoding.encoder import FINAL, Options
from shotcast.report.terminal.style import console, text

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


@Parameter(name="*", group=Group("Reading the input", sort_key=1), show_default=False)
@dataclass(frozen=True, kw_only=True)
class Source(Runtime, Reading):
    """How to read an input, and how to embed it where it holds images or texts."""

    encoder: Annotated[tuple[str, ...], _EMBEDDING] = ()
    """A model's name on the Hugging Face Hub, its folder, or a training run's folder. `compare` takes several."""
    layer: Annotated[tuple[str, ...], _EMBEDDING] = ()
    """A layer to take in place of the `final` features. `compare` takes several, in one pass."""
    prompt: Annotated[str | None, _EMBEDDING] = None
    """What goes before every text, for models that ask for it, such as `query: `."""

    def arguments(self) -> list[str]:
        """The flags that differ from their defaults, as the words of a command line; see `shlex.join`."""
        words = []
        for item in fields(self):
            value = getattr(self, item.name)
            if value != item.default:
                name, value = (f"no_{item.name}", True) if value is False else (item.name, value)
                for each in value if isinstance(value, tuple) else [value]:
                    words += flags(**{name: each})
        return words

    def layout(self) -> Layout:
        return Layout(**{item.name: getattr(self, item.name) for item in fields(Reading)})


def read(path: Path, source: Source, outputs: Sequence[Path | None] = ()) -> Embeddings:
    """One input as embeddings: loaded, or embedded where `source` names an encoder.

    `outputs` are refused, before anything is embedded, if one would replace a file that was read.
    """
    return _labelled(_only(path, source, source.layout(), outputs))


def read_pool(path: Path, source: Source, outputs: Sequence[Path | None] = ()) -> Dataset:
    """As `read`, for an input that may have no labels yet, or those of one class."""
    return _only(path, source, replace(source.layout(), labelled=None), outputs)


def candidates(
    paths: Sequence[Path], source: Source, outputs: Sequence[Path | None] = ()
) -> dict[str, Callable[[], Embeddings]]:
    """Every input through every encoder and layer, by a name that says what differs. Nothing is embedded until called.

    Files of features may stand beside a folder or table that is to be embedded.
    """
    _check_choices(paths, source)
    parts = partial(_parts, source=source, layout=source.layout(), outputs=outputs, alone=len(paths) == 1)
    parts_of = cache(parts) if source.encoder else parts
    raw = [path for path in paths if source.encoder and (len(paths) == 1 or parts_of(path)[0].raw)]
    if source.encoder and not raw:
        raise InputError("Every input holds features already. Leave out --encoder, or give the texts or images.")
    layers = source.layer or (FINAL,)
    waiting: dict[tuple[Path, str], dict[str, list[Rows]]] = {}

    def embedded(path: Path, encoder: str, layer: str) -> Embeddings:
        """The pass that makes one layer leaves the others waiting, until they are asked for."""
        if layer not in waiting.get((path, encoder), {}):
            waiting[path, encoder] = encode_with_bar(parts_of(path), encoder, layers, source)
        return _labelled(joined(*waiting[path, encoder].pop(layer)))

    def stored(path: Path) -> Embeddings:
        return _labelled(_dataset(parts_of(path), replace(source, layer=())))

    found: dict[str, Callable[[], Embeddings]] = {}
    differs = (len(raw) > 1, len(source.encoder) > 1 or len(layers) == 1, source.layer)
    for path, name in zip(paths, _short_names(paths), strict=True):
        if path not in raw:
            found[name] = partial(stored, path)
            continue
        for encoder, layer in product(source.encoder, layers):
            found[" ".join(compress((name, encoder, layer), differs))] = partial(embedded, path, encoder, layer)
    return found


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


def _labelled(data: Dataset) -> Embeddings:
    emb = face_of(data)
    check_embeddings(emb)
    return cast(Embeddings, emb)


def _only(path: Path, source: Source, layout: Layout, outputs: Sequence[Path | None]) -> Dataset:
    if len(source.encoder) > 1 or len(source.layer) > 1:
        raise InputError("This command takes one --encoder and one --layer. To rank several, use: shotcast compare")
    _check_choices([path], source)
    return _dataset(_parts(path, source, layout, outputs, alone=True), source)


def _check_choices(paths: Sequence[Path], source: Source) -> None:
    if (source.layer or source.prompt) and not source.encoder:
        raise InputError("--layer and --prompt say how to embed. Give --encoder too, or leave them out for features.")
    for what, given in (("input", paths), ("--encoder", source.encoder), ("--layer", source.layer)):
        if repeated := [item for item, times in Counter(given).items() if times > 1]:
            raise InputError(f"The {what} {listing(repeated)} is given twice. Give each once.")


def _parts(path: Path, source: Source, layout: Layout, outputs: Sequence[Path | None], alone: bool) -> list[Rows]:
    """An input that stands `alone` beside an encoder has to hold examples."""
    if source.encoder and alone:
        parts = read_to_embed(path, layout)
    else:
        parts = read_parts(read_either if source.encoder else read_rows, path, layout, source.test, source.unlabelled)
    images = (value for rows in parts if rows.raw for value in rows.values if isinstance(value, Path))
    if any(output and os.path.exists(output) for output in outputs):
        check_outputs(*outputs, inputs=[*(file for rows in parts for file in rows.files), *images])
    announce(*parts)
    return parts


def _dataset(parts: list[Rows], source: Source) -> Dataset:
    if source.encoder:
        (parts,) = encode_with_bar(parts, source.encoder[0], source.layer or (FINAL,), source).values()
    return joined(*parts)


def _short_names(paths: Sequence[Path]) -> list[str]:
    """The shortest way to name the inputs that tells them apart."""
    whole = [Path(os.path.abspath(path)) for path in paths]
    for names in ([path.stem for path in whole], [path.name for path in whole]):
        if len(set(names)) == len(paths):
            return names
    return [str(path) for path in paths]


def encode_with_bar(parts: list[Rows], encoder: str, layers: Sequence[str], source: Source) -> dict[str, list[Rows]]:
    from shotcast.encoding.pipeline import encode_parts

    options = Options(prompt=source.prompt, **{item.name: getattr(source, item.name) for item in fields(Runtime)})
    with progress_bar(f"Embedding with {encoder}") as progress:
        return encode_parts(parts, encoder, layers, options, progress)
