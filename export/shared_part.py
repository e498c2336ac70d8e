"""A folder of a bundle that all of its speakers share, and that the first of them brings."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..atomic import staged
from ..errors import BundleError, OutputError


@dataclass(frozen=True)
class SharedPart:
    folder: Path
    digest: str  # Of the weights that it should hold.
    read_digest: Callable[[], str]
    conflict: str  # What to say of a folder with other weights.

    def is_there(self) -> bool:
        """Other weights, or damaged ones, are refused."""
        if not self.folder.exists():
            return False
        try:
            found = self.read_digest()
        except BundleError as error:
            raise BundleError(f"{error} To export it again, first remove {self.folder}.") from error
        if found != self.digest:
            raise BundleError(f"{self.folder} {self.conflict}")
        return True

    def add(self, write: Callable[[Path], None]) -> None:
        """Have `write` fill a new folder, unless the part is there already."""
        if self.is_there():
            return
        try:
            with staged(self.folder) as draft:
                draft.mkdir()
                write(draft)
        except OutputError:
            if not self.is_there():  # Another process may have finished first.
                raise
