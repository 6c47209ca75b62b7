"""Layers are averaged over their positions, wherever they keep their rows and channels."""

import numpy as np
import pytest

from shotcast import InputError, embed
from shotcast.encoding.pooling import Pooling, first_output

torch = pytest.importorskip("torch")
timm = pytest.importorskip("timm")
nn = torch.nn


class Then(nn.Module):
    """A module of the user's own, which rearranges what its part gives."""

    def __init__(self, part, step):
        super().__init__()
        self.part, self.step = part, step

    def forward(self, batch):
        return self.step(self.part(batch))


def output_of(model, layer, batch):
    kept = []
    hook = model.get_submodule(layer).register_forward_hook(lambda *call: kept.append(first_output(call[2]).clone()))
    with hook, torch.no_grad():
        model.eval()(batch)
    return kept[-1]


def check(model, layer, batch, positions):
    """Both as the monitor pools, from one batch, and as `embed` does."""
    output = output_of(model, layer, batch)
    expected = output.mean(positions)
    np.testing.assert_allclose(Pooling(model, layer)(output, len(batch)), expected, atol=1e-5)
    emb = embed(batch, model, labels=np.arange(len(batch)) % 2, layer=layer or None, batch_size=len(batch))
    np.testing.assert_allclose(emb.features, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("layer", "positions"),
    [
        ("patch_embed.proj", (2, 3)),
        ("patch_embed", (1, 2)),
        ("layers.0", (1, 2)),  # 8 x 8 x 8
        ("layers.0.downsample", (1, 2)),
        ("layers.0.blocks.0.mlp", 1),
        ("layers.1", (1, 2)),
        ("norm", (1, 2)),
    ],
)
def test_swin(layer, positions):
    sizes = {"embed_dim": 8, "depths": (1, 1), "num_heads": (1, 2), "window_size": 4}
    check(timm.models.SwinTransformer(img_size=32, **sizes), layer, torch.randn(4, 3, 32, 32), positions)


@pytest.mark.parametrize("size", [(40, 40), (32, 48), (48, 40)])
@pytest.mark.parametrize(
    ("layer", "positions"),
    [
        ("stem.1", (2, 3)),
        ("stages.0.blocks.0", (2, 3)),
        ("stages.0.blocks.0.norm", (1, 2)),
        ("stages.0.blocks.0.mlp.act", (1, 2)),
        ("stages.1", (2, 3)),
    ],
)
def test_convnext_has_both_layouts_inside(layer, positions, size):
    model = timm.models.ConvNeXt(depths=(1, 1, 1, 1), dims=(8, 12, 16, 20), ls_init_value=1.0)
    check(model, layer, torch.randn(4, 3, *size), positions)


def test_a_swin_that_declares_nothing():
    from torchvision.models import SwinTransformer

    model = SwinTransformer([4, 4], 12, [1, 1], [1, 2], [4, 4])
    for layer, positions in {
        "features.0.1": (1, 2),
        "features.1": (1, 2),
        "features": (1, 2),
        "permute": (2, 3),
    }.items():
        check(model, layer, torch.randn(4, 3, 32, 32), positions)


@pytest.mark.parametrize(
    ("model", "shape", "positions"),
    [
        (nn.Sequential(nn.Conv1d(2, 5, 1), nn.ReLU()), (2, 9), 2),
        (nn.Conv1d(2, 4, 1), (2, 4), 2),
        (nn.Conv2d(2, 6, 1), (2, 6, 9), (2, 3)),
        (nn.Conv3d(2, 5, 1), (2, 3, 6, 7), (2, 3, 4)),
        (nn.LSTM(2, 3, batch_first=True, bidirectional=True), (4, 2), 1),
        (Then(nn.Conv1d(2, 5, 1), lambda x: x.mT), (2, 9), 1),
        (Then(nn.Conv2d(2, 5, 1), lambda x: x.permute(0, 2, 3, 1)), (2, 7, 7), (1, 2)),
        (Then(nn.Conv2d(2, 5, 1), lambda x: x.flatten(2).mT), (2, 1, 5), 1),
        (Then(nn.Conv2d(2, 5, 1), lambda x: torch.cat([x, x], 1)), (2, 5, 5), (2, 3)),
        (Then(nn.Linear(2, 5), lambda x: x.transpose(0, 1)), (9, 2), 0),
        (nn.MaxPool2d(2), (3, 8, 10), (2, 3)),
    ],
)
def test_layouts_that_the_widths_show(model, shape, positions):
    check(model, "", torch.randn(4, *shape), positions)


