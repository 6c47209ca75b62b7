"""Writing an export, which is kept only if it gives the features of its original."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from shotcast.core.atomic import check_writable
from shotcast.core.errors import InputError, listing
from shotcast.data.identity import CALLERS, check_same_encoder
from shotcast.data.modality import modality_of
from shotcast.data.provenance import Provenance
from shotcast.data.rows import Rows
from shotcast.encoding.batches import batches
from shotcast.encoding.checkpoints import loadable_name, weight_files
from shotcast.encoding.digests import file_digest
from shotcast.encoding.encoder import FINAL, TAPPED, Graph, Model, Options
from shotcast.encoding.export_folder import (
    CLASSIFIER,
    INCOMING,
    RECORD,
    TOKENIZER,
    Export,
    exported_model,
    is_export,
    read_export,
    write_record,
)
from shotcast.encoding.forward import running
from shotcast.encoding.graphs import runtime
from shotcast.encoding.models import as_model
from shotcast.encoding.pipeline import encode
from shotcast.encoding.pixels import pixels_of
from shotcast.encoding.tuned import Tuned, with_tuning

TOLERANCE = 1e-4
"""How far a row's features may move, as a share of their length. Rounding moves them by about 1e-6."""
_GRAPH = "encoder.onnx"
_BATCH_SIZES = (1, 2, 5)


@dataclass(frozen=True, kw_only=True)
class Checked:
    """What an export's check found."""

    examples: int
    batch_sizes: tuple[int, ...]
    difference: float
    """The most that a row's features moved, as a share of their length."""


def export(
    provenance: Provenance,
    folder: str | os.PathLike[str],
    *,
    write_classifier: Callable[[Path], None],
    encoder: Any = None,
    tuned: Tuned | None = None,
    trust_remote_code: bool = False,
) -> Checked:
    """Write the encoder that `provenance` names, and the classifier, as a folder that needs no torch and no network.

    `encoder` is where the encoder is now, if it has moved or is the caller's module.
    """
    runtime("Exporting")
    modality = modality_of(provenance.modality)
    if modality.trial_inputs is None or provenance.settings.get("preprocessing") == CALLERS:
        raise InputError(
            "Only a classifier that was fitted on texts or images, through an encoder with its own preprocessing, "
            "can be exported. This one's file needs no torch: serve that, and give it features."
        )
    if "StaticEmbedding" in provenance.settings.get("modules", ()):
        raise InputError(
            f"{provenance.encoder} is a static embedding model, which takes all texts as one list of tokens and cannot "
            "be exported. Serve the classifier's file with torch, or choose another encoder."
        )
    prompt = provenance.settings.get("prompt")
    options = Options(device="cpu", precision="full", cache=False, prompt=prompt, trust_remote_code=trust_remote_code)
    with _replacing(folder) as scratch:
        base = as_model(loadable_name(provenance) if encoder is None else encoder, modality, options, provenance)
        model = with_tuning(base, tuned)
        loaded = model.load()
        if loaded.module is None and loaded.graph is None:
            raise InputError(f"{model.name} is a function, which cannot be exported. Fit through a model instead.")
        examples = modality.trial_inputs(loaded.tokenizer, loaded.max_tokens)
        trials = Rows(examples, provenance=Provenance(modality=modality.name))
        layer = TAPPED if loaded.taps else provenance.layer or FINAL  # an export's graph is copied with all its layers
        expected = _features(trials, model, layer, replace(options, batch_size=1))
        found = expected.provenance
        check_same_encoder(provenance, found if provenance.taps else found.last_layer())

        layers = [name for name, _ in found.taps] or [found.layer or FINAL]
        graph = _copied(loaded.graph, scratch) if loaded.graph else _traced(model, layers, options, trials, scratch)
        if loaded.tokenizer is not None:
            (scratch / TOKENIZER).write_text(loaded.tokenizer.to_str(), encoding="utf-8")
        write_classifier(scratch / CLASSIFIER)
        record = Export(
            original=found,
            graph=graph,
            caveats=[(caveat.kind, caveat) for caveat in loaded.caveats],
            digests={path.name: file_digest(path) for path in sorted(scratch.iterdir())},
            tuned_keys=model.tuned_keys,
        )
        write_record(scratch, record)
        return _check(scratch, trials, expected, options)


def _features(trials: Rows, model: Model, layer: str, options: Options) -> Rows:
    return encode(trials, model, [layer], options).layers[layer]


