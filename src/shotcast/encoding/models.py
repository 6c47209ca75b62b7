"""Whatever was given as the encoder, as a `Model`: a name, a folder, a run, an export, a module or a function."""

import inspect
import os
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from shotcast.core.errors import InputError, require
from shotcast.data.identity import CALLERS
from shotcast.data.modality import PICTURES, TEXTS, VECTORS, Modality
from shotcast.encoding.checkpoints import CONVENTIONS, locate
from shotcast.encoding.digests import structure_digest, weights_digest
from shotcast.encoding.encoder import Encoder, Model, Options, prompted, wrong_modality
from shotcast.encoding.export_folder import exported_model, is_export
from shotcast.encoding.libraries import load_checkpoint, sentence_encoder, timm_encoder
from shotcast.encoding.published import load_published
from shotcast.encoding.runs.record import is_run


def as_model(encoder: Any, modality: Modality, options: Options) -> Model:
    if isinstance(encoder, Model):
        return encoder
    if options.prompt and not modality.has_tokens:
        raise InputError("A prompt stands before each text, and the input holds no texts. Leave out --prompt.")
    if isinstance(encoder, str | os.PathLike):
        return _named(encoder, modality, options)
    if hasattr(encoder, "named_modules"):
        loaded = _module(encoder, modality, options.preprocess, options.prompt)
        return Model(name=type(encoder).__name__, revision=weights_digest(encoder), load=lambda: loaded, borrowed=True)
    if callable(encoder):
        return _function(encoder, options)
    raise InputError(
        f"The encoder is {type(encoder).__name__}. Give a model's name or folder, a torch module or a function."
    )


def _named(name: str | os.PathLike[str], modality: Modality, options: Options) -> Model:
    if options.preprocess is not None or modality not in CONVENTIONS:
        raise InputError(
            "A named encoder does its own preprocessing. Give it images or texts, or give a torch module instead."
        )
    if is_export(name):
        return exported_model(name, modality, options.prompt)
    if is_run(name):
        return _run(name, modality)
    checkpoint = locate(os.fspath(name), modality)
    if checkpoint.graph is None:
        load = partial(load_checkpoint, checkpoint, modality, options.prompt, options.trust_remote_code)
    else:
        load = partial(load_published, checkpoint, modality, options.prompt)
    key = {"library": checkpoint.library, "graph": checkpoint.graph}
    return Model(name=checkpoint.name, revision=checkpoint.revision, load=cache(load), cache_key=key)


def _function(function: Any, options: Options) -> Model:
    name = getattr(function, "__qualname__", type(function).__name__)
    settings: dict[str, Any] = {"preprocessing": "none" if options.preprocess is None else CALLERS}
    if not inspect.isfunction(function) or "<" in name:  # a method, a partial, a closure or a lambda
        settings["anonymous"] = True
    loaded = prompted(Encoder(forward=function, prepare=options.preprocess, settings=settings), options.prompt)
    return Model(name=name, revision=None, load=lambda: loaded, borrowed=True)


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
