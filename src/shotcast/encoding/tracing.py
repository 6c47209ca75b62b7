"""A torch encoder written as one ONNX graph, from its prepared inputs to some layers' pooled features, side by side."""

import io
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode, is_concrete_int

from shotcast.core.errors import InputError, require
from shotcast.encoding.encoder import FINAL, Encoder, gist
from shotcast.encoding.forward import named_parts
from shotcast.encoding.pooling import Pooling, first_output, mean_of_positions

OUTPUT = "features"


class _Whole(torch.nn.Module):
    """The encoder as a function of tensors alone. Whatever else a batch holds is fixed as the sample has it."""

    def __init__(self, encoder: Encoder, layers: list[str], sample: Any) -> None:
        super().__init__()
        self.module, self.encoder, self.layers, self.sample = encoder.module, encoder, layers, sample
        batch = sample if isinstance(sample, Mapping) else {"pixel_values": sample}
        self.inputs = {name: value for name, value in batch.items() if torch.is_tensor(value)}
        rows = len(next(iter(self.inputs.values())))
        self.axes = {
            layer: Pooling(encoder.layered, layer).axes(output, rows)
            for layer, output in self._outputs(sample).items()
            if layer != FINAL and output.ndim > 2
        }

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
        given = dict(zip(self.inputs, tensors, strict=True))
        batch = {**self.sample, **given} if isinstance(self.sample, Mapping) else tensors[0]
        outputs = self._outputs(batch)
        for layer, axes in self.axes.items():
            outputs[layer] = mean_of_positions(outputs[layer], *axes, given.get("attention_mask"))
        return torch.cat([outputs[layer] for layer in self.layers], dim=1)

    def _outputs(self, batch: Any) -> dict[str, torch.Tensor]:
        outputs = {}

        def keep(layer: str, _part: Any, _inputs: Any, output: Any) -> None:
            outputs[layer] = first_output(output).clone()

        with ExitStack() as hooks:
            for layer, part in named_parts(self.encoder, self.layers).items():
                hooks.enter_context(part.register_forward_hook(partial(keep, layer)))
            outputs[FINAL] = self.encoder.forward(dict(batch) if isinstance(batch, Mapping) else batch)
        return outputs


def trace(encoder: Encoder, layers: list[str], sample: Any, path: Path) -> None:
    """`sample` is a prepared batch on the CPU."""
    require("onnxscript", extra="torch", purpose="Exporting a torch model")
    # The exporter reads torch's older switches for TF32, which raise once the caller has set the newer one.
    with torch.no_grad(), torch.backends.flags(fp32_precision="none"), _quietly():
        whole = _Whole(encoder, layers, sample).eval()
        try:
            program = torch.onnx.export(
                _captured(whole), input_names=list(whole.inputs), output_names=[OUTPUT], dynamo=True, verbose=False
            )
        except Exception as error:  # the model's own code runs in there, and may raise anything
            raise InputError(
                f"torch cannot write this encoder as ONNX: {gist(error.__cause__ or error)}. "
                "Serve the classifier's file with torch, or choose another encoder."
            ) from error
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    program.save(path, external_data=True)  # weights in a file of their own are mapped, not parsed and copied


def _captured(whole: _Whole) -> Any:
    """For any number of rows, or else for one: a model that calls `len` on its batch fixes that number."""
    inputs = tuple(whole.inputs.values())
    program = _capture(whole, inputs)
    first = program.graph_signature.user_inputs[0]
    rows = next(node for node in program.graph.nodes if node.name == first).meta["val"].shape[0]
    return _capture(whole, tuple(value[:1] for value in inputs)) if is_concrete_int(rows) else program


def _capture(whole: _Whole, inputs: tuple[torch.Tensor, ...]) -> Any:
    free = torch.export.Dim.AUTO
    axes = tuple({0: free, 1: free} if value.ndim == 2 else {0: free} for value in inputs)
    try:
        return torch.export.export(whole, inputs, dynamic_shapes=(axes,))
    except GuardOnDataDependentSymNode:  # a branch on the inputs' values, such as on padding: go the sample's way
        return torch.export.draft_export(whole, inputs, dynamic_shapes=(axes,))


@contextmanager
def _quietly() -> Iterator[None]:
    """Without the exporter's advice to developers. Whether the graph is right is checked afterwards."""
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(redirect_stdout(io.StringIO()))
        stack.enter_context(redirect_stderr(io.StringIO()))
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.ERROR)
        yield