def _copied(graph: Graph, folder: Path) -> Graph:
    for name in (graph.path.name, *weight_files(graph.path)):
        if len(Path(name).parts) > 1:
            raise InputError(f"{graph.path} keeps weights in a subfolder. To export it, save it with them beside it.")
        shutil.copyfile(graph.path.parent / name, folder / name)
    return graph


def _traced(model: Model, layers: list[str], options: Options, trials: Rows, folder: Path) -> Graph:
    from shotcast.encoding.tracing import OUTPUT, trace

    encoder, modality = model.load(), modality_of(trials.provenance.modality)
    pixels = pixels_of(encoder.settings) if modality.has_pixels else None
    example = "a b c d e" if modality.has_tokens else trials.values[0]
    # Preparing a batch also leaves the tokenizer set to truncate and pad as the export has to.
    ((_, sample),) = next(batches(modality, {0: example, 1: example}, {}, encoder, "cpu", None)).batches
    graph = Graph(path=folder / _GRAPH, output=OUTPUT, pixels=pixels)
    with running(model, [FINAL], options):
        trace(encoder, layers, sample, graph.path)
    return graph


def _check(folder: Path, trials: Rows, expected: Rows, options: Options) -> Checked:
    model = exported_model(folder, modality_of(trials.provenance.modality), None)
    lengths = np.maximum(np.linalg.norm(expected.values, axis=1), np.finfo(np.float32).tiny)
    worst = 0.0
    for size in _BATCH_SIZES:
        try:
            found = _features(trials, model, TAPPED, replace(options, batch_size=size)).values
        except InputError as error:
            raise _refusal(f"it fails in batches of {size} ({error})") from error
        if found.shape != expected.values.shape:
            raise _refusal(f"its features have shape {found.shape}, not {expected.values.shape}")
        moved = float(np.max(np.linalg.norm(found - expected.values, axis=1) / lengths))
        if not moved <= TOLERANCE:
            raise _refusal(f"in batches of {size}, its features differ by {moved:.2g} of their length")
        worst = max(worst, moved)
    return Checked(examples=len(expected), batch_sizes=_BATCH_SIZES, difference=worst)


def _refusal(reason: str) -> InputError:
    return InputError(
        f"The export does not match its original: {reason}. Nothing was written. "
        "Serve the classifier's file with its own encoder, or choose another encoder."
    )


@contextmanager
def _replacing(folder: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch folder, which takes the place of `folder` once the block has ended well."""
    target = Path(os.path.realpath(os.path.expanduser(folder)))
    check_writable(target / RECORD)
    scratch = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        _check_replaceable(target)
        if is_export(target / INCOMING):  # an earlier run was cut off
            _move_in(target, scratch)
        scratch.mkdir(parents=True)
        yield scratch
        for path in scratch.iterdir():
            _sync(path)
        _check_replaceable(target)
        # One rename cannot replace a folder that holds files, so the new export goes inside the old one first.
        if is_export(target):
            scratch.rename(target / INCOMING)
            _move_in(target, scratch)
        else:
            if target.exists():
                shutil.copymode(target, scratch)
                target.rmdir()
            scratch.rename(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {folder}: {error.strerror or error}. Free some space or choose another place."
        ) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _check_replaceable(target: Path) -> None:
    if target == Path.cwd():
        raise InputError("An export takes the place of its folder, which cannot be the current one. Name a new folder.")
    exports = filter(is_export, (target, target / INCOMING))
    own = {name for each in exports for name in (RECORD, CLASSIFIER, INCOMING, *read_export(each).digests)}
    if others := sorted(set(os.listdir(target) if target.exists() else ()) - own):
        raise InputError(f"{target} holds {listing(others, 3)}, which an export would remove. Name a new folder.")


def _move_in(target: Path, scratch: Path) -> None:
    """Put the incoming export's files in place of the others. It stays whole until that is done."""
    names = set(os.listdir(target / INCOMING))
    for name in set(os.listdir(target)) - {INCOMING, RECORD}:
        (target / name).unlink()  # not written over, since a server may have it mapped
    for name in sorted(names - {RECORD}):
        shutil.copyfile(target / INCOMING / name, target / name)
        _sync(target / name)
    shutil.copyfile(target / INCOMING / RECORD, scratch)
    _sync(scratch)
    scratch.replace(target / RECORD)
    (target / INCOMING).rename(scratch)
    shutil.rmtree(scratch)


def _sync(path: Path) -> None:
    with open(path, "rb+") as file:
        os.fsync(file.fileno())
