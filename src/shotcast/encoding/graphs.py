"""An ONNX graph as an encoder, run by ONNX Runtime with no torch."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shotcast.core.errors import InputError, MissingExtraError, listing, require
from shotcast.core.files import damaged
from shotcast.encoding.batches import cores
from shotcast.encoding.encoder import Encoder, Graph, gist, prompted

# A batch holds texts of one length, so there is no padding to leave out.
POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": lambda vectors: vectors,
    "cls": lambda states: states[:, 0],
    "lasttoken": lambda states: states[:, -1],
    "max": lambda states: states.max(axis=1),
    "mean": lambda states: states.mean(axis=1) if states.ndim == 3 else states.mean(axis=(2, 3)),
}
_TYPES = {"tensor(int32)": np.int32, "tensor(int64)": np.int64, "tensor(bool)": bool, "tensor(float16)": np.float16}


def runtime(purpose: str = "An ONNX encoder") -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # its builds report to their maker unless told before import
    return require("onnxruntime", extra="onnx", purpose=purpose)


def open_session(path: Path) -> Any:
    library = runtime()
    options = library.SessionOptions()
    threads = os.environ.get("OMP_NUM_THREADS", "")  # what torch and NumPy go by
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else cores()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # between calls, leave the cores to others
    options.log_severity_level = 4  # failures are raised, and need no second report
    try:
        return library.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # the library's errors have no base class of their own
        raise InputError(
            f"Cannot load {path}: {gist(error)}. Check that its files are whole, and onnxruntime up to date."
        ) from error


def read_tokenizer(path: Path) -> Any:
    library = require("tokenizers", extra="onnx", purpose="An ONNX encoder of texts")
    if not library.__version__.startswith("0."):
        raise MissingExtraError(
            f'An ONNX encoder cannot use tokenizers {library.__version__}. Run: pip install "tokenizers<1"'
        )
    try:
        return library.Tokenizer.from_file(str(path))
    except Exception as error:  # it raises nothing narrower
        raise damaged(path, gist(error)) from error


def graph_encoder(
    graph: Graph, session: Any, *, tokenizer: Any = None, prompt: str | None = None, **described: Any
) -> Encoder:
    types = {each.name: _TYPES.get(each.type, np.float32) for each in session.get_inputs()}
    one_at_a_time = session.get_inputs()[0].shape[:1] == [1]

    def run(inputs: dict[str, np.ndarray], rows: slice) -> np.ndarray:
        return session.run([graph.output], {name: inputs[name][rows].astype(types[name]) for name in types})[0]

    def forward(batch: Any) -> np.ndarray:
        inputs = batch if isinstance(batch, dict) else {next(iter(types)): batch}
        if unknown := [name for name in types if name not in inputs]:
            raise InputError(f"{graph.path} also takes {listing(unknown)}. Give the ONNX file of an encoder alone.")
        size = len(next(iter(inputs.values())))
        step = 1 if one_at_a_time else size
        try:
            states = np.concatenate([run(inputs, slice(start, start + step)) for start in range(0, size, step)])
        except Exception as error:
            raise InputError(
                f"{graph.path} does not run on these examples: {gist(error)}. "
                "It has to be exported for any number of tokens, and for one example or any number."
            ) from error
        features = POOLINGS[graph.pooling](states.astype(np.float32, copy=False))
        if graph.normalize:
            return features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-12)
        return features

    encoder = Encoder(forward=forward, prepare=graph.pixels, tokenizer=tokenizer, graph=graph, **described)
    if tokenizer is None:
        return encoder
    prepare, tokens = partial(_inputs, tokenizer), partial(_lengths, tokenizer)
    limit = (tokenizer.truncation or {}).get("max_length")
    return prompted(replace(encoder, prepare=prepare, tokens=tokens, max_tokens=limit), prompt)


def _lengths(tokenizer: Any, texts: list[str]) -> list[int]:
    truncation = tokenizer.truncation
    tokenizer.no_truncation()
    try:
        return [sum(each.attention_mask) for each in tokenizer.encode_batch(texts)]
    finally:
        if truncation:
            tokenizer.enable_truncation(**truncation)


def _inputs(tokenizer: Any, texts: list[str]) -> dict[str, np.ndarray]:
    encoded = tokenizer.encode_batch(texts)
    ids = np.array([each.ids for each in encoded])
    return {
        "input_ids": ids,
        "attention_mask": np.array([each.attention_mask for each in encoded]),
        "token_type_ids": np.array([each.type_ids for each in encoded]),
        "position_ids": np.broadcast_to(np.arange(ids.shape[1]), ids.shape),
    }
