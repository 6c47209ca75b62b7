"""A finished run as an encoder."""

import math
import os
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from shotcast.core.errors import InputError
from shotcast.encoding.digests import file_digest
from shotcast.encoding.pixels import to_pixels
from shotcast.encoding.runs.networks import build_network
from shotcast.encoding.runs.record import WEIGHTS, Run, read_run
from shotcast.encoding.runs.views import as_floats, resample, view_maps
from shotcast.encoding.runs.weights import read_tensors


class Features(nn.Module):
    """A network, then what the recipe does to its features: a mean over views, a power, centring and normalising."""

    views: Tensor
    center: Tensor

    def __init__(
        self, inputs: Mapping[str, Any], *, network: str, views: int, power: float, normalize: bool, flip: bool = False
    ) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):  # the weights are about to be replaced; the caller's stream is theirs
            self.network, width = build_network(network, inputs["channels"], inputs["size"])
        self.power, self.normalize = float(power), normalize
        self.register_buffer("views", view_maps(views, flip=flip))
        self.register_buffer("center", torch.zeros(width))

    def forward(self, images: Tensor) -> Tensor:
        others = sum(self.network(resample(images, view.expand(len(images), 2, 3))) for view in self.views[1:])
        # The whole image goes last, so that it is the one that a hook on an inner layer is left with.
        features = (others + self.network(images)) / len(self.views)
        if self.power != 1:
            features = features.sign() * features.abs() ** self.power
        return nn.functional.normalize(features - self.center) if self.normalize else features


class Joined(nn.Module):
    def __init__(self, members: Iterable[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat([member(images) for member in self.members], dim=1)


@dataclass(frozen=True, eq=False)
class RunEncoder:
    run: Run
    module: nn.Module
    """In evaluation mode: a batch of prepared images to their features."""
    revision: str
    """A digest of the weights."""

    @property
    def network(self) -> nn.Module:
        """The feature map f of the paper, where `module` is no more than that; otherwise `module`."""
        module = self.module
        if isinstance(module, Features) and (len(module.views), module.power, module.normalize) == (1, 1, False):
            return module.network
        return module

    @property
    def source_classes(self) -> tuple[str, ...]:
        return self.run.seen_classes

    def trained_on(self, path: Path) -> bool:
        """Whether an image's file lies in a source class's folder, in the one that the run was trained on."""
        folder = path.resolve().parent
        datasets = {recipe["dataset"] for recipe in self.run.joined or (self.run.recipe,)}
        for root in (Path(dataset).resolve() for dataset in datasets if os.path.isabs(dataset)):
            if folder.is_relative_to(root):
                below = unicodedata.normalize("NFC", f"/{folder.relative_to(root).as_posix()}/")
                if any(f"/{name}/" in below for name in self.source_classes):
                    return True
        return False

    @property
    def settings(self) -> dict[str, Any]:
        return {key: self.run.inputs[key] for key in ("channels", "size", "inverted")} | {
            "networks": networks(self.run)
        }

    @property
    def input_shape(self) -> tuple[int, int, int]:
        return self.run.inputs["channels"], self.run.inputs["size"], self.run.inputs["size"]

    @property
    def input_norm(self) -> float:
        """The supremum of an input's norm, the paper's B: every pixel lies in [0, 1]."""
        return math.sqrt(math.prod(self.input_shape))

    def prepare(self, image: Image.Image) -> Tensor:
        channels, size, _ = self.input_shape
        pixels = to_pixels(image, channels=channels, size=size, inverted=self.run.inputs["inverted"])
        return as_floats(torch.from_numpy(pixels)[None])[0]


def open_run(folder: str | os.PathLike[str]) -> RunEncoder:
    """The encoder that a finished run trained, on the CPU."""
    run = read_run(folder)
    if run.status != "finished":
        remedy = "Train again at a lower rate" if run.status == "diverged" else "Repeat its command to resume it"
        raise InputError(f"The run in {folder} is {run.status}, so it has no encoder. {remedy}.")
    return load_encoder(run)


def load_encoder(run: Run) -> RunEncoder:
    path = Path(run.folder, WEIGHTS)
    weights, _ = read_tensors(path)
    try:
        members = [Features(run.inputs, **fields) for fields in networks(run)]
        module = Joined(members) if run.joined else members[0]
        module.load_state_dict(weights)
    except (KeyError, MemoryError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{path} does not hold the network that its run describes. Copy the run again.") from error
    return RunEncoder(run, module.eval().requires_grad_(False), file_digest(path)[:16])


def networks(run: Run) -> list[dict[str, Any]]:
    """For each of a run's networks, the fields of its recipe that build and feed it."""
    fields = ("network", "views", "power", "normalize")
    return [{name: recipe[name] for name in fields} for recipe in run.joined or (run.recipe,)]
