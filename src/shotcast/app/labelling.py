"""The labelling app's routes. Each calls the project, and puts its answer into JSON."""

import base64
import sqlite3
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, FastAPI, Form, Request, Response, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp

from shotcast.app.changes import Change, apply, as_sent, names_in
from shotcast.app.dealing import Dealer
from shotcast.app.door import MOST_UPLOADED, UPLOADS, Door
from shotcast.app.files import Download, add_upload, download
from shotcast.app.work import Work
from shotcast.core.errors import InputError
from shotcast.data.checks import as_text
from shotcast.project.guesses import Guess
from shotcast.project.project import Project
from shotcast.project.status import Item

_TYPES = {".js": "text/javascript", ".css": "text/css"}
_PAGE, _SHARED = files("shotcast.app") / "page", files("shotcast.report.html") / "templates"
Text = Annotated[str, Body(embed=True)]


def labelling_app(work: Work, token: str, host: str = "127.0.0.1") -> ASGIApp:
    app = FastAPI(openapi_url=None, exception_handlers={InputError: _refused, RequestValidationError: _malformed})
    static = [*_PAGE.iterdir(), _SHARED / "labeller.js", _SHARED / "labeller.css"]
    public = {f"/static/{file.name}": file for file in static if Path(file.name).suffix in _TYPES}

    @app.get("/")
    def page() -> Response:
        return Response((_PAGE / "index.html").read_bytes(), media_type="text/html")

    @app.get("/static/{name}")
    def script_or_style(name: str) -> Response:
        file = public.get(f"/static/{name}")
        return Response(file.read_bytes(), media_type=_TYPES[Path(name).suffix]) if file else Response(status_code=404)

    for routes in (_labelling(work), _looking(work), _finishing(work)):
        app.include_router(routes)
    return Door(app, token, host, tuple(public))


def _labelling(work: Work) -> APIRouter:
    routes, project, dealer = APIRouter(), work.project, Dealer(work.project)

    @routes.post("/api/sync")
    def sync(changes: Annotated[list[Change], Body(embed=True)]) -> dict[str, Any]:
        notes = []
        for change in changes:
            try:
                notes.append(apply(project, change))
            except InputError as error:
                if _is_the_disks(error):  # the page keeps the change, and tries again
                    raise
                notes.append(str(error))
        revision, modality, classes = project.revision, project.modality, project.classes()
        return {
            "name": Path(project.folder).name.encode(errors="replace").decode(),
            "rows": len(project),
            "labelled": len(project.labels()) if project.several else sum(each.rows for each in classes),
            "several": project.several,
            "event": revision[0] or 0,
            "texts": modality.has_tokens,
            "target": project.target,
            "classes": [{**vars(each), "name": as_text(each.name)} for each in classes],
            "min_recall": {as_text(name): least for name, least in project.min_recall.items()},
            "busy": work.busy,
            "can_tune": project.can_tune,
            "tuning": work.tuning is not None,
            "tuned": work.tuned,
            "stale": work.refitted != revision,
            "panel": work.panel,
            "problems": [f"{job} has stopped. {problem}" for job, problem in work.problems.copy().items()],
            "notes": list(filter(None, notes)),
            "most_uploaded": MOST_UPLOADED,
        }

    @routes.post("/api/rows")
    def rows(tab: Text, by: Text, holding: list[str], wanted: Annotated[int, Body(ge=0, le=20)]) -> dict[str, Any]:
        kept, new = dealer.deal(tab, by.strip(), holding, wanted)
        shown = [_shown(project, item) | {"tags": as_sent(item.tags), "ask": as_sent(item.ask)} for item in new]
        return {"kept": kept, "new": shown}

    @routes.get("/api/picture")
    def picture(id: str, small: bool = False) -> Response:
        try:
            found = project.preview(id, 160 if small else 1024).picture
        except InputError:  # the same answer for a reserved row as for none
            found = None
        if not found:
            return JSONResponse({"detail": "There is no such picture."}, 404)
        kept = {"cache-control": "private, max-age=600"}  # the page fetches it before its turn
        return Response(base64.b64decode(found.partition(",")[2]), headers=kept, media_type="image/jpeg")

    return routes


def _looking(work: Work) -> APIRouter:
    routes, project = APIRouter(), work.project

    def guessed(guess: Guess) -> dict[str, Any]:
        return _shown(project, guess.item) | {"label": as_sent(guess.label), "guess": as_sent(guess.predicted)}

    @routes.get("/api/history")
    def history(words: str = "", count: int = 50) -> list[dict[str, Any]]:
        return [
            _shown(project, item) | {"label": as_sent(said.label), "by": said.by}
            for item, said in project.recent(min(count, 1 << 30), words=words)
        ]

    @routes.get("/api/search")
    def search(words: str = "", meaning: bool = False, like: str | None = None) -> list[dict[str, Any]]:
        return [_shown(project, item) for item in project.search(words, meaning=meaning, like=like)]

    @routes.post("/api/review")
    def review() -> dict[str, Any]:
        disagreements = work.panel["disagreements"] if work.panel else {}
        return {
            "disputed": list(map(guessed, project.disputed())) if work.panel else [],
            "disagreements": [_shown(project, project.item(id)) | {"said": said} for id, said in disagreements.items()],
        }

    @routes.post("/api/mistakes")
    def mistakes(label: Text) -> list[dict[str, Any]]:
        return list(map(guessed, project.mistakes(label)))

    @routes.post("/api/try")
    def try_text(text: Text) -> dict[str, Any]:
        found = project.guess(text)
        return {"label": as_sent(found.label), "probability": found.probability, "novel": found.novel}

    return routes


def _finishing(work: Work) -> APIRouter:
    routes, project = APIRouter(), work.project

    @routes.post("/api/target")
    def target(target: Annotated[float | None, Body(embed=True)] = None) -> None:
        project.target = target

    @routes.post("/api/recall")
    def recall(label: Text, least: Annotated[float | None, Body()] = None) -> None:
        others = {name: share for name, share in project.min_recall.items() if as_text(name) != label}
        project.min_recall = others if least is None else others | {names_in(project).get(label, label): least}

    @routes.post("/api/tune")
    def tune() -> None:
        work.tune()

    @routes.post("/api/prove")
    def prove(size: Annotated[int | None, Body(embed=True, lt=1 << 31)] = None) -> int:
        return project.prove(size)

    @routes.post("/api/abandon")
    def abandon() -> None:
        project.abandon()

    @routes.post(UPLOADS)
    def add(files: list[UploadFile], column: Annotated[str, Form()] = "", by: Annotated[str, Form()] = "") -> str:
        return add_upload(project, files, column, by)

    @routes.post("/api/export")
    def export(
        name: Annotated[Download, Body()], which: Annotated[Literal["proved", "current"] | None, Body()] = None
    ) -> Response:
        return download(project, name, which)

    return routes


def _shown(project: Project, item: Item) -> dict[str, Any]:
    """A picture has no text, and is fetched by its id."""
    pictures = project.modality.has_pixels
    return {"id": as_text(item.id), "text": None if pictures else item.example or f"Row {item.id}"}


def _is_the_disks(error: Exception) -> bool:
    return isinstance(error.__cause__, sqlite3.Error | OSError)


async def _refused(_: Request, error: Exception) -> Response:
    return JSONResponse({"detail": str(error).encode(errors="replace").decode()}, 503 if _is_the_disks(error) else 400)


async def _malformed(_: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    return JSONResponse({"detail": f"The request's {first['loc'][-1]!a} is wrong: {first['msg']}."}, 422)
