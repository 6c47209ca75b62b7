"""Writing a file so that a failure or Ctrl-C leaves the earlier version whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shotcast.core.errors import InputError


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse an output path before the work starts, rather than after it."""
    path = Path(os.path.expanduser(path))
    if any(len(os.fsencode(part)) > 255 for part in path.parts) or "\0" in str(path):
        raise InputError(f"Cannot write {str(path)[:60]}...: the name is too long, or not valid. Choose another.")
    folder = next(parent for parent in path.absolute().parents if os.path.exists(parent))
    if os.path.isdir(path):
        raise InputError(f"Cannot write {path}: it is a folder. Give a file name.")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}: {folder} is not a folder that you can write to. Choose another place.")


def check_new(path: str | os.PathLike[str]) -> None:
    """For a file in which somebody will put labels."""
    if os.path.lexists(os.path.expanduser(path)):
        raise _taken(path)
    check_writable(path)


def _taken(path: str | os.PathLike[str]) -> InputError:
    return InputError(f"{path} exists, and may hold labels. It is never replaced: choose another name.")


@contextmanager
def replacing(path: str | os.PathLike[str], *, new: bool = False) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes its place once the block has ended well.

    A `new` file replaces none, even one that another process has made meanwhile.
    """
    check_writable(path)
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if os.path.exists(target) and not target.is_file():
        raise InputError(f"Cannot write {path}: it is a device or a pipe. Give the name of an ordinary file.")
    scratch = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch(0o600 if target.exists() else 0o666)  # a private file's new contents are never public
        yield scratch
        with open(scratch, "rb+") as file:
            os.fsync(file.fileno())
        if new:
            target.touch(exist_ok=False)
        elif target.exists():
            shutil.copymode(target, scratch)
        os.replace(scratch, target)
    except FileExistsError as error:
        raise _taken(path) from error
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Free some space or choose another place."
        ) from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_text(path: str | os.PathLike[str], text: str, *, new: bool = False) -> None:
    with replacing(path, new=new) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
