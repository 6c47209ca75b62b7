"""A torch layer's output as one vector an example: the mean over its positions, whichever axes those are.

An output may be [rows, channels, height, width] or have its channels last, and a sequence may have its tokens before
its rows. Averaging over the wrong axis still gives numbers, so each axis is found from what the model declares and
from the widths of its layers. Where those leave doubt, the caller is asked to set `output_fmt`, as timm's models do.
"""

from collections.abc import Mapping
from typing import Any

from shotcast.core.errors import InputError

_FIRST, _LAST = 1, -1
# The base classes of torch's layers with weights: where each puts its channels, and the attribute that counts them.
_WEIGHTED = {
    "_ConvNd": (_FIRST, "out_channels"),
    "_NormBase": (_FIRST, "num_features"),
    "GroupNorm": (_FIRST, "num_channels"),
    "Linear": (_LAST, "out_features"),
    "Conv1D": (_LAST, "nf"),  # GPT-2's name for a linear layer
    "Embedding": (_LAST, "embedding_dim"),
    "LayerNorm": (_LAST, "normalized_shape"),
    "RMSNorm": (_LAST, "normalized_shape"),
    "RNNBase": (_LAST, "hidden_size"),
}
_ROWS_FIRST = {"timm", "torchvision", "transformers"}
_BUT_NOT = {"fsmt", "led", "longformer", "xlnet"}


def first_output(output: Any) -> Any:
    """A layer that gives several things gives its features first."""
    while isinstance(output, Mapping | tuple | list) and output:
        output = next(iter(output.values() if isinstance(output, Mapping) else output))
    return output


class Pooling:
    """Averages the outputs of the part of `model` that is named `layer`, or of the whole model for ""."""

    def __init__(self, model: Any, layer: str) -> None:
        parts = dict(model.named_modules(remove_duplicate=False))
        steps = layer.split(".") if layer else []
        self._name = f"The layer {layer!r}" if layer else "The encoder"
        self._chain = [parts[".".join(steps[:depth])] for depth in range(len(steps), -1, -1)]
        """The layer, then each module that it lies in."""
        self._weighted = _nearest_weighted(self._chain)
        self._seen_rows: int | None = None
        """The axis of the rows, once a sequence's shape has shown it."""

    def __call__(self, output: Any, rows: int, mask: Any = None) -> Any:
        """A new float32 tensor of rows x channels. `mask` marks the tokens that are not padding, as rows x tokens."""
        if output.ndim < 3:
            return output.float().clone()
        return mean_of_positions(output, *self.axes(output, rows), mask)

    def axes(self, output: Any, rows: int) -> tuple[int, int]:
        """Where the rows are, and where the channels are."""
        row_axis = self._row_axis(output, rows)
        return row_axis, _LAST if row_axis else self._channel_axis(output)

    def hides_rows(self, output: Any, rows: int) -> bool:
        """Whether neither this shape nor an earlier one tells the rows from the tokens."""
        return self._seen_rows is None and output.ndim == 3 and output.shape[0] == output.shape[1] == rows > 1

    def _row_axis(self, output: Any, rows: int) -> int:
        sequence = output.ndim == 3 and not self._from_library()
        fitting = [axis for axis in ((0, 1) if sequence else (0,)) if output.shape[axis] == rows]
        if not fitting:
            raise InputError(
                f"{self._name} gave shape {tuple(output.shape)} for {rows} examples. "
                "It has to give one vector, sequence or map for each example."
            )
        if len(fitting) == 1:
            self._seen_rows = fitting[0]
        if self.hides_rows(output, rows):
            return self._declared_rows(output)
        return self._seen_rows or 0

    def _from_library(self) -> bool:
        """Whether the code around the layer is that of a library which keeps its rows first."""
        homes = (type(part).__module__.split(".") for part in self._chain)
        home = next((home for home in homes if home[0] != "torch"), ["torch"])
        return home[0] in _ROWS_FIRST and not _BUT_NOT.intersection(home)

    def _declared_rows(self, output: Any) -> int:
        if layout := _layout(self._chain[:1], 3):
            return layout.index("N")
        for part in self._chain:  # torch's own attention and recurrent layers do as their `batch_first` says
            if not all(type(inner).__module__.startswith("torch.") for inner in part.modules()):
                break
            said = _batch_first(part)
            if len(said) == 1:
                return 0 if said.pop() else 1
        if layout := _layout(self._chain, 3):
            return layout.index("N")
        convolutional = {_channels(part, 3)[0] for part in self._weighted} == {_FIRST}
        if convolutional or _batch_first(self._chain[-1]) == {True}:
            return 0
        raise self._question(output, "rows from its tokens", '"NLC" if the rows come first, or "LNC" if the tokens do')

    def _channel_axis(self, output: Any) -> int:
        shape, rank = output.shape, output.ndim
        if layout := _layout(self._chain[:1], rank):
            return layout.index("C")
        usual = [_channels(part, rank) for part in self._weighted]
        fitting = {axis for axis, width in usual if shape[axis] == width}
        if fitting == {_FIRST} and shape[_FIRST] == shape[_LAST] and _is_permuted(output):
            fitting.add(_LAST)
        elif len(fitting) == 2 and rank == 3 and (usual[-1][0] == _LAST or self._from_library()):
            return _LAST  # a text is often as long as some layer is wide
        if len(fitting) == 1:
            return fitting.pop()
        if layout := _layout(self._chain, rank):
            return layout.index("C")
        axis = _beside_square(shape) if fitting else _rearranged_channels(shape, usual)
        if axis:
            return axis
        letters = "L" if rank == 3 else "DHW"[5 - rank :]
        answers = f'"NC{letters}" if the channels come first, or "N{letters}C" if they come last'
        raise self._question(output, "channels from its positions", answers)

    def _question(self, output: Any, what: str, answers: str) -> InputError:
        return InputError(
            f"{self._name} gave shape {tuple(output.shape)}, which does not tell its {what}. "
            f"Choose another layer, or set this module's attribute output_fmt to {answers}."
        )


