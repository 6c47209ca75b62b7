"""Models of timm, transformers and sentence-transformers, each with its own preprocessing and pooling."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from shotcast.core.errors import InputError, listing, require
from shotcast.core.result_files import plain
from shotcast.data.modality import TEXTS, Modality
from shotcast.encoding.checkpoints import CONVENTIONS, Checkpoint
from shotcast.encoding.encoder import NO_LIMIT, Encoder, gist, prompted, wrong_modality
from shotcast.encoding.hub import hub_errors
from shotcast.encoding.pixels import without_far_ends


def load_checkpoint(checkpoint: Checkpoint, modality: Modality, prompt: str | None, trust_remote_code: bool) -> Encoder:
    def library(name: str) -> Any:
        extra = TEXTS.extra if name == "sentence_transformers" else modality.extra
        return require(name, extra=extra, purpose=f"Embedding with {checkpoint.name}")

    library("torch")
    name = checkpoint.name
    with _loading(name):
        if checkpoint.library == "timm":
            if not modality.has_pixels:
                raise wrong_modality(name, modality)
            source = f"local-dir:{name}" if checkpoint.local else f"hf-hub:{name}@{checkpoint.revision}"
            return timm_encoder(library("timm").create_model(source, pretrained=True, num_classes=0))
        options = {"trust_remote_code": trust_remote_code, **checkpoint.load_options()}
        with _quietly(library("transformers")):
            if checkpoint.library == "transformers":
                return prompted(_transformers_encoder(name, modality, options), prompt)
            # The library itself trusts any folder on disk.
            kinds = [part["type"] for part in checkpoint.read_json("modules.json")]
            if not trust_remote_code and not all(kind.startswith("sentence_transformers.") for kind in kinds):
                raise _needs_trust(name)
            model = library("sentence_transformers").SentenceTransformer(name, device="cpu", **options)
            return sentence_encoder(model.float(), name, modality, prompt)


def _needs_trust(name: str) -> InputError:
    return InputError(
        f"{name} comes with code of its own, which was not run. If you trust it, give --trust-remote-code."
    )


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        with hub_errors(name):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has its own ways to refuse a checkpoint
        if "trust_remote_code" in str(error):
            raise _needs_trust(name) from error
        raise InputError(
            f"Cannot load {name}: {gist(error)}. Check that its files are whole, and its library up to date."
        ) from error


@contextmanager
def _quietly(transformers: Any) -> Iterator[None]:
    """Without the report on unused and missing weights, which are checked here instead."""
    logs = transformers.logging
    verbosity, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        yield
    finally:
        logs.set_verbosity(verbosity)
        if bars:
            logs.enable_progress_bar()


def timm_encoder(model: Any) -> Encoder:
    import timm

    config = timm.data.resolve_model_data_config(model)
    transform = timm.data.create_transform(**config, is_training=False)
    mode = "L" if config["input_size"][0] == 1 else "RGB"
    pooling = getattr(model, "global_pool", None)
    pooling = pooling if isinstance(pooling, str) else getattr(pooling, "pool_type", "the model's own")

    def forward(model: Any, batch: Any) -> Any:
        return model.forward_head(model.forward_features(batch), pre_logits=True)

    def prepare(image: Any) -> Any:
        image = image if config["crop_mode"] in ("squash", "border") else without_far_ends(image)
        return transform(image if image.mode == mode else image.convert(mode))

    return Encoder(
        forward=partial(forward, model),
        prepare=prepare,
        module=model,
        settings={"library": "timm", "pooling": pooling, "preprocessing": plain(config)},
    )


def _tower(model: Any, modality: Modality) -> str:
    """Of CLIP and its kin, the half that runs."""
    name = "text_model" if modality.has_tokens else "vision_model"
    return name if hasattr(model, name) else ""


def _token_counter(tokenizer: Any, prompt: str = "") -> Callable[[list[str]], list[int]]:
    def count(texts: list[str]) -> list[int]:
        return [len(ids) for ids in tokenizer([prompt + text for text in texts], verbose=False)["input_ids"]]

    return count


def sentence_encoder(model: Any, name: str, modality: Modality, prompt: str | None) -> Encoder:
    if not model.supports(modality.name):
        raise wrong_modality(name, modality)
    pooling = next((part.get_config_dict() for part in model if type(part).__name__ == "Pooling"), None)
    settings = {
        "library": "sentence-transformers",
        "pooling": plain(pooling),
        "modules": [type(part).__name__ for part in model],
    }

    def forward(model: Any, batch: dict[str, Any]) -> Any:
        # The second step of `encode`, which itself would reorder a batch where the layers' hooks cannot tell.
        return model({"modality": modality.name, **batch})["sentence_embedding"][:, : model.truncate_dim]

    backbone = getattr(model[0], "auto_model", None)
    encoder = Encoder(
        forward=partial(forward, model), module=model, backbone=backbone, trunk=_tower(backbone, modality)
    )
    if modality.has_pixels:
        processor = getattr(getattr(model[0], "processor", None), "image_processor", None)
        config = {} if processor is None else json.loads(processor.to_json_string())
        prepare = _image_by_image(lambda image: model.preprocess([image]), config)
        return replace(encoder, prepare=prepare, settings=settings | {"preprocessing": config})
    if prompt is None:
        prompt = model.prompts.get(model.default_prompt_name) or ""
    tokenizer = getattr(model, "tokenizer", None)
    limit = getattr(model, "max_seq_length", None)
    limit = limit if limit and limit < NO_LIMIT else None
    return replace(
        encoder,
        prepare=lambda texts: model.preprocess(texts, prompt=prompt or None),
        tokenizer=getattr(tokenizer, "backend_tokenizer", None),
        tokens=_token_counter(tokenizer, prompt) if callable(tokenizer) else None,
        max_tokens=limit,
        settings=settings | {"preprocessing": {"max_tokens": limit, "prompt": prompt}},
    )


def _image_by_image(process: Callable[[Any], Any], config: dict[str, Any]) -> Callable[[Any], dict[str, Any]]:
    """From a processor that makes a batch of one image, the inputs that can be stacked with another image's."""
    size = config.get("size") or {}
    scales_shorter_side = size.get("shortest_edge") and not size.get("longest_edge")

    def prepare(image: Any) -> dict[str, Any]:
        batch = process(without_far_ends(image) if scales_shorter_side else image)
        return {name: value[0] for name, value in batch.items() if hasattr(value, "detach")}

    return prepare


