"""Image preprocessing with no torch, against the libraries' own."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as some
from PIL import Image
from small_models import save_timm, save_transformers

from shotcast import InputError, embed
from shotcast.encoding.pixels import of_processor, pixels_of, to_pixels

timm = pytest.importorskip("timm")
hf = pytest.importorskip("transformers")

SIZES = some.tuples(some.integers(5, 90), some.integers(5, 90))
COLOURS = {"mean": (0.4, 0.5, 0.6), "std": (0.2, 0.3, 0.25)}


def noise(width, height):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))


@given(SIZES, some.sampled_from([0.875, 0.95, 1.0]), some.sampled_from(["center", "squash"]), some.booleans())
def test_timm(size, share, mode, cubic):
    config = {"input_size": (3, 32, 32 if mode == "center" else 24), "crop_pct": share, "crop_mode": mode, **COLOURS}
    config["interpolation"] = "bicubic" if cubic else "bilinear"
    found = pixels_of({"library": "timm", "preprocessing": config})(noise(*size))
    np.testing.assert_allclose(found, timm.data.create_transform(**config)(noise(*size)), atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("ViT", {"size": {"height": 32, "width": 24}}),
        ("ViT", {"size": {"height": 32, "width": 24}, "do_rescale": False, "do_normalize": False}),
        ("Bit", {"size": {"shortest_edge": 37}, "crop_size": {"height": 32, "width": 30}}),
        ("ConvNext", {"size": {"shortest_edge": 32}}),
        ("ConvNext", {"size": {"shortest_edge": 384}}),
        ("Levit", {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 30}}),
        ("EfficientNet", {"size": {"height": 32, "width": 24}, "image_std": COLOURS["std"]}),
        ("EfficientNet", {"rescale_offset": True, "rescale_factor": 1 / 127.5, "include_top": False}),
        ("EfficientNet", {"rescale_offset": True, "do_normalize": False, "do_center_crop": True}),
        *(
            (kind, {})
            for kind in ("Beit", "Blip", "ChineseCLIP", "CLIP", "DeiT", "MobileNetV1", "MobileNetV2", "Siglip")
        ),
    ],
)
@pytest.mark.parametrize("size", [(50, 41), (19, 64)])
def test_transformers(kind, options, size):
    processor = getattr(hf, f"{kind}ImageProcessorPil")(**options)
    found = of_processor(json.loads(processor.to_json_string()))(noise(*size))
    np.testing.assert_allclose(found, processor(noise(*size))["pixel_values"][0], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(("channels", "inverted"), [(1, True), (3, False)])
def test_a_training_run(channels, inverted):

    inputs = {"channels": channels, "size": 16, "inverted": inverted}
    expected = to_pixels(noise(50, 41), **inputs).transpose(2, 0, 1) / 255
    np.testing.assert_allclose(pixels_of({"networks": [], **inputs})(noise(50, 41)), expected, atol=1e-6)


def test_steps_that_are_not_known_are_refused():
    with pytest.raises(InputError, match="longest_edge"):
        of_processor({"size": {"shortest_edge": 800, "longest_edge": 1333}})
    with pytest.raises(InputError, match="PoolFormerImageProcessor, whose steps"):
        of_processor(json.loads(hf.PoolFormerImageProcessorPil().to_json_string()))
    with pytest.raises(InputError, match="does not state its image_mean, image_std"):
        of_processor({"image_processor_type": "ViTImageProcessor", "size": {"height": 8, "width": 8}, "resample": 2})
    with pytest.raises(InputError, match="'border'"):
        pixels_of({"library": "timm", "preprocessing": {"input_size": (3, 8, 8), "crop_mode": "border"}})


@pytest.mark.parametrize("library", ["timm", "transformers"])
def test_a_long_strip_is_not_scaled_up_whole(tmp_path, monkeypatch, library):
    from torchvision.transforms.v2 import functional

    if library == "timm":
        save_timm(tmp_path)
    else:
        processor = hf.BitImageProcessor(size={"shortest_edge": 36}, crop_size={"height": 32, "width": 32})
        processor.save_pretrained(save_transformers(tmp_path, "dinov2"))
    sizes = []

    def noted(resize):
        return lambda image, size, *rest, **options: sizes.append(max(size)) or resize(image, size, *rest, **options)

    monkeypatch.setattr(Image.Image, "resize", noted(Image.Image.resize))
    monkeypatch.setattr(functional, "resize", noted(functional.resize))
    wide = noise(20_000, 1)
    strips = [wide, wide.crop((9_990, 0, 10_010, 1))]
    emb = embed(
        [*strips, *(strip.transpose(Image.Transpose.TRANSPOSE) for strip in strips)], tmp_path, labels=[0, 1] * 2
    )
    assert 32 < max(sizes) < 2000
    np.testing.assert_allclose(emb.features[::2], emb.features[1::2], atol=1e-5)  # the middle is all that is seen
