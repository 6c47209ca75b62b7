"""CIFAR-FS (Bertinetto et al., 2019) and FC100 (Oreshkin et al., 2018), from CIFAR-100 (Krizhevsky, 2009).

The binary version is read, because the Python version is a pickle. Each record is a coarse label, a fine label, and
1,024 bytes each of red, green and blue, row by row.
"""

import tarfile
from pathlib import PurePosixPath

import numpy as np

from shotcast.core.downloads import Published
from shotcast.research.pretraining.datasets.collection import Collection, Files

ARCHIVE = Published(
    "https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz",
    168_513_733,
    "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec",
)
TARGET = {
    "cifar-fs": "baby bed bicycle chimpanzee fox leopard man pickup_truck plain poppy rocket rose snail sweet_pepper "
    "table telephone wardrobe whale woman worm",
    "fc100": "baby beaver bee beetle boy butterfly caterpillar cockroach dolphin fox girl man otter porcupine possum "
    "raccoon seal skunk whale woman",
}
VALIDATION = {
    "cifar-fs": "beaver beetle butterfly camel cattle crab crocodile flatfish lamp maple_tree motorcycle otter sea "
    "shark television tractor",
    "fc100": "bear camel cattle chimpanzee crab elephant hamster kangaroo leopard lion lobster mouse rabbit shrew "
    "snail spider squirrel tiger wolf worm",
}


def read(files: Files, split: str) -> Collection:
    with files.reading(ARCHIVE) as path, tarfile.open(path, "r:gz") as archive:
        members = {
            PurePosixPath(member.name).name: file.read() for member in archive if (file := archive.extractfile(member))
        }
        names = np.array(members["fine_label_names.txt"].decode().split())
        train, test = (np.frombuffer(members[name], np.uint8).reshape(-1, 3074) for name in ("train.bin", "test.bin"))
        records = np.concatenate([train, test])
        labels = names[records[:, 1]]
    return Collection(
        pixels=records[:, 2:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1),
        labels=labels,
        held_out=np.arange(len(records)) >= len(train),
        target=tuple(TARGET[split].split()),
        validation=tuple(VALIDATION[split].split()),
        photographs=True,
    )
