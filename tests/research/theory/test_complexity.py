"""C(f) against explicit matrices, which autograd supplies."""

import math

import pytest

from shotcast import InputError, theory

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional


def seeded(module):
    generator = torch.Generator().manual_seed(0)
    for name, values in module.state_dict().items():
        if values.is_floating_point():
            noise = torch.randn(values.shape, generator=generator)
            values.copy_(noise.abs() + 0.2 if name.endswith("running_var") else noise)
    return module.double().eval()


def explicit(layers, shape, biased):
    """C(f) of `layers` with a ReLU between each two, from each one's matrix and its value at zero."""
    values, complexity = torch.zeros(1, *shape, dtype=torch.float64), 1.0
    for layer in layers:
        matrix = torch.autograd.functional.jacobian(layer, values, vectorize=True).reshape(-1, values.numel())
        bias = layer(values).detach()
        matrix, values = torch.cat([matrix, bias.reshape(-1, 1)], dim=1), torch.zeros_like(bias)
        complexity *= matrix.norm(dim=1).max() if layer is layers[-1] else (matrix.norm() ** 2 + biased).sqrt()
    return float(complexity)


def agree(layers, shape, biased):
    network = seeded(nn.Sequential(*[part for layer in layers for part in (layer, nn.ReLU())][:-1]))
    measured = theory.measure_network(network, input_shape=shape, input_norm=3)
    assert measured.complexity == pytest.approx(explicit(layers, shape, biased), rel=1e-10)
    assert measured.depth == len(layers)
    assert measured.input_norm == pytest.approx(math.sqrt(10) if biased else 3)
    return network, measured


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        *({"stride": stride, "padding": padding} for stride in (1, 2, 3) for padding in (0, 1, 2)),
        {"stride": (2, 1), "padding": (0, 3), "dilation": (1, 2)},
        {"padding": "same", "dilation": 2},
        {"padding": 1, "groups": 2},
        {"padding": 1, "padding_mode": "reflect"},
        {"padding": 2, "padding_mode": "circular", "stride": 2},
    ],
    ids=str,
)
def test_a_convolution_has_the_norm_of_its_matrix(options, bias):
    agree([nn.Conv2d(2, 4, (3, 2), bias=bias, **options), nn.Flatten()], (2, 7, 6), bias)


@pytest.mark.parametrize(
    "build",
    [
        lambda: [nn.Sequential(nn.Conv2d(2, 3, 3, padding=1), nn.BatchNorm2d(3)), nn.AdaptiveAvgPool2d(1)],
        lambda: [nn.Conv2d(2, 3, 3), nn.Sequential(nn.BatchNorm2d(3), nn.Conv2d(3, 2, 3, padding=1)), nn.Flatten()],
        lambda: [nn.Conv2d(2, 3, 1), nn.Sequential(nn.AvgPool2d(2), nn.Flatten(), nn.Dropout(), nn.Linear(27, 4))],
        lambda: [nn.Conv2d(2, 3, 1), nn.Sequential(nn.AvgPool2d(3, 2, 1), nn.Conv2d(3, 2, 2))],
        lambda: [nn.Sequential(nn.Conv2d(2, 3, 3), nn.AvgPool2d(2)), nn.AdaptiveAvgPool2d(1)],
        lambda: [nn.Conv2d(2, 3, 1), nn.AdaptiveAvgPool2d(4)],
        lambda: [nn.Sequential(nn.Flatten(), nn.Linear(84, 5), nn.Linear(5, 3), nn.BatchNorm1d(3, affine=False))],
        lambda: [nn.Sequential(nn.Flatten(2), nn.Conv1d(2, 3, 4, stride=3, padding=2)), nn.Linear(15, 2)],
    ],
)
def test_whatever_lies_between_two_relus_is_one_layer(build):
    network, measured = agree(build(), (2, 7, 6), biased=True)
    inputs = 3 * F.normalize(torch.randn(50, 84, generator=torch.Generator().manual_seed(1))).double()
    features = network(inputs.reshape(50, 2, 7, 6)).flatten(1)
    assert features.shape[1] == measured.dimensions
    assert features.abs().max() <= measured.complexity * measured.input_norm


