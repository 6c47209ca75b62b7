"""Everything that decides a training run's result, as one dataclass that serves Python, flags and TOML."""

import difflib
import hashlib
import json
import math
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from numbers import Real
from pathlib import Path
from typing import Any, get_args, get_origin

from shotcast.core.errors import InputError, listing, one_of, whole_number
from shotcast.encoding.runs.architectures import parse_network
from shotcast.learning.heads import HEADS, Head
from shotcast.research.pretraining.presets import PRESETS

DATASETS = ("glyphs", "omniglot", "cifar-fs", "fc100", "emnist", "mini-imagenet")


def _option(default: Any, about: str, *, least: float = 1, most: float = math.inf, among: tuple[str, ...] = ()) -> Any:
    return field(default=default, metadata={"about": about, "least": least, "most": most, "among": among})


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The defaults train a small network on glyphs in about a minute."""

    dataset: str = _option("glyphs", f"{', '.join(DATASETS)}, or a folder with a subfolder of images for each class.")
    size: int | None = _option(
        None, "The images' side in pixels: the dataset's own, or 32 for a folder.", least=16, most=4096
    )
    target: tuple[str, ...] = _option((), "Target classes by name, in place of the standard or seeded split.")
    validation: tuple[str, ...] = _option((), "Validation classes by name, to go with `target`.")
    split_seed: int = _option(0, "Seeds a folder's class split, and the choice of `target_classes`.", least=0)
    source_classes: int | None = _option(None, "Train on a seeded subset of this many source classes.", least=2)
    source_images: int | None = _option(None, "Train on at most this many images a class.", least=2)
    target_classes: int | None = _option(None, "Measure a seeded subset of this many target classes.", least=2)

    network: str = _option("conv4", "wrn-DEPTH-WIDTH, conv-DEPTH-WIDTH, resnet12, conv4[-WIDTH] or relu-DEPTH-WIDTH.")
    seed: int = _option(0, "Seeds the weights, the source subset, the batches and the tasks.", least=0, most=2**63 - 1)
    epochs: int = _option(8, "Passes over the source training images.")
    batch_size: int = _option(64, "Images in a step.", least=2)
    rate: float = _option(0.1, "The learning rate of SGD.", least=1e-30)
    schedule: str = _option("cosine", "constant, step or cosine.", among=("constant", "step", "cosine"))
    cuts: tuple[int, ...] = _option((30, 60), "The epochs after which the step schedule cuts the rate tenfold.")
    warmup: int = _option(1, "Epochs over which the rate rises from zero.", least=0)
    momentum: float = _option(0.9, "SGD's momentum.", least=0, most=0.999)
    nesterov: bool = _option(True, "Use Nesterov's momentum.")
    weight_decay: float = _option(5e-4, "The L2 penalty on every parameter.", least=0)
    precision: str = _option(
        "auto", "float32, bfloat16, or auto: bfloat16 where the hardware has it.", among=("auto", "float32", "bfloat16")
    )

    shift: int = _option(2, "Random crops: the padding, in pixels.", least=0)
    flip: bool | None = _option(None, "Mirror half of the images: by default, on CIFAR and Mini-ImageNet only.")
    crop_area: float = _option(1.0, "Resized crops: the least share of the image that one keeps.", least=0.01, most=1)
    warp: float = _option(0.0, "The size of random turns, shears and stretches; 0.15 suits writing.", least=0, most=0.5)
    jitter: float = _option(0.0, "The largest change in brightness, contrast and saturation.", least=0, most=1)
    rotation: float = _option(0.0, "The weight of a second head that predicts quarter turns.", least=0)
    mixup: float = _option(0.0, "The parameter of mixup's beta distribution; 0 is none.", least=0)
    teacher: str | None = _option(None, "A finished run to distil: half of the loss is then the KL to its predictions.")

    select: str = _option(
        "last",
        "The epoch to keep: last, source (best source test accuracy) or validation (best few-shot accuracy there).",
        among=("last", "source", "validation"),
    )
    select_within: int | None = _option(None, "Selecting by source or validation, look at this many first epochs only.")
    views: int = _option(1, "Average the finished encoder's features over this many crops and mirrors.", most=256)
    power: float = _option(1.0, "Raise the encoder's features to this power; 0.5 takes roots.", least=0.01, most=1)
    normalize: bool = _option(False, "Centre the encoder's features on the source mean and scale them to length 1.")

    head: str = _option("ncc", "The few-shot classifier.", among=tuple(HEADS))
    alpha: float | None = _option(None, "The head's penalty factor.", least=1e-30)
    ways: int = _option(5, "Classes in a task.", least=2)
    shots: tuple[int, ...] = _option((1, 5, 10, 20), "Labelled examples a class in a task.")
    tasks: int = _option(100, "Tasks in each measurement during training.")
    queries: int = _option(100, "The most queries a class in a task.")
    measure_every: int = _option(2, "Measure after the first epoch, the last, and every this many.")
    measure_images: int = _option(600, "Measure at most this many images a class.", least=2)
    validate: bool = _option(False, "Measure few-shot accuracy on the validation classes too.")

    def __post_init__(self) -> None:
        for item in fields(self):
            object.__setattr__(self, item.name, _checked(item.name, getattr(self, item.name), item.type, item.metadata))
        if self.dataset not in DATASETS:  # a worker on another machine starts in another folder
            object.__setattr__(self, "dataset", os.path.abspath(os.path.expanduser(self.dataset)))
        if self.teacher is not None:
            object.__setattr__(self, "teacher", os.path.abspath(os.path.expanduser(self.teacher)))
        parse_network(self.network)
        Head(self.head, self.alpha)
        if self.validation and not self.target:
            raise InputError("validation names some classes but target names none. Give both, or neither.")
        if both := sorted(set(self.target) & set(self.validation)):
            raise InputError(f"Both target and validation name {listing(both)}. Give each class to one of them.")
        if not self.shots:
            raise InputError("shots is empty. Give at least one number, such as [1, 5].")

    @property
    def name(self) -> str:
        """A folder name that no other recipe has. Fields at their defaults are left out, so a new one keeps names."""
        changed = {key: value for key, value in asdict(self).items() if value != _FIELDS[key].default}
        digest = hashlib.sha256(json.dumps(changed, sort_keys=True).encode()).hexdigest()[:10]
        dataset = re.sub(r"[^\w-]+", "-", Path(self.dataset).name)[:40]
        return f"{dataset}_{self.network}_seed{self.seed}_{digest}"


_FIELDS = {item.name: item for item in fields(Recipe)}


def _checked(name: str, value: Any, kind: Any, rules: Mapping[str, Any]) -> Any:
    """The value in its one canonical form, so that 1 and 1.0 make the same recipe."""
    if get_origin(kind) is tuple:
        if not isinstance(value, list | tuple):
            raise InputError(f"{name} must be a list, such as [{value!r}], not {value!r}.")
        return tuple(sorted({_checked(f"Each of {name}", item, get_args(kind)[0], rules) for item in value}))
    if get_args(kind):  # optional. TOML has no null, so "all" stands for it
        return None if value is None or value == "all" else _checked(name, value, get_args(kind)[0], rules)
    if kind is bool and not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    if kind is str:
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        if rules["among"]:
            one_of(name, value, rules["among"])
        if not isinstance(value, str) or not value:
            raise InputError(f"{name} must be some text in quotes, not {value!r}.")
    if kind is int:
        value = whole_number(name, value, rules["least"])
    if kind in (int, float):
        least, most = rules["least"], rules["most"]
        number = isinstance(value, Real) and not isinstance(value, bool)
        if not number or not least <= value <= most or value == math.inf:
            lower = "above 0" if 0 < least < 1e-9 else f"of at least {least:g}"
            upper = f" and at most {most:g}" if most < math.inf else ""
            raise InputError(f"{name} must be a number {lower}{upper}, not {value!r}.")
        return kind(value)
    return value


def make_recipe(preset: str | None = None, **changes: Any) -> Recipe:
    """A preset, or the defaults, with some fields changed."""
    if preset is not None:
        one_of("preset", preset, PRESETS)
    for key in changes.keys() - _FIELDS.keys():
        close = difflib.get_close_matches(key.replace("-", "_"), _FIELDS, n=1)
        remedy = f"Did you mean {close[0]!r}?" if close else "`shotcast train --help` lists the fields."
        raise InputError(f"A recipe has no field {key!r}. {remedy}")
    return Recipe(**(PRESETS[preset] if preset else {}) | changes)


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        content = Path(path).read_bytes()
        table = tomllib.loads(content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct it, and save it as UTF-8.") from error
    if not table:
        raise InputError(f'{path} sets nothing. Give it at least a line such as preset = "glyphs".')
    return table
