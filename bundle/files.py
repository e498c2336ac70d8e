"""A folder whose manifest vouches for itself and for every file in it."""

import hashlib
import json
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ValidationError

from ..errors import BundleError

MANIFEST = "manifest.json"


def digest(value: object) -> str:
    """The SHA-256 of a JSON value, whatever its keys' order."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digests(paths: list[Path]) -> list[str]:
    def one(path: Path) -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    with ThreadPoolExecutor() as pool:
        return list(pool.map(one, paths))


def check_format(path: Path, found: int, newest: int) -> None:
    if found > newest:
        raise BundleError(f"{path} has format {found} and this easygen reads up to {newest}; upgrade it.")


class SealedManifest(BaseModel, frozen=True):
    """Subclasses add their own fields. `files` maps the folder's file names to their digests."""

    FORMAT: ClassVar[int] = 1
    files: dict[str, str] = {}

    def seal(self, folder: Path) -> None:
        """Add the files that `folder` now holds to `files`, and write the manifest beside them."""
        paths = sorted(path for path in folder.iterdir() if path.is_file())
        files = self.files | dict(zip((path.name for path in paths), file_digests(paths), strict=True))
        content = {"format": self.FORMAT} | self.model_dump(mode="json") | {"files": files}
        (folder / MANIFEST).write_text(json.dumps(content | {"seal": digest(content)}), encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read the manifest alone; `verify` reads the files."""
        path = folder / MANIFEST
        try:
            content: dict[str, Any] = json.loads(path.read_bytes())
            check_format(path, content["format"], cls.FORMAT)
            if content.pop("seal") == digest(content):
                return cls.model_validate(content)
        except OSError as error:
            raise BundleError(
                f"{path} cannot be read ({error.strerror}); give a folder that easygen-export wrote."
            ) from error
        except (ValidationError, ValueError, KeyError, TypeError) as error:
            raise damaged(path) from error
        raise damaged(path)

    def verify(self, folder: Path, names: Collection[str] | None = None) -> None:
        """Refuse a folder in which a recorded file is missing, cut, altered or a link to elsewhere."""
        files = {name: value for name, value in self.files.items() if names is None or name in names}
        paths = [folder / name for name in files]
        for path in paths:
            if not path.is_file():
                raise BundleError(f"{path} is missing; copy or export the bundle again.")
            if path.resolve().parent != folder.resolve():
                raise BundleError(f"{path} leads out of its bundle; put the file itself there.")
        try:
            found = file_digests(paths)
        except OSError as error:
            raise BundleError(f"{error.filename} cannot be read ({error.strerror}).") from error
        for path, actual, recorded in zip(paths, found, files.values(), strict=True):
            if actual != recorded:
                raise damaged(path)


def damaged(path: Path) -> BundleError:
    return BundleError(f"{path} is cut or altered; copy or export it again.")
