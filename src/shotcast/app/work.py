"""What takes seconds, and so runs beside the requests: embedding, planning and refitting."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from shotcast.app.panel import panel
from shotcast.core.errors import InputError
from shotcast.core.results import Progress
from shotcast.project.project import Project

_GLANCE = 0.2
"""Seconds between looks at the project, which other processes may change too."""


class _StoppedError(BaseException):
    pass


class Work:
    """While its block lasts, each job runs again whenever the project has changed."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.panel: dict[str, Any] | None = None
        self.embedding: tuple[int, int] | None = None
        """The rows done, and all, while some wait."""
        self.problems: dict[str, str] = {}
        self.refitted: object = None
        """The revision that the panel is of."""
        self._stop, self._embedded = threading.Event(), threading.Event()
        jobs = (
            ("Embedding", self._embed, lambda: len(project), 0.0),
            ("Choosing rows", project.plan_ahead, lambda: project.revision, 0.0),
            ("Measuring", self._refit, lambda: project.revision, 1.0),
        )
        self._threads = [threading.Thread(target=self._repeat, args=job, daemon=True) for job in jobs]

    def __enter__(self) -> "Work":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join(10)

    def wait_for_rows(self, progress: Progress) -> None:
        """Until labelling can start. An encoder that fails before then is the caller's error."""
        while not self.project.has_features and not self._embedded.wait(0.05):
            if problem := self.problems.get("Embedding"):
                raise InputError(problem)
            if self.embedding:
                progress(*self.embedding)

    def _repeat(self, name: str, job: Callable[[], None], state: Callable[[], object], rest: float) -> None:
        """A job with a `rest` takes at most half of the time."""
        seen, pause = None, 0.0
        while not self._stop.wait(pause):
            start = time.monotonic()
            try:
                if (now := state()) != seen:
                    seen = now
                    job()
                    self.problems.pop(name, None)
            except _StoppedError:
                return
            except Exception as error:  # labelling goes on, and the page says what does not
                if not isinstance(error, InputError):
                    logging.getLogger(__name__).exception("%s failed", name)
                self.problems[name] = str(error) or type(error).__name__
            pause = max(_GLANCE, rest * (time.monotonic() - start))

    def _embed(self) -> None:
        def progress(done: int, total: int) -> None:
            if self._stop.is_set():
                raise _StoppedError
            self.embedding = done, total

        try:
            self.project.embed(progress=progress)
        finally:
            self.embedding = None
        self._embedded.set()

    def _refit(self) -> None:
        revision = self.project.revision
        self.panel, self.refitted = panel(self.project.status(shown=False)), revision
