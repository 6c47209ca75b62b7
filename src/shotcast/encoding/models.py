"""Whatever was given as the encoder, as a `Model`: a name, a folder, a classifier, a module or a function."""

import inspect
import json
import os
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, require
from shotcast.core.files import file_format, reading
from shotcast.core.tensors import open_tensors
from shotcast.data.identity import CALLERS
from shotcast.data.modality import PICTURES, TEXTS, VECTORS, Modality
from shotcast.data.provenance import Provenance, read_provenance
from shotcast.encoding.checkpoints import CONVENTIONS, loadable_name, locate, published_prompt
from shotcast.encoding.digests import structure_digest, weights_digest
from shotcast.encoding.encoder import Encoder, Model, Options, prompted, wrong_modality
from shotcast.encoding.export_folder import exported_model, is_export
from shotcast.encoding.libraries import load_checkpoint, sentence_encoder, timm_encoder
from shotcast.encoding.published import load_published
from shotcast.encoding.runs.record import is_run
from shotcast.encoding.tuned import Tuned, with_tuning


def as_model(encoder: Any, modality: Modality, options: Options, origin: Provenance | None = None) -> Model:
    """`origin` is that of features which the model has to match, so nothing is assumed that was not assumed then."""
    fitted = bool(origin and origin.encoder)
    model = encoder if isinstance(encoder, Model) else _given(encoder, modality, options, fitted)
    return replace(model, fitted=True) if fitted else model


def _given(encoder: Any, modality: Modality, options: Options, fitted: bool) -> Model:
    if options.prompt and not modality.has_tokens:
        raise InputError("A prompt stands before each text, and the input holds no texts. Leave out --prompt.")
    if isinstance(encoder, str | os.PathLike):
        return _named(encoder, modality, options, fitted)
    if hasattr(encoder, "named_modules"):
        loaded = _module(encoder, modality, options.preprocess, options.prompt)
        name, revision = type(encoder).__name__, weights_digest(encoder)
        return Model(name=name, revision=revision, load=lambda: loaded, borrowed=True, prompt=options.prompt)
    if callable(encoder):
        return _function(encoder, options)
    raise InputError(
        f"The encoder is {type(encoder).__name__}. Give a model's name or folder, a torch module or a function."
    )


def tuned_model(base: Any, tuned: Tuned, modality: Modality, options: Options) -> Model:
    """A copy of the encoder `base`, with the tuned weights."""
    return with_tuning(as_model(base, modality, options), tuned)


def _named(name: str | os.PathLike[str], modality: Modality, options: Options, fitted: bool) -> Model:
    if options.preprocess is not None or modality not in CONVENTIONS:
        raise InputError(
            "A named encoder does its own preprocessing. Give it images or texts, or give a torch module instead."
        )
    if is_export(name):
        return exported_model(name, modality, options.prompt)
    if is_run(name):
        return _run(name, modality)
    if os.path.isfile(path := Path(os.path.expanduser(name))) and (stored := _stored_encoder(path)):
        origin, tuned = stored
        prompt = origin.settings.get("prompt") if options.prompt is None else options.prompt
        return with_tuning(_given(loadable_name(origin), modality, replace(options, prompt=prompt), fitted=True), tuned)
    checkpoint = locate(os.fspath(name), modality, fitted)
    prompt, caveats = options.prompt, []
    if prompt is None and not fitted and (prompt := published_prompt(checkpoint.name)):
        note = f'Put {prompt!r} before each text, as the makers of {checkpoint.name} ask. For none, give --prompt "".'
        caveats.append(Caveat(Kind.PROMPT_ASSUMED, note))
    if checkpoint.graph is None:
        load = partial(load_checkpoint, checkpoint, modality, prompt, options.trust_remote_code)
    else:
        load = partial(load_published, checkpoint, modality, prompt)
    key = {"library": checkpoint.library, "graph": checkpoint.graph}
    return Model(
        name=checkpoint.name,
        revision=checkpoint.revision,
        load=cache(load),
        cache_key=key,
        prompt=prompt,
        caveats=tuple(caveats),
    )