class Written(nn.Module):
    def __init__(self, ending):
        super().__init__()
        self.conv, self.ending = nn.Conv2d(2, 2, 3, padding=1, bias=False), ending

    def forward(self, images):
        return self.ending(images, F.relu(self.conv(images), inplace=True))


@pytest.mark.parametrize(
    "ending",
    [
        lambda _, hidden: hidden.mean(dim=(2, 3)),
        lambda _, hidden: torch.flatten(F.adaptive_avg_pool2d(hidden, 1), 1),
        lambda _, hidden: F.avg_pool2d(hidden.relu(), 4).view(hidden.size(0), -1),
    ],
)
def test_a_forward_method_of_functions_is_followed(ending):
    network = seeded(Written(ending))
    measured = theory.measure_network(network, input_shape=(2, 4, 4), input_norm=1)
    assert (measured.depth, measured.dimensions, measured.input_norm) == (2, 2, 1)
    assert measured.complexity == pytest.approx(explicit([network.conv, nn.Flatten()], (2, 4, 4), False) / 4)


class Standardized(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.zeros(2))
        self.spread = nn.Parameter(torch.ones(2))

    def forward(self, images):
        return 3 * (images - self.mean[:, None, None]) / self.spread[:, None, None]


def test_arithmetic_with_constants_folds_into_the_layer():
    agree([nn.Sequential(Standardized(), nn.Conv2d(2, 3, 3, padding=1, bias=False)), nn.Flatten()], (2, 5, 4), True)


def test_a_deep_network_overflows_into_the_logarithm_and_is_left_as_it_was():
    layer = nn.Linear(2, 2, bias=False)
    nn.init.constant_(layer.weight, 2.0**20)
    measured = theory.measure_network(nn.Sequential(*[layer, nn.ReLU()] * 60), input_shape=(2,), input_norm=1)
    assert (measured.complexity, measured.depth) == (math.inf, 61)
    assert measured.log_complexity == pytest.approx(60 * 21 * math.log(2))
    assert layer.weight.dtype == torch.float32
    assert (layer.weight == 2.0**20).all()


def hooked():
    layer = nn.Conv2d(2, 2, 1)
    layer.register_forward_hook(lambda *arguments: 100 * arguments[-1])
    return nn.Sequential(layer)


def diverged():
    layer = nn.Conv2d(2, 2, 1)
    nn.init.constant_(layer.weight, math.nan)
    return layer


@pytest.mark.parametrize(
    ("build", "named"),
    [
        (lambda: nn.Sequential(nn.Conv2d(2, 2, 1), nn.ReLU(), nn.MaxPool2d(2)), r"^Layer 2 \(MaxPool2d\)"),
        (lambda: nn.Sequential(nn.LayerNorm(4)), "LayerNorm"),
        (lambda: nn.LeakyReLU(), "LeakyReLU"),
        (lambda: nn.BatchNorm2d(2), "training mode"),
        (lambda: nn.Sequential(nn.Flatten(), nn.BatchNorm1d(32)), "training mode"),
        (lambda: nn.BatchNorm2d(2, track_running_stats=False).eval(), "BatchNorm2d"),
        (lambda: Written(lambda images, hidden: images + hidden), "skip connection"),
        (lambda: Written(lambda images, _: images.relu()), "branch"),
        (lambda: Written(lambda images, _: images), "last layer's output"),
        (lambda: Written(lambda _, hidden: F.normalize(hidden)), "normalize"),
        (lambda: Written(lambda _, hidden: hidden * hidden), "mul"),
        (lambda: Written(lambda _, hidden: 1 / hidden), "truediv"),
        (lambda: Written(lambda _, hidden: hidden if hidden.sum() > 0 else -hidden), "Cannot follow"),
        (lambda: nn.Linear(5, 2), r"shape \(2, 4, 4\)"),
        (hooked, "hook"),
        (diverged, "NaN"),
        (lambda: "resnet18", "torch module"),
    ],
)
def test_what_the_theorem_does_not_cover_is_refused_by_name(build, named):
    with pytest.raises(InputError, match=named):
        theory.measure_network(build(), input_shape=(2, 4, 4), input_norm=1)
