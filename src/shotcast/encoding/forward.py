"""One forward pass: the device, the precision, and the layers that are tapped on the way."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from shotcast.core.backend import to_host
from shotcast.core.errors import InputError, listing
from shotcast.encoding.depths import inner_layers
from shotcast.encoding.encoder import FINAL, TAPPED, Encoder, Model, Options, gist
from shotcast.encoding.pooling import Pooling, first_output


@dataclass(frozen=True)
class Runner:
    """A model made ready. Called with a batch and its number of examples, `run` gives each layer's features."""

    encoder: Encoder
    run: Callable[[Any, int], dict[str, np.ndarray]]
    device: str = "cpu"
    precision: str = "full"
    taps: dict[str, int] = field(default_factory=dict)
    """Once it has run, the width of each layer that `TAPPED` gives. Empty where that is the last layer alone."""


class RowsHiddenError(InputError):
    """A layer gave as many tokens as rows. Running one example alone shows which axis is which."""


@contextmanager
def running(model: Model, layers: Sequence[str], options: Options) -> Iterator[Runner]:
    """The model in evaluation mode on its device. Afterwards it is as it was, down to each part's own mode."""
    encoder, borrowed = model.load(), model.borrowed
    if encoder.module is None:
        yield _without_torch(model, encoder, layers, options)
        return
    import torch

    module = encoder.module
    home = next((weight.device for weight in module.parameters()), torch.device("cpu"))
    device = device_for(model, options)
    mixed = device.type == "cuda" and options.precision == "auto"
    channels_last = not borrowed and _is_convolutional(module, device)
    taps, widths = Taps(encoder, layers), dict[str, int]()

    def once(batch: Any, size: int, mixed: bool) -> dict[str, np.ndarray]:
        with torch.inference_mode(), _precision(device.type, mixed):
            features = {layer: _checked(layer, output, size) for layer, output in taps(batch, size).items()}
        if TAPPED in layers:
            kept = _within_width({layer: features[layer] for layer in (FINAL, *taps.inner) if layer in features})
            features[TAPPED] = np.hstack(list(kept.values()))
            widths.update({layer: block.shape[1] for layer, block in kept.items() if len(kept) > 1})
        return {layer: features[layer] for layer in layers}

    def run(batch: Any, size: int) -> dict[str, np.ndarray]:
        with explained(model, device, size):
            batch = moved(batch, device, channels_last)
            features = once(batch, size, mixed)
            if mixed and not all(np.isfinite(block).all() for block in features.values()):
                return once(batch, size, False)  # some models overflow float16
        return features

    with ExitStack() as undo:
        for part in module.modules():
            undo.callback(setattr, part, "training", part.training)
        if borrowed and device != home:
            undo.callback(module.to, home)
        module.eval()
        if device != home:
            module.to(device)
        if channels_last:
            module.to(memory_format=torch.channels_last)
        yield Runner(encoder, run, device.type, "mixed" if mixed else "full", widths)


@contextmanager
def explained(model: Model, device: Any, size: int) -> Iterator[None]:
    """Give a failure of the model on a batch of this size its cause."""
    import torch

    try:
        yield
    except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
        # On Apple's GPU and on the CPU, torch raises a plain RuntimeError.
        if isinstance(error, torch.OutOfMemoryError) or re.search("out of memory|can't allocate memory", str(error)):
            raise InputError(f"{device} ran out of memory at {size} examples. Give a smaller --batch-size.") from error
        if model.borrowed or isinstance(error, InputError):  # the caller's own code is theirs to trace
            raise
        raise InputError(
            f"{model.name} loads, but does not run on these examples alone: {gist(error)}. Choose another encoder."
        ) from error


def _without_torch(model: Model, encoder: Encoder, layers: Sequence[str], options: Options) -> Runner:
    if other := set(layers) - {FINAL, TAPPED, model.layer}:
        raise InputError(
            f"{model.name} has no layers to choose from, so none is {other.pop()!r}. "
            "Give a torch model, or leave out the layer."
        )
    if encoder.graph and str(options.device) not in ("None", "auto", "cpu"):
        raise InputError(f"{model.name} is an ONNX encoder, which runs on the CPU. Leave out --device.")
    widths = dict(encoder.taps)

    def run(batch: Any, size: int) -> dict[str, np.ndarray]:
        features = _checked(FINAL, encoder.forward(batch), size)
        return {layer: features[:, : widths.get(layer)] for layer in layers}

    return Runner(encoder, run, taps=widths)