def mean_of_positions(output: Any, row_axis: int, channel_axis: int, mask: Any = None) -> Any:
    arranged = output.float().movedim((row_axis, channel_axis), (0, -1))
    if arranged.ndim == 3 and mask is not None and mask.shape == arranged.shape[:2]:
        real = mask[..., None].bool()
        return arranged.masked_fill(~real, 0).sum(dim=1) / real.sum(dim=1)
    return arranged.mean(dim=tuple(range(1, arranged.ndim - 1)))


def _layout(parts: list[Any], rank: int) -> str | None:
    """The first `output_fmt` that has a letter for each axis."""
    for part in parts:
        layout = getattr(part, "output_fmt", "")
        layout = getattr(layout, "value", layout)
        if isinstance(layout, str) and len(layout) == rank and {"N", "C"} <= set(layout):
            return layout
    return None


def _batch_first(module: Any) -> set[bool]:
    return {bool(part.batch_first) for part in module.modules() if hasattr(part, "batch_first")}


def _base(part: Any) -> str | None:
    if len(getattr(part, "normalized_shape", ())) > 1:  # it spans positions too
        return None
    return next((base.__name__ for base in type(part).__mro__ if base.__name__ in _WEIGHTED), None)


def _nearest_weighted(chain: list[Any]) -> list[Any]:
    """The layers with weights inside the first module; or else the one before it in a Sequential, or those near."""
    for inner, outer in zip([None, *chain], chain, strict=False):
        parts = list(outer.modules())
        if inner is not None and type(outer).__name__ == "Sequential":
            found = [part for part in parts[: parts.index(inner)] if _base(part)][-1:]
        else:
            found = [part for part in parts if _base(part)]
        if found:
            return found
    return []


def _channels(part: Any, rank: int) -> tuple[int, int]:
    """The axis and the number of the channels that a layer with weights gives to an output of this rank."""
    axis, attribute = _WEIGHTED[str(_base(part))]
    width = getattr(part, attribute)
    width = width[0] if isinstance(width, tuple) else width * (2 if getattr(part, "bidirectional", False) else 1)
    if type(part).__name__.endswith("2d") or getattr(part, "data_format", None) == "channels_first":
        axis = _LAST if rank == 3 else _FIRST  # a map that has become a sequence is one of patches
    return axis, width


def _rearranged_channels(shape: Any, usual: list[tuple[int, int]]) -> int | None:
    """The channels of an output that no layer's width explains as it stands, as after a join or a permutation.

    Two signs have to agree, or one to stand alone: the layers' kind, a width on the other axis, and the shape.
    """
    kinds = {axis for axis, _ in usual}
    by_kind = kinds.pop() if len(kinds) == 1 else _LAST if len(shape) == 3 else _FIRST
    by_width = -by_kind if any(shape[-by_kind] == width for _, width in usual) else None
    by_shape = _LAST if len(shape) == 3 and by_width else _beside_square(shape)
    if by_width is None:
        return by_kind if by_shape in (None, by_kind) else None
    return by_shape if by_shape == by_width or len(shape) > 3 else None


def _is_permuted(output: Any) -> bool:
    """Whether the numbers lie in memory as no convolution leaves them."""
    return output.stride(_LAST) != 1 and not (output.ndim > 3 and output.stride(_FIRST) == 1)


def _beside_square(shape: Any) -> int | None:
    """The axis that is left over, where two of the three after the rows make a square."""
    if len(shape) != 4 or shape[1] == shape[3]:
        return None
    return _FIRST if shape[2] == shape[3] else _LAST if shape[2] == shape[1] else None
