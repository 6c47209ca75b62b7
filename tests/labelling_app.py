"""Piles, encoders that need no torch, and the labelling app as a running command."""

import csv
import json
import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from small_models import WORDS, word_tokenizer

TOPICS = ("card", "cash", "late")
COLOURS = ("red", "green", "blue")


def texts(number, seed=0):
    """Each starts with its class. The number at the end is no word of the encoder's."""
    rng, others = np.random.default_rng(seed), [word for word in WORDS if word not in TOPICS]
    topics = rng.choice(TOPICS, number, p=[0.5, 0.3, 0.2])
    return [" ".join([topic] * 4 + [*rng.choice(others, 5), f"{seed}n{row}"]) for row, topic in enumerate(topics)]


def tagged_texts(number, seed=0):
    """Each has the words of its tags."""
    rng, others = np.random.default_rng(seed), [word for word in WORDS if word not in TOPICS]
    table = rng.random((number, 3)) < [0.5, 0.3, 0.3]
    words = ([*np.repeat(np.array(TOPICS)[line], 3), *rng.choice(others, 5)] for line in table)
    return [" ".join([*each, f"{seed}n{row}"]) for row, each in enumerate(words)]


def tags_of(text, known=TOPICS):
    return [tag for tag in known if tag in text.split()]


def word_counts(batch):
    """An encoder, with a little of each text's own, so that no two are copies."""
    own = [np.random.default_rng(list(text.encode())).normal(0, 0.3, len(WORDS)) for text in batch]
    return np.array([[text.split().count(word) for word in WORDS] for text in batch]) + own


def write_texts(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["text"], *([row] for row in rows)])
    return path


def write_pictures(folder, number):
    folder.mkdir()
    rng = np.random.default_rng(0)
    for row, colour in enumerate(rng.choice(3, number, p=[0.5, 0.3, 0.2])):
        pixels = rng.integers(0, 100, (4, 4, 3), np.uint8)
        pixels[..., colour] += 150
        Image.fromarray(pixels).resize((40, 32), Image.Resampling.NEAREST).save(folder / f"{row}.png")
    return folder


def _save_graph(folder, nodes, given, output, weights=()):
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    make = onnx.helper
    graph = make.make_graph(
        [make.make_node(*node) for node in nodes],
        "tiny",
        [make.make_tensor_value_info(*each) for each in given],
        [make.make_tensor_value_info(*output)],
        [onnx.numpy_helper.from_array(*each) for each in weights],
    )
    folder.mkdir()
    onnx.save(make.make_model(graph, ir_version=9, opset_imports=[make.make_opsetid("", 17)]), folder / "model.onnx")
    (folder / "config.json").write_text("{}")
    return folder


def save_text_encoder(folder):
    """The mean of one-hot words."""
    nodes = [("Gather", ["table", "input_ids"], ["last_hidden_state"])]
    given = [(name, 7, ["rows", "words"]) for name in ("input_ids", "attention_mask")]
    table = np.eye(len(WORDS) + 2, dtype=np.float32)
    _save_graph(folder, nodes, given, ("last_hidden_state", 1, ["rows", "words", len(table)]), [(table, "table")])
    word_tokenizer().save(str(folder / "tokenizer.json"))
    return folder


def save_picture_encoder(folder):
    """The pixels themselves."""
    nodes = [("Flatten", ["pixel_values"], ["image_embeds"])]
    _save_graph(folder, nodes, [("pixel_values", 1, ["rows", 3, 4, 4])], ("image_embeds", 1, ["rows", 48]))
    steps = {"image_processor_type": "ViTImageProcessor", "size": {"height": 4, "width": 4}, "resample": 2}
    steps |= {"do_resize": True, "do_rescale": True, "do_normalize": False}
    (folder / "preprocessor_config.json").write_text(json.dumps(steps))
    return folder


class Command:
    """`shotcast WORDS --no-browser`, for as long as its block lasts."""

    def __init__(self, folder, *words):
        self._folder, self._words = folder, [sys.executable, "-m", "shotcast", *map(str, words), "--no-browser"]

    def start(self, port=0):
        words = [*self._words, "--port", str(port)]
        self.process = subprocess.Popen(words, cwd=self._folder, stdout=subprocess.PIPE, text=True)
        self.address = self.process.stdout.readline().strip()
        assert self.address.startswith("http://127.0.0.1:")
        return self

    def stop(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        self.process.communicate()
        return self.process.returncode

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        if self.process.returncode is None:
            self.stop()
