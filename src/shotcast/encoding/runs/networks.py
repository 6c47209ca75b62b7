"""Feature maps: a batch of images in [0, 1] to a batch of vectors. The classifier's top layer is not part of them."""

import torch
from torch import Tensor, nn

from shotcast.encoding.runs.architectures import parse_network


def build_network(name: str, channels: int, size: int) -> tuple[nn.Sequential, int]:
    """The network, and the length of its feature vectors."""
    family, depth, width = parse_network(name)
    if family == "relu":
        return _plain_relu(channels * size * size, depth, width), width
    if family == "conv4":
        layers, features = _conv4(channels, width), width * (size // 16) ** 2
    elif family == "resnet12":
        layers, features = _resnet12(channels), 640
    else:
        layers, features = _wide(channels, depth, width, skips=family == "wrn"), 64 * width
    return nn.Sequential(Standardize(channels), *layers, nn.Flatten()), features


class Standardize(nn.Module):
    """Scales each channel by the source training images' statistics, which are stored with the weights."""

    mean: Tensor
    spread: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("spread", torch.ones(channels))

    def fit(self, images: Tensor) -> None:
        """`images` are bytes, channels last."""
        sample = images[:: max(1, len(images) // 2000)].flatten(0, 2).double() / 255
        self.mean.copy_(sample.mean(dim=0))
        self.spread.copy_(sample.std(dim=0).clamp(min=1e-3))

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean[:, None, None]) / self.spread[:, None, None]


def _conv(before: int, after: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    layer = nn.Conv2d(before, after, kernel, stride, padding=kernel // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out")
    return layer


def _plain_relu(inputs: int, depth: int, width: int) -> nn.Sequential:
    """f(x) = W_q relu(W_{q-1} ... relu(W_1 x)), with no bias and no normalisation: section 2 of the paper."""
    layers: list[nn.Module] = [nn.Flatten(), nn.Linear(inputs, width, bias=False)]
    for _ in range(depth - 1):
        layers += [nn.ReLU(), nn.Linear(width, width, bias=False)]
    for layer in layers:
        if isinstance(layer, nn.Linear):
            nn.init.kaiming_normal_(layer.weight)
    return nn.Sequential(*layers)


def _conv4(channels: int, width: int) -> list[nn.Module]:
    # Pooling commutes with ReLU, and leaves it a quarter of the work.
    return [
        nn.Sequential(_conv(before, width), nn.BatchNorm2d(width), nn.MaxPool2d(2), nn.ReLU(inplace=True))
        for before in (channels, width, width, width)
    ]


class WideBlock(nn.Module):
    """The pre-activation block of Zagoruyko and Komodakis (2016), with or without its skip."""

    def __init__(self, before: int, after: int, stride: int, skip: bool) -> None:
        super().__init__()
        self.activate = nn.Sequential(nn.BatchNorm2d(before), nn.ReLU(inplace=True))
        self.body = nn.Sequential(
            _conv(before, after, stride=stride), nn.BatchNorm2d(after), nn.ReLU(inplace=True), _conv(after, after)
        )
        self.skip = skip
        self.project = _conv(before, after, 1, stride) if skip and (before != after or stride > 1) else None

    def forward(self, inputs: Tensor) -> Tensor:
        activated = self.activate(inputs)
        if not self.skip:
            return self.body(activated)
        return self.body(activated) + (inputs if self.project is None else self.project(activated))


def _wide(channels: int, depth: int, width: int, *, skips: bool) -> list[nn.Module]:
    layers: list[nn.Module] = [_conv(channels, 16)]
    before = 16
    for group, after in enumerate((16 * width, 32 * width, 64 * width)):
        for block in range((depth - 4) // 6):
            layers.append(WideBlock(before, after, stride=2 if group and not block else 1, skip=skips))
            before = after
    return [*layers, nn.BatchNorm2d(before), nn.ReLU(inplace=True), nn.AdaptiveAvgPool2d(1)]


class ResNet12Block(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.body = nn.Sequential(_conv(before, after), nn.BatchNorm2d(after))
        for _ in range(2):
            self.body.extend([nn.LeakyReLU(0.1, inplace=True), _conv(after, after), nn.BatchNorm2d(after)])
        self.project = nn.Sequential(_conv(before, after, 1), nn.BatchNorm2d(after))
        self.finish = nn.Sequential(nn.MaxPool2d(2), nn.LeakyReLU(0.1, inplace=True))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.finish(self.body(inputs) + self.project(inputs))


def _resnet12(channels: int) -> list[nn.Module]:
    return [*map(ResNet12Block, (channels, 64, 160, 320), (64, 160, 320, 640)), nn.AdaptiveAvgPool2d(1)]
