"""Opening an input: what kind of file it is, how its text is encoded, and one message for each way that fails."""

import gzip
import math
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase, TextIOWrapper
from pathlib import Path

from shotcast.core.caveats import Caveat, Kind
from shotcast.core.errors import InputError

_BINARY = (".npy", ".npz", ".safetensors", ".parquet", ".arrow", ".pt")
_STARTS = {
    rb"\x93NUMPY": "npy",
    rb"(?s).{5}\0\0\0\{": "safetensors",
    rb"PAR1\x15": "parquet",
    rb"ARROW1\0|\xff\xff\xff\xff": "arrow",
    rb"\x80\x02\x8a\x0a": "torch",  # torch.save, before it used archives
}


def as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected a path, not {type(path).__name__}. For arrays, use shotcast.Embeddings.")
    return Path(os.path.expanduser(path))


def damaged(path: Path, detail: object) -> InputError:
    reason = " ".join(str(detail).split())[:200].rstrip(".")
    return InputError(f"{path} is cut short or damaged ({reason}). Copy it again, or save it again.")


@contextmanager
def reading(path: Path, *damage: type[Exception]) -> Iterator[None]:
    """Turn a failure to read `path` into an InputError. `damage` lists what its library raises for a broken file."""
    broken: tuple[type[Exception], ...] = (EOFError, zipfile.BadZipFile, zlib.error, *damage)
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        if error.errno is None:
            raise damaged(path, error) from error
        raise InputError(f"Cannot read {path}: {os.strerror(error.errno)}. Check the path.") from error
    except broken as error:
        raise damaged(path, error) from error


def _open(path: Path) -> BufferedIOBase:
    with open(path, "rb") as file:
        packed = file.read(3) == b"\x1f\x8b\x08"
    return gzip.open(path) if packed else open(path, "rb")


def file_format(path: Path) -> str:
    """One of "npy", "npz", "safetensors", "torch", "parquet", "arrow" or "text", by content: names mislead."""
    if os.path.exists(path) and not path.is_file():
        kind = "a folder" if path.is_dir() else "a pipe or a device"
        raise InputError(f"{path} is {kind}. Give the name of an ordinary file.")
    with reading(path), open(path, "rb") as file:
        start = file.read(64)
    if not start:
        raise InputError(f"{path} is empty. Copy it again, or save it again.")
    for pattern, kind in _STARTS.items():
        if re.match(pattern, start):
            return kind
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _archive_format(path)
    if re.match(rb"\x80[\x02-\x05]", start):
        raise InputError(f"{path} is a pickle, which could run code. Save the arrays with numpy.savez instead.")
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the data. Fetch it with: git lfs pull")
    if path.suffix.lower() in _BINARY:
        raise damaged(path, f"it does not start as a {path.suffix} file does")
    return "text"


def _archive_format(path: Path) -> str:
    with reading(path, NotImplementedError, ValueError), zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    if any(name.endswith("data.pkl") for name in names):
        return "torch"
    if any(name.endswith(".npy") for name in names):
        return "npz"
    if any(name.startswith("xl/") or name == "content.xml" for name in names):
        raise InputError(f"{path} is a spreadsheet workbook. Save the sheet as CSV (UTF-8) and give that.")
    raise InputError(f"{path} is an archive with no arrays in it. Unpack it, and give the folder or table inside.")


class Text:
    """The lines of a text file, which may be gzipped, with every kind of line end as "\\n"."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path, self.encoding = path, encoding or _encoding(path)
        note = (
            "Text that is not Unicode was read as Windows-1252. If letters look wrong, give --encoding, "
            "such as --encoding cp1250."
        )
        self.caveats = (Caveat(Kind.ENCODING_ASSUMED, note),) if not encoding and self.encoding == "cp1252" else ()

    def __iter__(self) -> Iterator[str]:
        with reading(self.path), _open(self.path) as file:
            try:
                # Joined files carry marks in the middle, exports pad with NUL, and old tools end with Ctrl-Z.
                for line in TextIOWrapper(file, self.encoding):  # type: ignore[type-var]
                    yield line.lstrip("\ufeff").replace("\0", "").removesuffix("\x1a")
            except (UnicodeError, LookupError) as error:
                raise InputError(f"Cannot read {self.path} as {self.encoding} ({error}). Check --encoding.") from error


def _encoding(path: Path) -> str:
    from charset_normalizer import from_bytes

    with reading(path), _open(path) as file:
        content = file.read()
    allowed = ["utf_8", "utf_16", "cp1252"]
    if 0 in content:
        allowed += ["utf_16_le", "utf_16_be"]
    fits = from_bytes(content, cp_isolation=allowed, threshold=math.inf, preemptive_behaviour=False)
    if not fits:
        raise InputError(
            f"{path} is not in a format that shotcast reads, or is text that is neither Unicode nor Windows-1252. "
            "Give .npz, .npy, .safetensors, .pt, Parquet, CSV or JSON, or name the encoding with --encoding."
        )
    # The library ranks by how much a reading looks like prose, which a table does not.
    return min(fits, key=lambda fit: (-str(fit).count("\n"), str(fit).count("\0"), fit.encoding != "utf_8")).encoding
