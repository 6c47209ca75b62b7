"""What takes seconds, and so runs beside the requests: embedding, planning, refitting and tuning."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from shotcast.app.panel import panel
from shotcast.core.errors import InputError
from shotcast.core.results import Progress
from shotcast.project.project import Project
from shotcast.report.verdicts import tuning

_GLANCE = 0.2
"""Seconds between looks at the project, which other processes may change too."""


class _StoppedError(BaseException):
    pass


def _explained(job: str, error: Exception) -> str:
    if not isinstance(error, InputError):
        logging.getLogger(__name__).error("%s failed", job, exc_info=error)
    return str(error) or type(error).__name__


class Work:
    """While its block lasts, each job runs again whenever the project has changed."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.panel: dict[str, Any] | None = None
        self.embedding: tuple[int, int] | None = None
        """The rows done, and all, while some wait."""
        self.tuning: tuple[int, int] | None = None
        self.tuned = ""
        """How the last tuning ended."""
        self.problems: dict[str, str] = {}
        self.refitted: object = None
        """The revision that the panel is of."""
        self._stop, self._embedded = threading.Event(), threading.Event()
        self._lock = threading.Lock()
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

    @property
    def busy(self) -> dict[str, Any] | None:
        """A progress bar."""
        if steps := self.tuning:
            words = f"Tuning the encoder: {steps[0] / steps[1]:.0%}"
        elif steps := self.embedding:
            words = f"Embedding: {steps[0]:,} of {steps[1]:,} rows"
        return {"words": words, "done": steps[0], "total": steps[1]} if steps else None

    def tune(self) -> None:
        """Starts it, unless it is under way."""
        with self._lock:
            if self.tuning is None:
                self.tuning, thread = (0, 1), threading.Thread(target=self._tune, daemon=True)
                thread.start()
                self._threads.append(thread)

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
                self.problems[name] = _explained(name, error)
            pause = max(_GLANCE, rest * (time.monotonic() - start))

    def _progress(self, name: str, done: int, total: int) -> None:
        if self._stop.is_set():
            raise _StoppedError
        setattr(self, name, (done, total))

    def _tune(self) -> None:
        try:
            found = self.project.tune(progress=partial(self._progress, "tuning"))
            self.tuned = tuning(found, "micro-F1" if self.project.several else "accuracy") or ""
        except _StoppedError:
            pass
        except Exception as error:
            self.tuned = f"The encoder was not tuned. {_explained('Tuning', error)}"
        finally:
            self.tuning = None

    def _embed(self) -> None:
        try:
            self.project.embed(progress=partial(self._progress, "embedding"))
        finally:
            self.embedding = None
        self._embedded.set()

    def _refit(self) -> None:
        revision = self.project.revision
        self.panel, self.refitted = panel(self.project.status(shown=False)), revision
