import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from shotcast import InputError
from shotcast.data.read.folders import scan_folder
from shotcast.data.read.images import depth_caveats, read_image
from shotcast.data.read.loading import read_either
from shotcast.data.rows import Layout

GREY = np.array([[0, 60, 120], [180, 240, 255]], np.uint8)
COLOUR = np.dstack([GREY, GREY[::-1], 255 - GREY])


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("rgb.PNG", Image.fromarray(COLOUR), COLOUR),
        ("grey.png", Image.fromarray(GREY), GREY),
        ("one-bit.png", Image.fromarray(GREY > 100), 255 * (GREY > 100)),
        ("palette.gif", Image.fromarray(COLOUR).quantize(), COLOUR),
        ("cmyk.tif", Image.fromarray(COLOUR).convert("CMYK"), COLOUR),
        ("sixteen.png", Image.fromarray(GREY.astype(np.uint16) * 257), GREY),
        ("sixteen.tiff", Image.fromarray(GREY.astype(">u2") * np.array(257, ">u2")), GREY),
        ("thirty-two.tiff", Image.fromarray(GREY.astype(np.int32)), GREY),
        ("ten.png", Image.fromarray(np.rint(GREY * (1023 / 255)).astype(np.uint16)), GREY),
        ("twelve.png", Image.fromarray(np.rint(GREY * (4095 / 255)).astype(np.uint16)), GREY),
        ("float.tiff", Image.fromarray(GREY.astype(np.float32) / 255), GREY),
        ("black-ink.png", Image.fromarray(np.dstack([0 * COLOUR, GREY])), 255 - GREY),
        ("grey-ink.png", Image.fromarray(np.dstack([0 * GREY, GREY])), 255 - GREY),
    ],
)
def test_every_mode_gives_the_picture_in_rgb(tmp_path, name, image, expected):
    image.save(tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name), np.broadcast_to(np.atleast_3d(expected), (2, 3, 3)))


def test_images_that_leave_bits_unused_get_a_caveat(tmp_path):
    for pixels, notes in ((GREY * np.uint16(4), 1), (COLOUR // 64, 1), (GREY * np.uint16(257), 0), (COLOUR, 0)):
        Image.fromarray(pixels).save(tmp_path / "a.png")
        assert (
            len(depth_caveats([tmp_path / "a.png"]))
            == len(read_either(tmp_path, Layout(labelled=None)).caveats)
            == notes
        )


def test_a_transparent_palette_entry_is_white(tmp_path):
    Image.fromarray(GREY).convert("P").save(tmp_path / "a.png", transparency=0)
    assert read_image(tmp_path / "a.png").getpixel((0, 0)) == (255, 255, 255)


def test_a_turned_photograph_comes_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(COLOUR)).save(tmp_path / "a.png", exif=exif)
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), COLOUR)


def png_claiming(side):
    file = io.BytesIO()
    Image.fromarray(GREY).save(file, "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + file.getvalue()[24:29]
    return file.getvalue()[:12] + header + struct.pack(">I", zlib.crc32(header)) + file.getvalue()[33:]


def test_unreadable_files_say_why(tmp_path):
    file = io.BytesIO()
    Image.effect_noise((64, 64), 50).save(file, "JPEG")
    cases = {
        b"": "an empty file",
        b"<html>": "not an image",
        file.getvalue()[:-300]: "cut short",
        png_claiming(50_000): "too many pixels",
    }
    for content, reason in cases.items():
        (tmp_path / "a.jpg").write_bytes(content)
        with pytest.raises(InputError, match=rf"a\.jpg: {reason}"):
            read_image(tmp_path / "a.jpg")
    with pytest.raises(InputError, match="no such file"):
        read_image(tmp_path / "absent.jpg")


def tree(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def test_hidden_and_system_files_are_ignored_and_the_rest_is_counted(tmp_path):
    tree(tmp_path, "猫/b.JPG", "猫/ä.Png", "cafe\u0301/a.webp", "猫/._b.JPG", "猫/Thumbs.db", ".git/a.png")
    tree(tmp_path, "__MACOSX/猫/b.JPG", "猫/.ipynb_checkpoints/b.png", "猫/c.heic", "loose.png", "void/.keep")
    (tmp_path / "猫" / "circle").symlink_to(tmp_path)
    folder = scan_folder(tmp_path)
    assert [path.name for path in folder.paths] == ["a.webp", "b.JPG", "ä.Png"]
    assert folder.labels == ["café", "猫", "猫"]
    assert [caveat.partition(": ")[2] for caveat in folder.caveats] == ["猫/c.heic.", "void.", "loose.png."]


def test_nested_folders(tmp_path):
    tree(tmp_path, "greek/01/a.png", "greek/02/a.png", "latin/01/a.png")
    assert scan_folder(tmp_path).labels == ["greek/01", "greek/02", "latin/01"]
    assert "--depth 1" in scan_folder(tmp_path).caveats[0]
    rows = read_either(tmp_path, Layout(depth=1, group="folder"))
    assert (rows.labels.tolist(), rows.groups.tolist()) == (["greek", "greek", "latin"], ["01", "02", "01"])
    assert rows.ids[0] == "greek/01/a.png" and not rows.caveats


def test_splits_are_pooled_but_a_class_named_train_is_a_class(tmp_path):
    folder = scan_folder(tree(tmp_path / "a", "train/cat/1.png", "train/dog/1.png", "Val/cat/1.png"))
    assert folder.labels == ["cat", "cat", "dog"] and "pooled" in folder.caveats[0]
    assert scan_folder(tree(tmp_path / "b", "train/1.png", "bus/1.png")).labels == ["bus", "train"]


def test_folders_with_no_classes(tmp_path):
    with pytest.raises(InputError, match="no class folder"):
        scan_folder(tree(tmp_path / "a", "1.png", "2.png"))
    with pytest.raises(InputError, match=r"no images.*notes\.txt"):
        scan_folder(tree(tmp_path / "b", "cat/notes.txt"))
