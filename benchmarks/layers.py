"""What inner layers add to the classifier, and whether its figure allows for choosing among them.

python benchmarks/layers.py texts|pictures [--trials N] [--rows N ...]

Texts go through all-MiniLM-L6-v2 and pictures through ResNet-18. Accuracies are on the published test rows. The bias
is against other training rows, since a published test set need not be the same traffic.
"""

import csv

import numpy as np
import pools
from PIL import Image

import shotcast
from shotcast import Embeddings, FewShotClassifier

SETS = ("sentences/trec", "sentences/sst2", "sentences/emotion", "sentences/irony", "banking77")


def sentences(name, split, most):
    with open(pools.data_folder() / name / f"{split}.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))[1:]
    texts, labels = zip(*(rows[row] for row in np.random.default_rng(0).permutation(len(rows))[:most]), strict=True)
    return shotcast.embed(texts, pools.TEXT_MODELS[""], labels=labels, layer="auto")


def compare(name, train, test, options, rng):
    for rows in (each for each in options.rows if each < len(train)):
        found = []
        for _ in range(options.trials):
            drawn, rest = map(train.take, np.split(rng.permutation(len(train)), [rows]))
            mixed, last = FewShotClassifier().fit(drawn), FewShotClassifier().fit(drawn.features, drawn.labels)
            shuffled = Embeddings.of(drawn.dataset.labelled(drawn.rows, rng.permutation(drawn.labels), drawn.roles))
            noise, scored = FewShotClassifier().fit(shuffled).measured_, test or rest
            bias, true = mixed.measured_.accuracy - (true := mixed.score(rest)), true in mixed.measured_.interval
            both = last.score(scored.features, scored.labels), mixed.score(scored)
            found.append((*both, both[1] - both[0], bias, true, noise.accuracy, noise.guessing))
        print(
            "{}, {} rows: last layer {:.1f}, default {:.1f} ({:+.1f}); bias {:+.1f}, held {:.0f}%; shuffled labels "
            "{:.1f}, guessing {:.1f}".format(name, rows, *100 * np.mean(found, axis=0)),
            flush=True,
        )


def texts(options, rng):
    for name in SETS:
        compare(name, sentences(name, "train", 3000), sentences(name, "test", 2000), options, rng)


def tiles(path, size):
    sheet = np.asarray(Image.open(path).convert("RGB"))
    return sheet.reshape(len(sheet) // size, size, -1, size, 3).swapaxes(1, 2)


def pictures(options, rng):
    data = pools.data_folder()
    sheets = rng.choice(sorted((data / "cifar100").glob("*.jpg")), 10, replace=False)
    alphabets = rng.choice(sorted((data / "omniglot" / "evaluation").glob("*.png")), 10, replace=False)
    for name, paths, size in (("CIFAR-100, 10 classes", sheets, 32), ("Omniglot, 10 alphabets", alphabets, 105)):
        images = [rng.permutation(tiles(path, size).reshape(-1, size, size, 3))[:100] for path in paths]
        labels = np.repeat([path.stem for path in paths], 100)
        emb = shotcast.embed(list(np.concatenate(images)), "timm/resnet18.a1_in1k", labels=labels, layer="auto")
        compare(name, emb, None, options, rng)


if __name__ == "__main__":
    pools.run(__doc__, {texts: 8, pictures: 5}, rows=[128, 512])