def _within_width(blocks: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The first of these layers that together are at most three times as wide as the last layer, which leads."""
    ends = np.cumsum([block.shape[1] for block in blocks.values()])
    return {layer: blocks[layer] for layer, end in zip(blocks, ends, strict=True) if end <= 3 * ends[0]}


def device_for(model: Model, options: Options) -> Any:
    """The caller's own module runs where it is, unless they say otherwise."""
    if model.borrowed and options.device is None:
        return next((weight.device for weight in model.load().module.parameters()), choose_device("cpu"))
    return choose_device(options.device)


def choose_device(asked: Any) -> Any:
    import torch

    if asked is None or asked == "auto":
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.empty(1, device=asked).cpu().to(asked).device
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InputError(f"There is no device {asked!r} here. Give cpu, or leave out --device.") from error


@contextmanager
def _precision(device: str, mixed: bool) -> Iterator[None]:
    """Float16 where it is safe, or else true float32, whatever shortcuts the caller has allowed torch elsewhere."""
    import torch

    backends: Any = torch.backends
    above, operations = {
        "cuda": ([backends, backends.cudnn], [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]),
        "cpu": ([backends], [backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn]),
    }.get(device, ([], []))
    with ExitStack() as undo:
        if operations:
            undo.enter_context(torch.autocast(device, torch.float16, enabled=mixed))
        if not mixed and any(switch.fp32_precision not in ("ieee", "none") for switch in operations):
            for switch in (*above, *operations):  # from the top, so that one which follows another is left to do so
                if switch.fp32_precision != "ieee":
                    undo.callback(setattr, switch, "fp32_precision", switch.fp32_precision)
                    switch.fp32_precision = "ieee"
        yield


def _is_convolutional(module: Any, device: Any) -> bool:
    """Whether the model is one of those that run faster with channels last, and are known to allow it."""
    return device.type in ("cpu", "cuda") and hasattr(module, "pretrained_cfg") and not hasattr(module, "patch_embed")


def moved(batch: Any, device: Any, channels_last: bool = False) -> Any:
    import torch

    if isinstance(batch, Mapping):
        return {name: moved(value, device, channels_last) for name, value in batch.items()}
    if not torch.is_tensor(batch):
        return batch
    layout = torch.channels_last if channels_last and batch.ndim == 4 else torch.preserve_format
    return batch.to(device, memory_format=layout)


class Taps:
    """Layers' outputs, each averaged over positions as soon as it is made, before anything can change it in place."""

    def __init__(self, encoder: Encoder, layers: Sequence[str]) -> None:
        self.inner = inner_layers(encoder.layered, encoder.trunk) if TAPPED in layers else []
        self._forward, self._layers = encoder.forward, [FINAL if layer == TAPPED else layer for layer in layers]
        self._parts = named_parts(encoder, [*self._layers, *self.inner])
        self._poolings = {layer: Pooling(encoder.layered, layer) for layer in self._parts}
        self._poolings[FINAL] = Pooling(encoder.module, "")
        self._features: dict[str, Any] = {}
        self._size, self._mask = 0, None

    def __call__(self, batch: Any, size: int) -> dict[str, Any]:
        self._features, self._size = {}, size
        self._mask = batch.get("attention_mask") if isinstance(batch, Mapping) else None
        with ExitStack() as hooks:
            for layer, part in self._parts.items():
                hooks.enter_context(part.register_forward_hook(partial(self._hook, layer)))
            output = self._forward(batch)
        if FINAL in self._layers:
            self._keep(FINAL, output)
        if idle := [layer for layer in self._layers if layer not in self._features]:
            raise InputError(f"The layer {idle[0]!r} gives no output when the model runs. Choose a layer inside it.")
        return self._features

    def _hook(self, layer: str, _part: Any, _inputs: Any, output: Any) -> None:
        self._keep(layer, output)

    def _keep(self, layer: str, output: Any) -> None:
        output, pooling = first_output(output), self._poolings[layer]
        if hasattr(output, "detach"):
            if pooling.hides_rows(output, self._size):
                raise RowsHiddenError(f"The layer {layer!r} gives as many tokens as rows. Give another --batch-size.")
            output = pooling(output, self._size, self._mask)
        self._features[layer] = output


def named_parts(encoder: Encoder, layers: Sequence[str]) -> dict[str, Any]:
    parts = dict(encoder.layered.named_modules())
    for layer in layers:
        if layer != FINAL and (not layer or layer not in parts):
            # The stages and blocks: what is at the top, and the members of the outermost numbered lists.
            main = [name for name in parts if re.fullmatch(r"[^.]+|[^\d]+\.\d+", name)]
            main = [name for name in main if type(parts[name]).__name__ not in ("ModuleList", "Identity", "Dropout")]
            raise InputError(
                f"The encoder has no layer {layer!r}. Give {FINAL} or the name of one of its modules, "
                f"such as {listing(main, 60)}."
            )
    return {layer: parts[layer] for layer in layers if layer != FINAL}


def _checked(layer: str, output: Any, size: int) -> np.ndarray:
    what = "The encoder" if layer == FINAL else f"The layer {layer!r}"
    try:
        features = to_host(output).astype(np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} gave {type(output).__name__}, not an array of numbers. Return one.") from error
    if features.ndim != 2 or len(features) != size or not features.size:
        raise InputError(
            f"{what} gave shape {features.shape} for {size} examples. It has to give one vector for each example."
        )
    return features
