"""`embed`, from files on disk, against the bare model on batches that are ready in memory.

    python benchmarks/embedding_speed.py

`embed` starts from an empty cache, and its time covers listing, hashing, decoding, preprocessing, the forward pass and
writing the cache; the time to load the model is taken off, as it is for the bare model. The bare model gets the fastest
of several batch sizes and memory layouts. The two take turns, and each keeps its best round. The features of both are
compared as well.
"""

import argparse
import csv
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import timm
import torch
import transformers
from embedding_tiles import write_tiles
from PIL import Image
from pools import data_folder
from sentence_transformers import SentenceTransformer

import shotcast
from shotcast.data.modality import modality_of
from shotcast.encoding.encoder import Options
from shotcast.encoding.models import as_model


def timm_model(name, paths):
    """Each library's documented usage: a way to run the model, and ways to batch its inputs."""
    model = timm.create_model(name.removeprefix("timm/"), pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    pixels = torch.stack([transform(Image.open(path)) for path in paths])
    for layout in (torch.contiguous_format, torch.channels_last):
        network = timm.create_model(name.removeprefix("timm/"), pretrained=True, num_classes=0).eval()
        network.to(memory_format=layout)
        for size in (4, 32):
            yield f"{size} a batch, {layout}", network, pixels.contiguous(memory_format=layout).split(size), slice(None)


def transformers_model(name, paths):
    model, processor = (
        transformers.AutoModel.from_pretrained(name),
        transformers.AutoImageProcessor.from_pretrained(name),
    )
    pixels = processor(images=[Image.open(path) for path in paths], return_tensors="pt")["pixel_values"]
    for size in (4, 32):
        yield f"{size} a batch", lambda batch: model(batch).pooler_output, pixels.split(size), slice(None)


def sentence_model(name, texts):
    model = SentenceTransformer(name, device="cpu").eval()
    order = np.argsort([len(ids) for ids in model.tokenizer(list(texts))["input_ids"]])
    for size in (32, 128):
        batches = [model.preprocess([texts[row] for row in order[at : at + size]]) for at in range(0, len(texts), size)]
        yield f"{size} a batch, sorted by tokens", lambda b: model(dict(b))["sentence_embedding"], batches, order


MODELS = {
    "timm/resnet18.a1_in1k": (timm_model, 600),
    "timm/resnet50.a1_in1k": (timm_model, 300),
    "facebook/dinov2-small": (transformers_model, 100),
    "sentence-transformers/all-MiniLM-L6-v2": (sentence_model, 3080),
    "sentence-transformers/all-mpnet-base-v2": (sentence_model, 616),
}


def timed(clock, work):
    start = clock()
    result = work()
    return clock() - start, result


def bare(model, batches):
    with torch.inference_mode():
        return torch.cat([model(batch) for batch in batches]).numpy()


def fastest(setups, clock):
    def cells(batches):
        """Pixels, or tokens with their padding, of which a large batch of texts has more."""
        return sum((batch if torch.is_tensor(batch) else batch["input_ids"]).numel() for batch in batches)

    def expected_seconds(setup):
        _, model, batches, _ = setup
        some = batches[len(batches) // 2 :][: max(1, len(batches) // 10)]
        bare(model, some[:1])
        seconds, _ = timed(clock, lambda: bare(model, some))
        return seconds * cells(batches) / cells(some)

    return min(setups, key=expected_seconds)


def write_input(folder, modality, rows):
    if modality == "image":
        write_tiles(folder / "tiles", max(1, rows // 100))
        return folder / "tiles", sorted((folder / "tiles").glob("*/*.png"))
    with open(data_folder() / "banking77" / "test.csv", newline="", encoding="utf-8") as file:
        header, *records = csv.reader(file)
    records = records[:: max(1, len(records) // rows)]
    with open(folder / "texts.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *records])
    return folder / "texts.csv", [text for text, _ in records]


def report(name, folder, rounds, scale, clock):
    setups, rows = MODELS[name]
    modality = "text" if setups is sentence_model else "image"
    path, examples = write_input(folder, modality, int(rows * scale))
    setup, model, batches, order = fastest(setups(name, examples), clock)
    times = []
    for number in range(rounds):
        os.environ["SHOTCAST_CACHE"] = str(folder / f"cache{number}")
        loading, _ = timed(clock, lambda: as_model(name, modality_of(modality), Options()).load())
        ours, emb = timed(clock, lambda: shotcast.embed(path, name, device="cpu"))
        theirs, expected = timed(clock, lambda: bare(model, batches))
        times.append((loading, ours, theirs))
    again, _ = timed(clock, lambda: shotcast.embed(path, name, device="cpu"))
    loading, ours, theirs = np.min(times, axis=0)
    print(
        f"{name}: {len(emb) / (ours - loading):.1f} a second, bare {len(emb) / theirs:.1f} ({setup}), "
        f"ratio {theirs / (ours - loading):.2f}; loading {loading:.1f} s, second run {again:.2f} s; "
        f"{len(emb):,} rows, largest difference {np.abs(emb.features[order] - expected).max():.1e}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=", ".join(MODELS))
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on the number of rows")
    parser.add_argument("--cpu-time", action="store_true", help="count every thread's CPU time, for a busy machine")
    arguments = parser.parse_args()
    transformers.logging.disable_progress_bar()
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads")
    for name in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            clock = time.process_time if arguments.cpu_time else time.perf_counter
            report(name, Path(folder), arguments.rounds, arguments.scale, clock)