def _transformers_encoder(name: str, modality: Modality, options: dict[str, Any]) -> Encoder:
    import transformers

    model, missing = _pretrained(name, options)
    paired = hasattr(model, "get_image_features") and hasattr(model, "get_text_features")  # CLIP and its kin
    if model.config.is_encoder_decoder and (modality.has_tokens or hasattr(model.config, "encoder")):
        model = model.get_encoder()
    if not paired and model.main_input_name != CONVENTIONS[modality].main_input:
        raise wrong_modality(name, modality)
    if modality.has_tokens:
        encoder = _text_encoder(model, transformers.AutoTokenizer.from_pretrained(name, **options), paired)
    else:
        processor = transformers.AutoImageProcessor.from_pretrained(name, **options)
        encoder = _vision_encoder(model, processor, paired, trained_pooler=not any("pooler" in key for key in missing))
    return replace(encoder, trunk=_tower(model, modality))


def _pretrained(name: str, options: dict[str, Any]) -> tuple[Any, list[str]]:
    """The model, and the weights that its checkpoint lacks and that it can do without.

    Where `AutoModel` builds another model than was saved, as for T5's encoder alone, DPR's encoder of passages or
    half of CLIP with its projection, it is the class that saved the checkpoint.
    """
    import torch
    import transformers

    config = transformers.AutoConfig.from_pretrained(name, **options)
    saved_by = [getattr(transformers, kind) for kind in config.architectures or () if hasattr(transformers, kind)]
    usual = [transformers.AutoModel] if type(config) in transformers.MODEL_MAPPING or not saved_by else []
    projected = [kind for kind in saved_by if kind.__name__.endswith("WithProjection")]
    for kind in projected or (*usual, *saved_by[:1]):
        model, report = kind.from_pretrained(name, dtype=torch.float32, output_loading_info=True, **options)
        missing = sorted(report["missing_keys"])
        # Many checkpoints lack the pooler, which the library then fills at random; the mask token is never used.
        random = [key for key in missing if not {"pooler", "mask_token"} & set(key.split("."))]
        if not random:
            return model, missing
    raise InputError(f"{name} has no weights for {listing(random, 3)}, so they would be random. Choose another.")