def tokens_first():
    blocks = nn.TransformerEncoderLayer(6, 2, 8)
    return Then(nn.Sequential(Then(nn.Linear(2, 6), lambda x: x.transpose(0, 1)), blocks), lambda x: x.mean(0))


@pytest.mark.parametrize("tokens", [4, 6, 9])
@pytest.mark.parametrize("layer", ["part.1", "part.1.linear1", "part.1.self_attn"])
def test_torchs_own_layers_declare_where_their_tokens_are(layer, tokens):
    check(tokens_first(), layer, torch.randn(4, tokens, 2), 0)


@pytest.mark.parametrize(("layer", "positions", "layout"), [("part.0", 0, "LNC"), ("part.0.part", 1, "NLC")])
def test_as_many_tokens_as_rows(layer, positions, layout):
    model, batch = tokens_first(), torch.randn(4, 4, 2)
    output, pooling = output_of(model, layer, batch), Pooling(model, layer)
    with pytest.raises(InputError, match=r"shape \(4, 4, 6\).*rows from its tokens.*output_fmt"):
        pooling(output, 4)

    emb = embed(batch, model, labels=[0, 1] * 2, layer=layer)  # which can try another batch, and so need not ask
    np.testing.assert_allclose(emb.features, output.mean(positions), atol=1e-5)
    pooling(output_of(model, layer, batch[:3]), 3)
    np.testing.assert_allclose(pooling(output, 4), output.mean(positions), atol=1e-5)
    model.get_submodule(layer).output_fmt = layout
    check(model, layer, batch, positions)


@pytest.mark.parametrize(
    ("model", "shape", "layout", "positions"),
    [
        (Then(nn.Conv2d(2, 5, 1), lambda x: x.permute(0, 2, 3, 1)), (2, 5, 5), "NHWC", (1, 2)),
        (Then(nn.Conv2d(2, 5, 1), lambda x: x.permute(0, 2, 3, 1)), (2, 6, 7), "NHWC", (1, 2)),
        (Then(nn.Conv1d(2, 5, 1), lambda x: x.mT), (2, 5), "NLC", 1),
        (Then(nn.Linear(2, 5), lambda x: x.mT), (9, 2), "NCL", 2),
        (timm.models.convnext.ConvNeXtBlock(5), (5, 5, 5), "NCHW", (2, 3)),
        (nn.Identity(), (7, 7, 3), "NHWC", (1, 2)),
    ],
)
def test_channels_that_could_be_either_axis_are_asked_about(model, shape, layout, positions):
    batch = torch.randn(4, *shape)
    with pytest.raises(InputError, match=f'channels from its positions.*"{layout}"'):
        embed(batch, model, labels=[0, 1] * 2)
    model.output_fmt = layout
    check(model, "", batch, positions)


def test_windows_are_not_taken_for_rows():
    model = timm.models.SwinTransformer(img_size=32, embed_dim=8, depths=(1,), num_heads=(1,), window_size=4)
    with pytest.raises(InputError, match=r"shape \(64, 16, 8\) for 16 examples"):
        embed(torch.randn(16, 3, 32, 32), model, labels=[0, 1] * 8, layer="layers.0.blocks.0.attn", batch_size=16)
