"""One way to open every version of every format that we have written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from shotcast.core.errors import InputError


@dataclass(frozen=True)
class Format:
    """To change a format, append a migration and keep a sample of the new version in tests/samples."""

    name: str
    migrations: Sequence[Callable[[dict[str, Any]], dict[str, Any]]] = ()
    """The first takes version 1's contents to version 2's, and so on."""

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def upgrade(self, contents: dict[str, Any], version: object, source: object) -> dict[str, Any]:
        """What was stored as `version`, in the newest version's shape."""
        if str(version) not in map(str, range(1, self.version + 1)):
            raise InputError(
                f"{source} has {self.name} format version {version}, and this shotcast reads up to {self.version}. "
                "Upgrade shotcast."
            )
        for migrate in self.migrations[int(str(version)) - 1 :]:
            contents = migrate(contents)
        return contents
