"""C(f), the depth and the input norm of a torch module.

The module is traced into a chain of steps, and whatever lies between two ReLUs is one layer: an affine map. So a
BatchNorm folds into the convolution before it or after it, and a closing average pool is the last layer.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from shotcast.core.backend import row_slices
from shotcast.core.errors import InputError, require, whole_number
from shotcast.research.theory.networks import Network
from shotcast.research.theory.preconditions import positive
from shotcast.research.theory.results import log_or_minus_inf

if TYPE_CHECKING:
    from torch import Tensor, fx, nn

_MOST_EXPLICIT_INPUTS = 16_384
_COVERED = (
    "Theorem 6 covers only chains of linear maps, convolutions, average pools, evaluation-mode BatchNorm and ReLUs. "
    "certify needs none of this."
)
_RESHAPES = {"flatten", "unflatten", "view", "reshape", "squeeze", "unsqueeze", "contiguous", "identity"}
_POOLS = {"mean", *(f"{prefix}avg_pool{axes}d" for prefix in ("", "adaptive_") for axes in (1, 2, 3))}


@dataclass(frozen=True)
class _Step:
    name: str
    kind: Literal["relu", "reshape", "scale", "pool", "mix"]
    """A "pool" feeds each input to one output at most; a "mix" may feed it to many."""
    apply: Callable[[Tensor], Tensor]
    squared: Callable[[Tensor], Tensor] | None = None
    """The same map with every matrix entry squared and no bias, where that is simple."""
    biased: bool = False


def measure_network(module: nn.Module, *, input_shape: Sequence[int], input_norm: float) -> Network:
    """Measure a plain ReLU network, or refuse it and name the first layer that the theorem does not cover.

    `input_shape` has no batch axis. `input_norm` is the supremum over every possible input: sqrt(3*32*32) for colour
    pixels in [0, 1], and not the largest in a sample.

    - Whatever lies between two ReLUs is one layer: linear maps, convolutions, average pools, evaluation-mode
      BatchNorm and arithmetic with constants. Skips, max-pooling, other activations and other normalisations are
      refused by name.
    - A convolution has the Frobenius norm of its whole matrix, where each weight appears once for every position.
    - Biases ride on a constant 1 beside the input. That adds |b|^2 + 1 to each hidden layer's squared norm, b^2 to
      each of the last layer's rows, and 1 to B^2.
    """
    torch = require("torch", extra="torch", purpose="Measuring a network")
    input_norm = positive("input_norm", input_norm)
    zero = torch.zeros(1, *(whole_number("input_shape", size) for size in input_shape), dtype=torch.float64)
    with torch.no_grad():
        steps = list(_trace(module, zero))
        biased = any(step.biased for step in steps)
        squares = []
        for layer in _layers(steps):
            bias = _run(layer, zero)
            rows = _row_squares(layer, zero, bias) + bias.flatten() ** 2
            squares.append(float(rows.sum()) + biased)
            zero = torch.zeros_like(bias)
    squares[-1] = float(rows.max())
    if not all(map(math.isfinite, squares)):
        raise InputError("The network has weights that are NaN or infinite. Use a checkpoint from before it diverged.")
    return Network(
        depth=len(squares),
        dimensions=len(rows),
        input_norm=math.hypot(input_norm, biased),
        log_complexity=sum(map(log_or_minus_inf, squares)) / 2,
    )


def _layers(steps: list[_Step]) -> list[list[_Step]]:
    """The steps between ReLUs. A network that ends in a ReLU has the identity as its last layer."""
    layers: list[list[_Step]] = [[]]
    for step in steps:
        if step.kind != "relu":
            layers[-1].append(step)
        elif len(layers) == 1 or any(earlier.kind != "reshape" for earlier in layers[-1]):
            layers.append([])
    return layers


def _run(layer: list[_Step], values: Tensor) -> Tensor:
    for step in layer:
        values = step.apply(values)
    return values


def _row_squares(layer: list[_Step], zero: Tensor, bias: Tensor) -> Tensor:
    """The squared norm of each row of a layer's matrix."""
    import torch

    # Where one path at most joins an input to an output, squaring the steps squares the matrix of their product.
    spreading = [step.kind for step in layer if step.kind in ("pool", "mix")]
    squared = [step.squared for step in layer if step.squared]
    if "mix" not in spreading[:-1] and len(squared) == len(layer):
        values = torch.ones_like(zero)
        for apply in squared:
            values = apply(values)
        return values.flatten()

    inputs = zero.numel()
    if inputs > _MOST_EXPLICIT_INPUTS:
        names = ", ".join(step.name for step in layer if step.kind in ("pool", "mix"))
        raise InputError(
            f"The norm of {names} takes its explicit matrix, and {inputs:,} inputs are too many for that. "
            "Use zero padding and pools that do not overlap, with a ReLU after each convolution."
        )
    total = torch.zeros_like(bias[0])
    for part in row_slices(inputs, max(inputs, bias.numel())):
        basis = torch.nn.functional.one_hot(torch.arange(part.start, part.stop), inputs).double()
        total += ((_run(layer, basis.reshape(-1, *zero.shape[1:])) - bias) ** 2).sum(dim=0)
    return total.flatten()


