"""ONNX models as others publish them: what the files beside the graph say of its inputs and pooling."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError, listing
from shotcast.data.modality import Modality
from shotcast.encoding.checkpoints import CONVENTIONS, Checkpoint, weight_files
from shotcast.encoding.encoder import NO_LIMIT, Encoder, Graph, wrong_modality
from shotcast.encoding.graphs import POOLINGS, graph_encoder, open_session, read_tokenizer, runtime
from shotcast.encoding.pixels import of_processor

_STATES = ("last_hidden_state", "token_embeddings")
_OLD_POOLINGS = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}
_POSITIONS_AFTER_PADDING = ("camembert", "mpnet", "roberta", "xlm-roberta")


def load_published(checkpoint: Checkpoint, modality: Modality, prompt: str | None) -> Encoder:
    runtime(f"Embedding with {checkpoint.name}")
    path = _needed(checkpoint, str(checkpoint.graph))
    for name in weight_files(path):
        _needed(checkpoint, str(PurePosixPath(str(checkpoint.graph)).parent / name))
    session = open_session(path)
    if ("input_ids" in {each.name for each in session.get_inputs()}) != modality.has_tokens:
        raise wrong_modality(checkpoint.name, modality)
    output, pooled = _output(checkpoint, session, modality)
    graph, tokenizer = Graph(path=path, output=output), None
    settings: dict[str, Any] = {"library": "onnx", "pooling": f"its output {output}"}
    caveats = []
    if modality.has_pixels:
        settings["preprocessing"] = _needed_json(checkpoint, "preprocessor_config.json")
        graph = replace(graph, pixels=of_processor(settings["preprocessing"]))
    else:
        tokenizer, prompt = _tokenizer(checkpoint), _own_prompt(checkpoint) if prompt is None else prompt
        limit = (tokenizer.truncation or {}).get("max_length")
        settings["preprocessing"] = {"max_tokens": limit, "prompt": prompt}
    if checkpoint.library == "sentence-transformers":
        graph, stated = _as_modules_say(checkpoint, graph, pooled, prompt)
        settings |= stated
    elif not pooled:
        graph = replace(graph, pooling="mean", normalize=modality.has_tokens)
        settings["pooling"] = "mean of the tokens, scaled to length 1" if graph.normalize else "mean of the positions"
        note = f"{checkpoint.name} does not state its pooling, so the features are the {settings['pooling']}."
        if modality.has_tokens:
            note += " To state another, give a folder that also has sentence-transformers' modules.json and 1_Pooling."
        caveats.append(Caveat(Kind.POOLING_ASSUMED, note))
    return graph_encoder(graph, session, tokenizer=tokenizer, prompt=prompt, settings=settings, caveats=tuple(caveats))


def _needed(checkpoint: Checkpoint, file: str) -> Path:
    if path := checkpoint.fetch(file):
        return path
    raise InputError(f"{checkpoint.name} has no {file}, which its ONNX model needs. Add it from the original model.")


def _needed_json(checkpoint: Checkpoint, file: str) -> Any:
    _needed(checkpoint, file)
    return checkpoint.read_json(file)


def _output(checkpoint: Checkpoint, session: Any, modality: Modality) -> tuple[str, bool]:
    """The output that holds the features, and whether it is one vector an example already."""
    ranks = {each.name: len(each.shape) for each in session.get_outputs()}
    others = [name for name in ranks if "logits" not in name]
    found = [name for name in (*CONVENTIONS[modality].pooled_outputs, *_STATES) if name in ranks] or others[:1]
    if not found:
        raise InputError(
            f"The ONNX model in {checkpoint.name} gives only {listing(ranks)}, not features. "
            "Give one that was exported for feature extraction."
        )
    return found[0], ranks[found[0]] == 2


def _tokenizer(checkpoint: Checkpoint) -> Any:
    """With the truncation that transformers would apply, in place of whatever the file was last saved with."""
    tokenizer = read_tokenizer(_needed(checkpoint, "tokenizer.json"))
    model = checkpoint.read_json("config.json") or {}
    words = checkpoint.read_json("tokenizer_config.json") or {}
    sentences = checkpoint.read_json("sentence_bert_config.json") or {}
    truncated = (checkpoint.read_json("config_sentence_transformers.json") or {}).get("truncate_dim")
    steps = {"truncate_dim": truncated, "processing_kwargs": sentences.get("processing_kwargs")}
    steps["padding to one length"] = str(model.get("model_type")).startswith("siglip")
    if asked := [name for name, value in steps.items() if value]:
        raise _lacks(checkpoint, f"its {listing(asked)}")
    positions = model.get("max_position_embeddings") or model.get("n_positions") or NO_LIMIT
    if model.get("model_type") in _POSITIONS_AFTER_PADDING:
        positions -= 2
    limit = sentences.get("max_seq_length") or min(words.get("model_max_length") or NO_LIMIT, positions)
    tokenizer.no_padding()
    if 0 < limit < NO_LIMIT:
        tokenizer.enable_truncation(int(limit), direction=words.get("truncation_side", "right"))
    if sentences.get("do_lower_case"):
        from tokenizers import normalizers

        tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), *filter(None, [tokenizer.normalizer])])
    return tokenizer


def _own_prompt(checkpoint: Checkpoint) -> str:
    config = checkpoint.read_json("config_sentence_transformers.json") or {}
    return (config.get("prompts") or {}).get(config.get("default_prompt_name")) or ""


def _as_modules_say(
    checkpoint: Checkpoint, graph: Graph, pooled: bool, prompt: str | None
) -> tuple[Graph, dict[str, Any]]:
    """The graph with the modules that follow it in sentence-transformers, and the settings that the library records."""
    modules = checkpoint.read_json("modules.json")
    kinds = [module["type"].rpartition(".")[2] for module in modules]
    stated: dict[str, Any] = {"library": "sentence-transformers", "runtime": "onnx", "modules": kinds, "pooling": {}}
    if "Pooling" in kinds:
        place = PurePosixPath(modules[kinds.index("Pooling")]["path"], "config.json")
        stated["pooling"] = _needed_json(checkpoint, str(place))
    if pooled:
        return graph, stated
    modes = _pooling_modes(stated["pooling"])
    leaves_out_prompt = prompt and not stated["pooling"].get("include_prompt", True)
    if kinds[1:] not in (["Pooling"], ["Pooling", "Normalize"]) or modes not in [[mode] for mode in POOLINGS]:
        cause = f"its modules ({listing([*kinds, *modes], 8)})"
    elif leaves_out_prompt:
        cause = "its pooling, which leaves out the prompt"
    else:
        return replace(graph, pooling=modes[0], normalize="Normalize" in kinds), stated
    raise _lacks(checkpoint, cause)


def _lacks(checkpoint: Checkpoint, step: str) -> InputError:
    return InputError(
        f"The ONNX file of {checkpoint.name} lacks {step}. Use the original, which `shotcast export` takes whole."
    )


def _pooling_modes(config: Mapping[str, Any]) -> list[str]:
    if mode := config.get("pooling_mode"):
        return [mode] if isinstance(mode, str) else list(mode)
    flags = [name.removeprefix("pooling_mode_") for name, on in config.items() if name.startswith("pooling_") and on]
    return [_OLD_POOLINGS.get(flag, flag) for flag in flags]