def _stored_encoder(path: Path) -> tuple[Provenance, Tuned | None] | None:
    """The encoder of a classifier's file, and what tuning changed in it. None for any other file."""
    tensors, metadata = open_tensors(path) if file_format(path) == "safetensors" else ({}, {})
    if metadata.get("format") != "shotcast-classifier":
        return None
    with reading(path, LookupError, TypeError, ValueError, RecursionError):
        origin = read_provenance(json.loads(tensors["details"]().tobytes())["provenance"])
        tuned = Tuned.from_arrays({name: read() for name, read in tensors.items() if name.startswith("tuned.")})
        if tuned and tuned.digest != origin.tuning:
            raise ValueError("its tuned weights are not those that were saved")
    if origin.tuning and not tuned and not is_export(origin.encoder or path):
        raise InputError(f"{path} does not hold its encoder's tuned weights. Give the export that it came from.")
    return origin, tuned


def _function(function: Any, options: Options) -> Model:
    name = getattr(function, "__qualname__", type(function).__name__)
    settings: dict[str, Any] = {"preprocessing": "none" if options.preprocess is None else CALLERS}
    if not inspect.isfunction(function) or "<" in name:  # a method, a partial, a closure or a lambda
        settings["anonymous"] = True
    loaded = prompted(Encoder(forward=function, prepare=options.preprocess, settings=settings), options.prompt)
    return Model(name=name, revision=None, load=lambda: loaded, borrowed=True, prompt=options.prompt)


def _run(folder: str | os.PathLike[str], modality: Modality) -> Model:
    if not modality.has_pixels:
        raise wrong_modality(f"The training run {folder}", modality)
    require("torch", extra="torch", purpose="Embedding with a training run")
    from shotcast.encoding.runs.trained import open_run

    run = open_run(folder)
    loaded = Encoder(
        forward=run.module,
        prepare=run.prepare,
        module=run.module,
        trunk="members.0" if run.run.joined else "",
        settings=run.settings,
        source_classes=tuple(run.source_classes),
    )
    return Model(
        name=os.path.abspath(folder),
        revision=run.revision,
        load=lambda: loaded,
        cache_key=run.settings,
        trained_on=run.trained_on,
    )


def _module(module: Any, modality: Modality, preprocess: Any, prompt: str | None) -> Encoder:
    import torch

    if modality.has_pixels and hasattr(module, "pretrained_cfg") and hasattr(module, "forward_head"):
        encoder = timm_encoder(module)
        if preprocess is None:
            return encoder
        return replace(encoder, prepare=preprocess, settings={**encoder.settings, "preprocessing": CALLERS})
    if modality in CONVENTIONS and preprocess is None and hasattr(module, "default_prompt_name"):
        return sentence_encoder(module, type(module).__name__, modality, prompt)
    dtype = next((weight.dtype for weight in module.parameters() if weight.is_floating_point()), torch.float32)

    def forward(batch: Any) -> Any:
        if isinstance(batch, dict):
            return module(**batch)
        return module(batch.to(dtype) if torch.is_tensor(batch) and batch.is_floating_point() else batch)

    def pixels(image: Any) -> Any:
        return torch.from_numpy(np.array(image)).permute(2, 0, 1) / 255

    usual = {PICTURES: pixels, VECTORS: lambda row: row if torch.is_tensor(row) else torch.tensor(row), TEXTS: None}
    described = "RGB from 0 to 1, at the image's own size" if modality.has_pixels else "none"
    settings = {"preprocessing": described if preprocess is None else CALLERS, "structure": structure_digest(module)}
    encoder = Encoder(forward=forward, prepare=preprocess or usual[modality], module=module, settings=settings)
    return prompted(encoder, prompt)