def _trace(module: nn.Module, zero: Tensor) -> Iterator[_Step]:
    import torch

    if not isinstance(module, torch.nn.Module):
        raise InputError(f"Expected a torch module, not {type(module).__name__}.")
    for path, part in module.named_modules():
        name = _name(path, part)
        if part.training and type(part).__name__.startswith(("Dropout", "BatchNorm")):
            raise InputError(f"{name} is in training mode. Call .eval() on the network first.")
        if part._forward_hooks or part._forward_pre_hooks:
            raise InputError(f"{name} has a hook, which may change what it computes. Remove the hook.")
    try:
        # The wrapper makes a lone layer a node of the graph, like any other.
        traced = torch.fx.symbolic_trace(torch.nn.Sequential(copy.deepcopy(module).cpu().double()))
        runner = torch.fx.Interpreter(traced, garbage_collect_values=False)
        runner.run(zero.clone())
    except Exception as error:  # the module's own code can raise anything
        reason = str(error).partition("\n")[0]
        raise InputError(f"Cannot follow the network on an input of shape {tuple(zero.shape[1:])}: {reason}") from error

    last, *nodes, output = traced.graph.nodes
    varying = {last}
    for node in nodes:
        sources = [source for source in node.all_input_nodes if source in varying]
        if not sources or isinstance(runner.env[node], int | torch.Size):
            continue  # a constant or a size
        if sources != [last]:
            raise InputError(f"{_operation(node, runner)[1]} is on a branch or a skip connection. {_COVERED}")
        yield _step(node, last, runner)
        varying.add(node)
        last = node
    if output.args[0] is not last:
        raise InputError(f"The network does not return just its last layer's output. {_COVERED}")


def _operation(node: fx.Node, runner: fx.Interpreter) -> tuple[str, str, Any]:
    """What a node does, its name for messages, and its module if it has one."""
    from torch import nn

    if node.op != "call_module":
        operation = getattr(node.target, "__name__", str(node.target))
        return operation, f"The operation {operation}", None
    layer = runner.fetch_attr(str(node.target))
    # A subclass may compute something else, so only torch's own layers count.
    operation = type(layer).__name__ if getattr(nn, type(layer).__name__, None) is type(layer) else ""
    return operation, _name(str(node.target).partition(".")[2], layer), layer


def _step(node: fx.Node, source: fx.Node, runner: fx.Interpreter) -> _Step:
    from torch.fx import map_arg

    operation, name, layer = _operation(node, runner)
    before, after = runner.env[source].shape, getattr(runner.env[node], "shape", ())

    def apply(values: Tensor) -> Tensor:
        arguments = map_arg((node.args, node.kwargs), lambda given: values if given is source else runner.env[given])
        return getattr(runner, node.op)(node.target, *arguments)

    if operation.lower() in ("relu", "relu_"):
        return _Step(name, "relu", apply)
    if operation.lower() in _RESHAPES or operation.startswith("Dropout"):
        reshape = partial(_reshape, shape=after[1:])
        return _Step(name, "reshape", reshape, reshape)
    if operation.startswith("BatchNorm") and layer.running_var is not None:
        scale = (layer.weight**2 if layer.affine else 1) / (layer.running_var + layer.eps)
        return _Step(name, "scale", apply, lambda values: (values.movedim(1, -1) * scale).movedim(-1, 1), biased=True)
    # Arithmetic with a constant, as in standardizing an image.
    if before == after and node.args.count(source) == 1 and not node.kwargs:
        if operation in ("add", "sub"):
            return _Step(name, "scale", apply, lambda values: values, biased=True)
        if operation == "mul" or (operation in ("div", "truediv") and node.args[0] is source):
            return _Step(name, "scale", apply, lambda values: apply(apply(values)))
    if operation in ("Linear", "Conv1d", "Conv2d", "Conv3d"):
        squared = copy.deepcopy(layer)
        squared.weight.square_()
        squared.bias = None
        # Under any other padding, two taps can fall on one pixel.
        simple = getattr(layer, "padding_mode", "zeros") == "zeros"
        return _Step(name, "mix", apply, squared if simple else None, biased=layer.bias is not None)
    if operation in _POOLS or "AvgPool" in operation:
        window = _window(operation, layer, before, after)
        return (
            _Step(name, "pool", apply, lambda values: apply(values) / window) if window else _Step(name, "mix", apply)
        )
    raise InputError(f"{name} is not a layer of a plain ReLU network. {_COVERED}")


def _name(path: str, layer: nn.Module) -> str:
    return f"Layer {path} ({type(layer).__name__})" if path else type(layer).__name__


def _reshape(values: Tensor, shape: Sequence[int]) -> Tensor:
    return values.reshape(len(values), *shape)


def _window(operation: str, layer: Any, before: Sequence[int], after: Sequence[int]) -> int:
    """How many inputs an average pool gives to each output, or 0 unless its windows are equal and disjoint."""
    if operation.startswith("AvgPool"):
        kernel, stride, padding = (
            (size,) * int(operation[-2]) if isinstance(size, int) else tuple(size)
            for size in (layer.kernel_size, layer.stride, layer.padding)
        )
        irregular = kernel != stride or any(padding) or layer.ceil_mode or getattr(layer, "divisor_override", None)
        return 0 if irregular else math.prod(kernel) if len(kernel) == int(operation[-2]) else 0
    adaptive = operation.lower().startswith("adaptive")
    if operation == "mean" or (adaptive and all(size % parts == 0 for size, parts in zip(before, after, strict=True))):
        return math.prod(before) // math.prod(after)
    return 0
