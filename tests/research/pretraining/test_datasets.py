"""Each reader on files written byte by byte from its format's description."""

import gzip
import io
import json
import struct
import tarfile
import zipfile

import numpy as np
import pytest
from PIL import Image
from tiny import tiny_recipe

from shotcast import InputError
from shotcast.pretraining import make_recipe
from shotcast.research.pretraining.datasets import cifar, load_dataset

NAMED = sorted(
    {name for table in (cifar.TARGET, cifar.VALIDATION) for names in table.values() for name in names.split()}
)
CIFAR_NAMES = sorted(NAMED + [f"other_{number}" for number in range(100 - len(NAMED))])


def cifar_value(label, index, channel, row, column):
    return (label + 31 * index + 83 * channel + 7 * row + column) % 256


def write_cifar(folder, cut=0):
    """<1 x coarse label><1 x fine label><3072 x pixel>: red, green, then blue, each in row-major order."""

    def records(indices):
        planes = np.indices((3, 32, 32))
        return b"".join(
            bytes([label // 5, label]) + cifar_value(label, index, *planes).astype(np.uint8).tobytes()
            for index in indices
            for label in reversed(range(100))
        )

    names = "\n".join(CIFAR_NAMES).encode() + b"\n\n"
    members = {"fine_label_names.txt": names, "train.bin": records([0, 1, 2])[cut:], "test.bin": records([3, 4])}
    with tarfile.open(folder / "cifar-100-binary.tar.gz", "w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(f"cifar-100-binary/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


@pytest.mark.parametrize(("name", "sizes"), [("cifar-fs", (64, 16, 20)), ("fc100", (60, 20, 20))])
def test_cifar(tmp_path, name, sizes):
    write_cifar(tmp_path)
    found = load_dataset(make_recipe(dataset=name, validate=True), tmp_path)
    assert tuple(len(part.classes) for part in (found.source_train, found.validation, found.target)) == sizes
    row, column, channel = np.indices((32, 32, 3))
    for part, indices in ((found.source_train, [0, 1, 2]), (found.source_test, [3, 4]), (found.target, range(5))):
        label = CIFAR_NAMES.index(part.classes[3])
        expected = [cifar_value(label, index, channel, row, column) for index in indices]
        np.testing.assert_array_equal(part.pixels[part.codes == 3], expected)
    assert found.flip
    assert "not the published file" in found.caveats[0]
    assert load_dataset(make_recipe(dataset=name, size=16), tmp_path).target.pixels.shape == (100, 16, 16, 3)


def test_the_cifar_splits_are_the_published_ones(data):
    splits = json.loads((data / "cifar100" / "splits.json").read_text())
    for name in ("cifar-fs", "fc100"):
        assert (cifar.TARGET[name].split(), cifar.VALIDATION[name].split()) == (
            splits[name]["test"],
            splits[name]["val"],
        )


def test_files_that_are_missing_or_not_in_the_format_say_so(tmp_path):
    recipe = make_recipe(dataset="cifar-fs")
    with pytest.raises(InputError, match=r"There is no .*cifar-100-binary.tar.gz. Save https"):
        load_dataset(recipe, tmp_path)
    write_cifar(tmp_path, cut=7)
    with pytest.raises(InputError, match="not in the published format"):
        load_dataset(recipe, tmp_path)
    for name, file in {
        "cifar-fs": cifar.ARCHIVE.name,
        "emnist": "gzip.zip",
        "omniglot": "images_background.zip",
    }.items():
        (tmp_path / file).write_text("<html>Not found</html>")
        with pytest.raises(InputError, match="not in the published format") as refusal:
            load_dataset(make_recipe(dataset=name), tmp_path)
        assert "\n" not in str(refusal.value)


def test_emnist(tmp_path):
    """IDX: the magic numbers 2051 and 2049, then big-endian sizes. EMNIST's images run column by column."""
    upright = np.random.default_rng(0).integers(0, 256, (5, 47, 28, 28), np.uint8)
    with zipfile.ZipFile(tmp_path / "gzip.zip", "w") as archive:
        for part, pictures in (("train", upright[:3]), ("test", upright[3:])):
            rows = 47 * len(pictures)
            pixels = b"".join(picture.tobytes(order="F") for picture in pictures.reshape(rows, 28, 28))
            labels = struct.pack(">II", 2049, rows) + bytes(range(47)) * len(pictures)
            stem = f"gzip/emnist-balanced-{part}"
            archive.writestr(f"{stem}-labels-idx1-ubyte.gz", gzip.compress(labels))
            archive.writestr(
                f"{stem}-images-idx3-ubyte.gz", gzip.compress(struct.pack(">4I", 2051, rows, 28, 28) + pixels)
            )
    found = load_dataset(make_recipe(dataset="emnist"), tmp_path)
    assert [int(name[:2]) for name in found.target.classes] == [2, 10, 11, 12, 13, 16, 18, 22, 25, 33, 34, 44]
    assert (len(found.source_train.classes), found.source_train.classes[-1], found.flip) == (35, "46 t", False)
    np.testing.assert_array_equal(found.source_train.pixels[found.source_train.codes == 34, ..., 0], upright[:3, 46])
    np.testing.assert_array_equal(found.source_test.pixels[found.source_test.codes == 34, ..., 0], upright[3:, 46])


def test_omniglot(tmp_path):
    """One-bit drawings of 105 x 105, black on white, as SET/ALPHABET/characterNN/NNNN_NN.png."""
    for part, alphabets in (("background", ["Greek", "Malay_(Jawi_-_Arabic)"]), ("evaluation", ["Tengwar"])):
        with zipfile.ZipFile(tmp_path / f"images_{part}.zip", "w") as archive:
            archive.writestr(f"images_{part}/.DS_Store", "")
            for alphabet in alphabets:
                archive.mkdir(f"images_{part}/{alphabet}")
                for character, drawer in np.ndindex(5, 20):
                    drawing = Image.new("1", (105, 105), 1)
                    drawing.paste(0, (0, 0, 5 * (drawer + 1), 30))
                    name = f"images_{part}/{alphabet}/character{character + 1:02}/0394_{drawer + 1:02}.png"
                    with archive.open(name, "w") as file:
                        drawing.save(file, "PNG")
    found = load_dataset(make_recipe(dataset="omniglot"), tmp_path)
    assert found.source_train.classes[5] == "Malay_(Jawi_-_Arabic)/character01"
    assert found.target.classes == tuple(f"Tengwar/character0{number}" for number in range(1, 6))
    assert [len(part.codes) for part in (found.source_train, found.source_test, found.target)] == [170, 30, 100]
    ink = found.target.pixels[:20].mean(axis=(1, 2, 3)) / 255
    np.testing.assert_allclose(ink, 5 * np.arange(1, 21) * 30 / 105**2, atol=0.01)
    assert (found.target.pixels[19, 2, 20, 0], found.target.pixels[19, 20, 2, 0]) == (255, 0)


def test_mini_imagenet(tmp_path):
    root, recipe = tmp_path / "mini-imagenet", make_recipe(dataset="mini-imagenet", ways=2, validate=True)
    with pytest.raises(InputError, match=r"cannot be downloaded.*Put its images in"):
        load_dataset(recipe, tmp_path)
    (root / "images").mkdir(parents=True)
    for part, classes in (("train", [1, 2, 3]), ("val", [4, 5]), ("test", [6, 7])):
        rows = [(f"n0{number:07}{index:08}.jpg", number) for number in classes for index in range(6)]
        (root / f"{part}.csv").write_text("filename,label\n" + "".join(f"{name},{name[:9]}\n" for name, _ in rows))
        for name, number in rows:
            Image.new("RGB", (120, 90), (30 * number, 0, 200)).save(root / "images" / name)
    found = load_dataset(recipe, tmp_path)
    assert (found.target.classes, found.validation.classes) == (("n00000006", "n00000007"), ("n00000004", "n00000005"))
    assert (found.source_train.pixels.shape, len(found.source_test.codes)) == ((12, 84, 84, 3), 6)
    np.testing.assert_allclose(found.target.pixels[-1, 40, 40], (210, 0, 200), atol=3)
    (root / "images" / name).unlink()
    with pytest.raises(InputError, match=f"lacks 1 listed image: {name}"):
        load_dataset(make_recipe(dataset="mini-imagenet", size=32), tmp_path)


def test_glyphs_are_many_distinct_classes():
    found = load_dataset(make_recipe(validate=True))
    parts = (found.source_train, found.validation, found.target)
    assert [len(part.classes) for part in parts] == [300, 50, 200]
    assert len({name for part in parts for name in part.classes}) == 550
    assert len({picture.tobytes() for picture in found.target.pixels}) == 200 * 32


def test_a_folder_is_split_by_seed_or_by_name(images):
    first, again, other = (
        load_dataset(tiny_recipe(images, **change)) for change in ({}, {"seed": 1}, {"split_seed": 1})
    )
    assert first.target.classes == again.target.classes != other.target.classes
    assert not set(first.target.classes) & set(first.source_train.classes)
    assert not {p.tobytes() for p in first.source_train.pixels} & {p.tobytes() for p in first.source_test.pixels}
    named = load_dataset(tiny_recipe(images, target=["class03", "class01"], ways=2))
    assert (named.target.classes, len(named.source_train.classes)) == (("class01", "class03"), 8)


def test_smaller_source_subsets_lie_inside_larger_ones(images):
    def subset(size, seed):
        return frozenset(load_dataset(tiny_recipe(images, source_classes=size, seed=seed)).source_train.classes)

    assert subset(2, 0) < subset(3, 0) < subset(5, 0)
    assert len({subset(2, seed) for seed in range(4)}) > 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"source_classes": 6}, "has only 5"),
        ({"target": ["class01", "clas02"]}, "lacks: clas02"),
        ({"ways": 6}, "5 target classes, and this recipe needs 6"),
        ({"select": "validation"}, "0 validation classes"),
        ({"dataset": "cifar"}, "There is no folder .* or one of glyphs"),
    ],
)
def test_a_split_that_cannot_work_is_refused(images, change, message):
    with pytest.raises(InputError, match=message):
        load_dataset(tiny_recipe(images, **change))
