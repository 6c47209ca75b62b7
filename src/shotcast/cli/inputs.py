"""The flags that say how to read or embed an input, shared by every command that takes one."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from itertools import compress, product, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn, cast

from cyclopts import Group, Parameter

from shotcast.cli.progress import progress_bar
from shotcast.cli.saving import check_outputs, flags
from shotcast.core.errors import InputError, count, listing
from shotcast.data.dataset import Dataset
from shotcast.data.embeddings import Embeddings, check_embeddings, face_of
from shotcast.data.read.loading import read_either, read_rows, read_to_embed, read_unasked
from shotcast.data.read.parts import joined, read_parts
from shotcast.data.rows import UNLABELLED, Layout, Reading, Rows
from shotcast.data.task import task_of
from shotcast.encoding.encoder import FINAL, TAPPED, Options
from shotcast.report.terminal.style import console, text

if TYPE_CHECKING:  # encoders load the image library, which a file of features does without
    from shotcast.classifier.predictor import Predictor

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
    """A model's name on the Hugging Face Hub, its folder, or a training run's folder. `compare` takes several. Texts
    and images each have a default."""
    layer: Annotated[tuple[str, ...], _EMBEDDING] = ()
    """One layer, or `final`. By default a classifier mixes inner layers in. `compare` takes several, in one pass."""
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

    def running(self) -> Options:
        return Options(prompt=self.prompt, **{item.name: getattr(self, item.name) for item in fields(Runtime)})

    def layout(self) -> Layout:
        return Layout(**{item.name: getattr(self, item.name) for item in fields(Reading)})


def read(path: Path, source: Source, outputs: Sequence[Path | None] = (), usual: str = FINAL) -> Embeddings:
    """One input as embeddings: loaded, or embedded where it holds examples or `source` names an encoder.

    `outputs` are refused, before anything is embedded, if one would replace a file that was read. `usual` is the
    layer where none is named.
    """
    return _labelled(_only(path, source, source.layout(), outputs, usual))


def read_pool(path: Path, source: Source, outputs: Sequence[Path | None] = (), *, pile: bool = True) -> Dataset:
    """As `read`, for an input that may have no labels yet, or those of one class. A `pile` is for a classifier."""
    return _only(path, source, replace(source.layout(), labelled=None, pile=pile), outputs, TAPPED if pile else FINAL)


def candidates(
    paths: Sequence[Path], source: Source, outputs: Sequence[Path | None] = ()
) -> dict[str, Callable[[], Embeddings]]:
    """Every input through every encoder and layer, by a name that says what differs. Nothing is embedded until called.

    Files of features may stand beside a folder or table that is to be embedded.
    """
    _check_choices(paths, source)
    _check_embeds(source)

    def parts(path: Path) -> list[Rows]:
        layout = source.layout()
        if source.encoder and len(paths) == 1:
            return _taken(read_to_embed(path, layout), outputs)
        reader = read_either if source.encoder else read_rows
        return _taken(read_parts(reader, path, layout, source.test, source.unlabelled), outputs)

    parts_of = cache(parts) if source.encoder else parts
    raw = [path for path in paths if source.encoder and (len(paths) == 1 or parts_of(path)[0].raw)]
    if source.encoder and not raw:
        raise InputError("Every input holds features already. Leave out --encoder, or give the texts or images.")

    def stored(path: Path) -> Embeddings:
        return _labelled(_dataset(parts_of(path), replace(source, layer=()), FINAL))

    def to_embed(path: Path) -> list[Rows]:
        """Unlabelled rows take no part in a ranking."""
        some = (rows.without(rows.having(UNLABELLED).nonzero()[0]) for rows in parts_of(path))
        return [rows for rows in some if len(rows)] or _no_labels(path)

    found: dict[str, Callable[[], Embeddings]] = {}
    for path, name in zip(paths, short_names(paths), strict=True):
        if path in raw:
            prefix = f"{name} " if len(raw) > 1 else ""
            found |= _encoders(partial(to_embed, path), lambda parts: _labelled(joined(*parts)), source, prefix)
        else:
            found[name] = partial(stored, path)
    return found


def _no_labels(path: Path) -> NoReturn:
    raise InputError(f"{path} has no labels. Label some first: shotcast suggest picks which.")


def candidates_for(data: Dataset, source: Source) -> dict[str, Callable[[], Embeddings]]:
    """As `candidates`, for rows that keep their examples."""
    from shotcast.encoding.embedding import kept_examples, with_features

    _check_choices([], source)
    examples = kept_examples(data)
    return _encoders(lambda: [examples], lambda parts: with_features(data, *parts), source)


def _encoders(
    examples: Callable[[], list[Rows]], finish: Callable[[list[Rows]], Embeddings], source: Source, prefix: str = ""
) -> dict[str, Callable[[], Embeddings]]:
    layers = source.layer or (TAPPED,)
    waiting: dict[str, dict[str, list[Rows]]] = {}

    def embedded(encoder: str, layer: str) -> Embeddings:
        """The pass that makes one layer leaves the others waiting, until they are asked for."""
        if layer not in waiting.get(encoder, {}):
            waiting[encoder] = encode_with_bar(examples(), encoder, layers, source)
        return finish(waiting[encoder].pop(layer))

    differs = (len(source.encoder) > 1 or len(layers) == 1, source.layer)
    pairs = product(source.encoder, layers)
    return {prefix + " ".join(compress(pair, differs)): partial(embedded, *pair) for pair in pairs}


def stored_tests(
    paths: Sequence[Path], source: Source, outputs: Sequence[Path | None]
) -> dict[str, tuple["Predictor", Rows]]:
    """Stored classifiers by name, each with the rows of --test as it reads them."""
    from shotcast.classifier.predictor import Predictor

    _check_choices(paths, replace(source, encoder=()))
    if source.test is None:
        raise InputError(f"{paths[0]} is a stored classifier. Give labelled rows to score it on, with --test FILE.")
    if source.layer or source.prompt or source.unlabelled:
        raise InputError("A stored classifier embeds as it was fitted. Leave out --layer, --prompt and --unlabelled.")
    if len(source.encoder) not in (0, len(paths)):
        raise InputError("Here --encoder says where a classifier's encoder has moved. Give one for each, or none.")
    check_outputs(*outputs, inputs=[*paths, *(file for path in paths for file in path.rglob("*"))])
    running = {item.name: getattr(source, item.name) for item in fields(Runtime)}
    reading = {item.name: getattr(source, item.name) for item in fields(Reading)} | {"test": None}
    found = {}
    for name, path, encoder in zip_longest(short_names(paths), paths, source.encoder):
        predictor = Predictor.load(path).using(encoder, **running)
        found[name] = predictor, predictor.labelled(source.test, **reading)
    _taken(list({rows.choices: rows for _, rows in found.values()}.values()), outputs)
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
        task = task_of(rows.labels[~blank], int((~blank).sum()))[0]
        words.append(f"in {task.counted(len(task))}")
    words += [f"from {file}" for file in rows.files[:1]]
    if choices := ([] if rows.raw else [count(rows.values.shape[-1], "dimension")]) + list(rows.choices):
        words.append(f"({'; '.join(choices)})")
    return " ".join(words)


def _labelled(data: Dataset) -> Embeddings:
    emb = face_of(data)
    check_embeddings(emb)
    return cast(Embeddings, emb)


def _only(path: Path, source: Source, layout: Layout, outputs: Sequence[Path | None], usual: str) -> Dataset:
    if len(source.encoder) > 1 or len(source.layer) > 1:
        raise InputError("This command takes one --encoder and one --layer. To rank several, use: shotcast compare")
    _check_choices([path], source)
    parts = read_to_embed(path, layout) if source.encoder else read_unasked(path, layout)
    if not parts[0].raw:
        _check_embeds(source)
    _taken(parts, outputs)
    if parts[0].raw and not source.encoder:
        from shotcast.encoding.embedding import default_encoder

        source = replace(source, encoder=(default_encoder(parts[0]),))
    return _dataset(parts, source, usual if all(rows.raw for rows in parts) else FINAL)


def _check_embeds(source: Source) -> None:
    if (source.layer or source.prompt) and not source.encoder:
        raise InputError("--layer and --prompt say how to embed. Give --encoder too, or leave them out for features.")


def _check_choices(paths: Sequence[Path], source: Source) -> None:
    for what, given in (("input", paths), ("--encoder", source.encoder), ("--layer", source.layer)):
        if repeated := [item for item, times in Counter(given).items() if times > 1]:
            raise InputError(f"The {what} {listing(repeated)} is given twice. Give each once.")


def _taken(parts: list[Rows], outputs: Sequence[Path | None]) -> list[Rows]:
    images = (value for rows in parts if rows.raw for value in rows.values if isinstance(value, Path))
    if any(output and os.path.exists(output) for output in outputs):
        check_outputs(*outputs, inputs=[*(file for rows in parts for file in rows.files), *images])
    announce(*parts)
    return parts


def _dataset(parts: list[Rows], source: Source, usual: str) -> Dataset:
    if source.encoder:
        (parts,) = encode_with_bar(parts, source.encoder[0], source.layer or (usual,), source).values()
    return joined(*parts)


def short_names(paths: Sequence[Path]) -> list[str]:
    """The shortest way to name the inputs that tells them apart."""
    whole = [Path(os.path.abspath(path)) for path in paths]
    for names in ([path.stem for path in whole], [path.name for path in whole]):
        if len(set(names)) == len(paths):
            return names
    return [str(path) for path in paths]


def encode_with_bar(parts: list[Rows], encoder: str, layers: Sequence[str], source: Source) -> dict[str, list[Rows]]:
    from shotcast.encoding.pipeline import encode_parts

    with progress_bar(f"Embedding with {encoder}") as progress:
        return encode_parts(parts, encoder, layers, source.running(), progress)
