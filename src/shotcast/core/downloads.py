"""Published files, fetched once. Nothing takes a file's place in the cache until its checksum is right."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from shotcast.core.atomic import check_writable
from shotcast.core.errors import InputError
from shotcast.core.results import Progress


@dataclass(frozen=True)
class Published:
    url: str
    size: int
    sha256: str

    @property
    def name(self) -> str:
        return self.url.rsplit("/", 1)[1]

    def matches(self, path: Path) -> bool:
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256


def cache_folder() -> Path:
    """SHOTCAST_CACHE, or else the user's own cache."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "shotcast")
    return Path(os.environ.get("SHOTCAST_CACHE") or default).expanduser()


@dataclass
class _Bar:
    """`Progress` in the shape that pooch expects."""

    progress: Progress
    size: int
    done: int = 0

    def update(self, more: int) -> None:
        self.done = min(self.done + more, self.size)
        self.progress(self.done, self.size)

    def close(self) -> None: ...

    reset = close


def fetch(published: Published, folder: Path, *, progress: Progress | None = None) -> Path:
    """The file in `folder`, downloaded unless a sound copy is there."""
    path = folder / published.name
    if published.matches(path):
        return path
    import pooch

    check_writable(path)
    pooch.get_logger().setLevel("WARNING")
    bar = progress is not None and _Bar(progress, published.size)
    headers = {"User-Agent": "shotcast", "Accept-Encoding": "identity"}
    downloader = pooch.HTTPDownloader(bar, 1 << 20, timeout=60, headers=headers)
    remedy = f"Try again, or fetch it yourself and save it as {path}."
    try:
        os.makedirs(folder, exist_ok=True)
        with FileLock(f"{path}.lock"):  # the runs of a sweep start together
            pooch.retrieve(published.url, published.sha256, path.name, folder, downloader=downloader)
    except OSError as error:
        raise InputError(f"Cannot download {published.url}, or it broke off: {error}. {remedy}") from error
    except ValueError as error:
        raise InputError(
            f"What {published.url} sent is not the published file ({published.size:,} bytes, SHA-256 "
            f"{published.sha256}): it may be an error page, or cut short. Nothing was kept. {remedy}"
        ) from error
    return path
