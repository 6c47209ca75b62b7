"""EMNIST balanced (Cohen et al., 2017): 47 classes in MNIST's IDX format, with each image stored transposed."""

import gzip
import zipfile

import numpy as np

from shotcast.core.downloads import Published
from shotcast.research.pretraining.datasets.collection import Collection, Files

ARCHIVE = Published(  # TensorFlow Datasets lists this checksum for another address of NIST's
    "https://biometrics.nist.gov/cs_links/EMNIST/gzip.zip",
    561_753_746,
    "fb9bb67e33772a9cc0b895e4ecf36d2cf35be8b709693c3564cea2a019fcda8e",
)
_CHARACTERS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabdefghnqrt"
_TARGET = (2, 10, 11, 12, 13, 16, 18, 22, 25, 33, 34, 44)  # section 6.1 of the paper
_NAMES = np.array([f"{number:02} {character}" for number, character in enumerate(_CHARACTERS)])


def read(files: Files) -> Collection:
    with files.reading(ARCHIVE) as path, zipfile.ZipFile(path) as archive:

        def member(name: str, axes: int) -> np.ndarray:
            return _idx(gzip.decompress(archive.read(f"gzip/emnist-balanced-{name}-idx{axes}-ubyte.gz")), axes)

        # Test images come first, so that they are the ones measured when a target class is cut short.
        images = [member(f"{part}-images", 3) for part in ("test", "train")]
        numbers = [member(f"{part}-labels", 1) for part in ("test", "train")]
        if [part.shape for part in images] != [(len(part), 28, 28) for part in numbers]:
            raise ValueError("it does not hold one 28 x 28 image for each label")
        labels = _NAMES[np.concatenate(numbers)]
    return Collection(
        pixels=np.concatenate(images).transpose(0, 2, 1)[..., None],
        labels=labels,
        held_out=np.arange(len(labels)) < len(numbers[0]),
        target=tuple(_NAMES[list(_TARGET)].tolist()),
    )


def _idx(content: bytes, axes: int) -> np.ndarray:
    """Two zeros, 8 for unsigned bytes, the number of axes, each axis's length in four big-endian bytes, the values."""
    if content[:4] != bytes([0, 0, 8, axes]):
        raise ValueError("a member is not an IDX file of bytes")
    return np.frombuffer(content, np.uint8, offset=4 + 4 * axes).reshape(np.frombuffer(content, ">u4", axes, offset=4))
