"""From a model's name or folder to the exact weights that it means, without loading them or torch."""

import json
import os
import re
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from shotcast.core.errors import InputError, listing, require
from shotcast.core.files import reading
from shotcast.data.modality import PICTURES, TEXTS, Modality
from shotcast.data.provenance import Provenance
from shotcast.encoding import hub
from shotcast.encoding.digests import folder_digest

_WEIGHTS = ("model.safetensors", "pytorch_model.bin", "model.safetensors.index.json", "pytorch_model.bin.index.json")


@dataclass(frozen=True, kw_only=True)
class Conventions:
    """How the published models of one modality are named and laid out."""

    example: str
    """A model whose owner is the usual one."""
    default: str
    """The encoder that is taken where none is named. It is quick on a CPU, and can be exported."""
    libraries: tuple[str, ...]
    """Those that load and preprocess, of which a new release may give other features."""
    main_input: str
    graphs: tuple[str, ...]
    pooled_outputs: tuple[str, ...]


CONVENTIONS = {
    TEXTS: Conventions(
        example="sentence-transformers/all-MiniLM-L6-v2",
        default="sentence-transformers/all-MiniLM-L6-v2",
        libraries=("sentence-transformers", "transformers"),
        main_input="input_ids",
        graphs=("text_model", "encoder_model", "model"),
        pooled_outputs=("sentence_embedding", "text_embeds"),
    ),
    PICTURES: Conventions(
        example="timm/resnet18.a1_in1k",
        default="timm/resnet50.a1_in1k",
        libraries=("timm", "transformers", "pillow"),
        main_input="pixel_values",
        graphs=("vision_model", "model"),
        pooled_outputs=("image_embeds", "pooler_output"),
    ),
}


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    name: str
    """A repository on the hub, or an absolute folder."""
    revision: str
    """The hub's commit, or a digest of the folder's files."""
    local: bool
    library: str = ""
    """Whose layout the files have: timm, transformers or sentence-transformers."""
    graph: str | None = None
    """The ONNX file that runs in place of that library."""
    fitted: bool = False
    """Whether its features will be checked against earlier ones, which shows a file that an outage has hidden."""

    def load_options(self) -> dict[str, Any]:
        """What makes a Hugging Face library load this very revision, from the disk alone if the hub is out of reach."""
        if self.local:
            return {}
        try:
            with hub.hub_errors(self.name):
                hub.ask(self.name, "config.json", self.revision)
        except Exception as error:  # whatever else is wrong, loading will meet it and say so
            return {"revision": self.revision, "local_files_only": isinstance(error, hub.NoNetworkError)}
        return {"revision": self.revision}

    def has(self, file: str) -> bool:
        if self.local:
            return os.path.isfile(Path(self.name, file))
        try:
            return hub.offers(self.name, file, self.revision)
        except (hub.NoNetworkError, hub.NoSuchModelError):
            # Of the forms that weights come in, one is enough. Any other file may change the features.
            can_do_without = self.fitted or file in _WEIGHTS or file.endswith(".onnx")
            if can_do_without and hub.has_weights(self.name, self.revision):
                return False
            raise

    def fetch(self, file: str) -> Path | None:
        """One of the model's files, or None if it has no such file."""
        if not self.has(file):
            return None
        return Path(self.name, file) if self.local else hub.download(self.name, file, self.revision)

    def read_json(self, file: str) -> Any:
        path = self.fetch(file)
        if path is None:
            return None
        with reading(path, ValueError):
            return json.loads(path.read_bytes())


def locate(name: str, modality: Modality, fitted: bool = False) -> Checkpoint:
    """`name` is a folder, or a repository with an optional "@revision". The usual owner may be left out."""
    folder, example = Path(os.path.abspath(os.path.expanduser(name))), CONVENTIONS[modality].example
    if name and os.path.isdir(folder):
        return _in_folder(folder, modality)
    repository, _, revision = re.sub(r"^hf[-_]hub:", "", name).partition("@")
    if os.path.exists(folder) or not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", repository):
        raise InputError(
            f"The encoder {name!r} is neither a folder nor a model's name. "
            f"Give the folder that holds its config.json, or a name such as {example}."
        )
    extra = "onnx" if re.search("onnx|^xenova/", repository, re.IGNORECASE) else modality.extra
    require("huggingface_hub", extra=extra, purpose=f"Embedding with {name}")
    owner = example.partition("/")[0]
    spellings = [repository] if "/" in repository else [f"{owner}/{repository}", repository]
    for spelling in sorted(spellings, key=lambda spelling: not hub.is_downloaded(spelling)):
        try:
            path = hub.download(spelling, "config.json", revision) or hub.download(spelling, "modules.json", revision)
        except hub.NoSuchModelError:
            continue
        if path is None:
            raise InputError(
                f"{spelling} has no config.json. Give a timm, transformers, sentence-transformers or ONNX model."
            )
        return _identified(Checkpoint(name=spelling, revision=path.parent.name, local=False, fitted=fitted), modality)
    raise InputError(
        f"There is no folder {name!r}, and the Hugging Face Hub offers no such model. Check the name, which looks "
        f"like {example}; for a private model, log in with: hf auth login"
    )


