"""A classifier behind HTTP: `GET /health` and `POST /predict`."""

import asyncio
import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_type_hints

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from PIL import Image
from pydantic import BaseModel, Field, StrictFloat, ValidationError, create_model

from shotcast.app.guards import LOOPBACK, Guard
from shotcast.classifier.predictions import Prediction, Predictions
from shotcast.classifier.predictor import Predictor
from shotcast.core.errors import InputError
from shotcast.core.results import Label
from shotcast.data.checks import as_features
from shotcast.data.modality import PICTURES, TEXTS, VECTORS, Modality, modality_of
from shotcast.data.read.examples import image_rows
from shotcast.data.read.in_memory import as_examples
from shotcast.data.rows import Rows
from shotcast.encoding.serving import loadable_name

MOST_ROWS = 1000


class Texts(BaseModel):
    texts: list[str] = Field(min_length=1, max_length=MOST_ROWS)


class Pictures(BaseModel):
    pictures: list[bytes] = Field(min_length=1, max_length=MOST_ROWS)


class Features(BaseModel):
    features: list[list[StrictFloat]] = Field(min_length=1, max_length=MOST_ROWS)


class Caveat(BaseModel):
    kind: str
    text: str


class Refusal(BaseModel):
    detail: str


def _answer_schema(exclusive: bool) -> type[BaseModel]:
    fields: dict[str, Any] = {name: (kind, ...) for name, kind in get_type_hints(Prediction).items()}
    fields["label"] = (Label | None, Field(description="The row's class."))
    if not exclusive:
        fields["label"] = (list[Label] | None, Field(description="The row's tags; an empty list if none applies."))
    row: Any = create_model("Prediction", __doc__=Prediction.__doc__, **fields)
    return create_model("Answer", predictions=(list[row], ...), caveats=(list[Caveat], ...))


@dataclass(frozen=True)
class _Input:
    body: type[BaseModel]
    media_type: str
    most_bytes: int
    hint: str
    trial: Any = None
    """An example that any encoder can embed."""


_INPUTS = {
    # A tokenizer takes a few hundred times a text's size in memory.
    TEXTS: _Input(Texts, "application/json", 2_000_000, 'Send JSON such as {"texts": ["my card is lost"]}.', "a text"),
    PICTURES: _Input(
        Pictures,
        "multipart/form-data",
        32_000_000,
        "Upload pictures as multipart/form-data, as `curl -F pictures=@cat.jpg` does.",
        Image.new("RGB", (64, 64), "grey"),
    ),
    VECTORS: _Input(
        Features,
        "application/json",
        32_000_000,
        'The classifier has no encoder. Send JSON such as {"features": [[0.1, 0.2]]}.',
    ),
}


def service(predictor: Predictor, *, token: str | None = None, hosts: tuple[str, ...] | None = LOOPBACK) -> FastAPI:
    """The app, with its encoder loaded. It takes the one kind of input that the classifier was fitted on."""
    modality = served_modality(predictor)
    takes = _INPUTS[modality]
    if takes.trial is not None:
        predictor.label([takes.trial])
    # The encoder serves one call at a time, so more threads would only fight for the interpreter.
    worker = ThreadPoolExecutor(1)
    # FastAPI's documentation pages load their scripts from the network.
    app = FastAPI(title="shotcast", version=version("shotcast"), docs_url=None, redoc_url=None)
    app.add_middleware(Guard, most_bytes=takes.most_bytes, token=token, hosts=hosts, public=("/health",))

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    body = {"required": True, "content": {takes.media_type: {"schema": takes.body.model_json_schema()}}}
    answer = _answer_schema(predictor.model.scorer.task.exclusive)

    @app.post(
        "/predict", response_model=answer, responses={"4XX": {"model": Refusal}}, openapi_extra={"requestBody": body}
    )
    async def predict(request: Request) -> JSONResponse:
        """A prediction for every row, in order. A row that cannot be read has a note in place of a label."""
        try:
            if modality.has_pixels:
                job = worker.submit(_label_pictures, predictor, await _uploads(request))
            else:
                job = worker.submit(_label_json, predictor, modality, await request.body())
            return JSONResponse(await asyncio.wrap_future(job))
        except InputError as error:
            return JSONResponse({"detail": str(error)}, 422)

    return app


def served_modality(predictor: Predictor) -> Modality:
    origin, given = predictor.model.provenance, predictor.embedder.encoder is not None
    if given and origin.modality is None:
        raise InputError("The classifier was fitted on bare features, and serves those. Leave out --encoder.")
    try:
        if not given:
            loadable_name(origin)
    except InputError:
        if os.path.isabs(origin.encoder or ""):  # a folder that has moved
            raise
        return VECTORS  # the encoder is unknown, or was the caller's own code
    return modality_of(origin.modality)


def _checked(takes: _Input, given: Any) -> list[Any]:
    """The rows of a request."""
    (name,) = takes.body.model_fields
    try:
        return getattr(takes.body.model_validate(given if isinstance(given, dict) else {}), name)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"[{step}]" for step in first["loc"][1:])
        raise InputError(f"{name}{place}: {first['msg']}. {takes.hint}") from error


async def _uploads(request: Request) -> list[tuple[str, bytes]]:
    """Each file's name and content, whatever its field is called."""
    takes = _INPUTS[PICTURES]
    try:
        async with request.form(max_files=MOST_ROWS) as form:
            parts = [part for _, part in form.multi_items()]
            files = [(part.filename or "", await part.read()) for part in parts if not isinstance(part, str)]
    except (ValueError, LookupError) as error:
        raise InputError(f"The form is damaged. {takes.hint}") from error
    if not files or len(files) < len(parts):
        raise InputError(f"The classifier takes files, and no paths or texts. {takes.hint}")
    return files


def _label_json(predictor: Predictor, modality: Modality, body: bytes) -> dict[str, Any]:
    takes = _INPUTS[modality]
    try:
        given = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The request is not JSON. {takes.hint}") from error
    values = _checked(takes, given)
    if rows := as_examples(values, TEXTS.name):  # as texts, whatever they look like
        return _answer(_label(predictor, rows, takes.trial))
    features, wanted = as_features(values), predictor.model.dimensions
    if features.shape[1] != wanted:
        raise InputError(f"The classifier takes {wanted:,} features a row, and these rows have {features.shape[1]:,}.")
    return _answer(predictor.label(features))


def _label_pictures(predictor: Predictor, files: list[tuple[str, bytes]]) -> dict[str, Any]:
    """Through files, so that they are read and refused as `predict` does it. The sender's names never become paths."""
    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"row {row}") for row in range(len(files))]
        for path, (_, content) in zip(paths, files, strict=True):
            path.write_bytes(content)
        rows = replace(image_rows(paths), examples=[name for name, _ in files])
        answer = _answer(_label(predictor, rows, _INPUTS[PICTURES].trial))
    for caveat in answer["caveats"]:
        caveat["text"] = caveat["text"].replace(folder + os.sep, "")
    return answer


def _label(predictor: Predictor, rows: Rows, trial: Any) -> Predictions:
    try:
        return predictor.label(rows)
    except InputError:  # rows of which none can be embedded are refused, but beside one that can, each gets its note
        found = predictor.label(replace(rows, values=[*rows.values, trial], examples=[*(rows.examples or ()), ""]))
        return replace(found, rows=found.rows[:-1])


def _answer(found: Predictions) -> dict[str, Any]:
    caveats = [{"kind": str(caveat.kind), "text": str(caveat)} for caveat in found.caveats]
    return {"predictions": [row._asdict() for row in found.rows], "caveats": caveats}
