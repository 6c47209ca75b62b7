"""--json and --html. Neither may take the place of an input, or of what a run or a sweep is about to write."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from cyclopts import Parameter

from shotcast.core.errors import InputError


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Outputs:
    json: Path | None = None
    """Also write the result to this file."""
    html: Path | None = None
    """Also write a self-contained report to this file."""

    def spare(self, folder: Path, names: Collection[str]) -> None:
        """Refuse an output that is `folder`, a folder above it, or one of its own `names` or inside one."""
        home = folder.expanduser().resolve()
        for path in filter(None, (self.json, self.html)):
            real = path.expanduser().resolve()
            if home.is_relative_to(real) or any(real.is_relative_to(home / name) for name in names):
                raise InputError(f"{path} is where the command keeps its own results. Choose another name.")