def published_prompt(name: str) -> str | None:
    """E5's models were trained with a prompt that their files do not state. Their cards give this one for features."""
    is_e5 = re.fullmatch(r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?", os.path.basename(name).lower())
    return "query: " if is_e5 else None


def loadable_name(origin: Provenance) -> str:
    """The name that loads the very weights that made these features."""
    name, revision = origin.encoder, origin.revision or ""
    if name and not os.path.isabs(name) and re.fullmatch("[0-9a-f]{40}", revision):
        return f"{name}@{revision}"
    if name and os.path.isdir(name):
        return name
    known = f"came from {name}, which is not here to load" if name else "do not name their encoder"
    raise InputError(f"The classifier's features {known}. Give features, or the encoder's name or folder as --encoder.")


def _in_folder(folder: Path, modality: Modality) -> Checkpoint:
    found = _identified(Checkpoint(name=str(folder), revision="", local=True), modality)
    if found.graph is not None:
        graph = folder / found.graph
        alike = [path for path in graph.parent.iterdir() if path.name.startswith(graph.name)]
        return replace(
            found, revision=folder_digest(folder, alike, [graph.parent / name for name in weight_files(graph)])
        )
    if not (found.has("config.json") or found.has("modules.json")):
        raise InputError(
            f"The folder {folder} holds no model: it has no config.json and no ONNX file. "
            "Give a folder that save_pretrained, timm's save_for_hf, `shotcast train` or `shotcast export` wrote."
        )
    return replace(found, revision=folder_digest(folder))


def weight_files(graph: Path) -> list[str]:
    """The files that an ONNX file names for its weights, from its own folder."""
    with reading(graph):
        stored = graph.read_bytes()
    # A tensor's entry in the protocol buffer: the key "location", then the value's length in one byte, and the value.
    entries = re.finditer(rb"\x0a\x08location\x12([\x01-\x7f])", stored)
    names = sorted({os.fsdecode(stored[entry.end() : entry.end() + ord(entry[1])]) for entry in entries})
    if outside := [name for name in names if os.path.isabs(name) or ".." in Path(name).parts]:
        raise InputError(f"{graph} keeps weights outside its folder, in {outside[0]}. Save it with them beside it.")
    return names


def _identified(checkpoint: Checkpoint, modality: Modality) -> Checkpoint:
    config = checkpoint.read_json("config.json")
    if (modality.has_tokens or config is None) and checkpoint.has("modules.json"):
        library = "sentence-transformers"
    elif isinstance(config, dict) and "architecture" in config and "model_type" not in config:
        return replace(checkpoint, library="timm")
    else:
        library = "transformers"
    # Such a model states its pooling, so its ONNX file can stand in where its library is not installed.
    stand_in = library == "sentence-transformers" and modality.has_tokens and find_spec("sentence_transformers") is None
    graph = _graph(checkpoint, modality) if stand_in or not any(map(checkpoint.has, _WEIGHTS)) else None
    return replace(checkpoint, library=library, graph=graph)


def _graph(checkpoint: Checkpoint, modality: Modality) -> str | None:
    usual = (f"{place}{stem}.onnx" for stem in CONVENTIONS[modality].graphs for place in ("onnx/", ""))
    graph = next(filter(checkpoint.has, usual), None)
    if graph or not checkpoint.local:
        return graph
    folder = Path(checkpoint.name)
    found = sorted(
        path.relative_to(folder).as_posix() for path in (*folder.glob("*.onnx"), *folder.glob("onnx/*.onnx"))
    )
    if len(found) > 1:
        raise InputError(f"{folder} holds several ONNX files: {listing(found)}. Name the one to use model.onnx.")
    return found[0] if found else None