def _projection(output: Any) -> Any:
    return getattr(output, "pooler_output", output)


def _text_encoder(model: Any, tokenizer: Any, paired: bool) -> Encoder:
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", None) or NO_LIMIT
    offset = getattr(getattr(model, "embeddings", None), "padding_idx", None)
    if isinstance(offset, int):
        positions -= offset + 1  # RoBERTa counts positions from after that index
    limit = min(tokenizer.model_max_length, positions)
    limit = limit if 0 < limit < NO_LIMIT else None
    # A batch holds texts of one length, so there is no padding, except where the model was trained with it.
    padding = "max_length" if model.config.model_type.startswith("siglip") else False
    settings = {"library": "transformers", "preprocessing": {"max_tokens": limit}}

    def prepare(texts: list[str]) -> dict[str, Any]:
        return dict(tokenizer(texts, padding=padding, truncation=bool(limit), max_length=limit, return_tensors="pt"))

    def forward(model: Any, batch: dict[str, Any]) -> Any:
        if paired:
            settings["pooling"] = "text projection"
            return _projection(model.get_text_features(**batch))
        output = model(**batch)
        if "text_embeds" in output:
            settings["pooling"] = "text projection"
            return output.text_embeds
        if "last_hidden_state" not in output:  # DPR gives only its own vector
            settings["pooling"] = "pooler output"
            return output.pooler_output
        settings["pooling"] = "mean of the tokens"
        return output.last_hidden_state.float().mean(dim=1)

    return Encoder(
        forward=partial(forward, model),
        prepare=prepare,
        module=model,
        tokenizer=getattr(tokenizer, "backend_tokenizer", None),
        tokens=_token_counter(tokenizer),
        max_tokens=limit,
        settings=settings,
    )


def _vision_encoder(model: Any, processor: Any, paired: bool, trained_pooler: bool) -> Encoder:
    if hasattr(model.config, "mask_ratio"):  # a masked autoencoder would hide most patches at random
        model.config.mask_ratio = 0.0
    class_token = any(name.endswith(("cls_token", "class_embedding")) for name, _ in model.named_parameters())
    config = json.loads(processor.to_json_string())
    settings = {"library": "transformers", "preprocessing": config}

    def forward(model: Any, batch: dict[str, Any]) -> Any:
        if paired:
            settings["pooling"] = "image projection"
            return _projection(model.get_image_features(**batch))
        output = model(**batch)
        if "image_embeds" in output:
            settings["pooling"] = "image projection"
            return output.image_embeds
        if trained_pooler and getattr(output, "pooler_output", None) is not None:
            settings["pooling"] = "pooler output"
            return output.pooler_output.flatten(1)
        states = output.last_hidden_state.float()
        if states.ndim == 3 and class_token:
            settings["pooling"] = "class token"
            return states[:, 0]
        settings["pooling"] = "mean of the positions"
        return states.mean(dim=1 if states.ndim == 3 else (2, 3))

    prepare = _image_by_image(lambda image: processor(images=image, return_tensors="pt"), config)
    return Encoder(forward=partial(forward, model), prepare=prepare, module=model, settings=settings)
