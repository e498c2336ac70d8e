"""A speaker's own motion goes into their file, and its encoder into the bundle."""

import shutil
from pathlib import Path

from ..atomic import staged
from ..bundle.encoder import FOLDER, read_encoder
from ..bundle.files import MANIFEST
from ..bundle.own_motion import MotionFolder
from ..errors import BundleError, InputError, OutputError
from .checkpoint import Checkpoint


def read_motion(folder: Path, checkpoint: Checkpoint, bundle: Path) -> MotionFolder:
    """Refuses motion that does not fit the checkpoint's pictures, or the bundle's encoder."""
    motion = MotionFolder.read(folder)
    found, wanted = (motion.manifest.size, motion.manifest.crop), (checkpoint.size, checkpoint.settings.crop)
    if found != wanted:
        raise InputError(
            f"{folder} is for {_pictures(*found)}, and {checkpoint.folder} for {_pictures(*wanted)}; "
            "run `easygen-train motion` on the data set that the checkpoint learned from."
        )
    _has_encoder(motion, bundle)
    return motion


def add_encoder(motion: MotionFolder, bundle: Path) -> None:
    """Unless `bundle` has it already. All of its speakers share it."""
    if _has_encoder(motion, bundle):
        return
    try:
        with staged(bundle / FOLDER) as draft:
            draft.mkdir()
            for name in (MANIFEST, *motion.encoder.files):
                shutil.copyfile(motion.folder / FOLDER / name, draft / name)
    except OutputError:
        if not _has_encoder(motion, bundle):  # Another process may have finished first.
            raise


def _has_encoder(motion: MotionFolder, bundle: Path) -> bool:
    folder = bundle / FOLDER
    if not folder.exists():
        return False
    try:
        found = read_encoder(bundle).weights
    except BundleError as error:
        raise BundleError(f"{error} To export it again, first remove {folder}.") from error
    if found != motion.encoder.weights:
        raise BundleError(
            f"{folder} holds another encoder than {motion.folder}, and its speakers share it; "
            "export to a new bundle, or learn the motion with the same --wav2vec2."
        )
    return True


def _pictures(size: tuple[int, int], crop: tuple[int, ...] | None) -> str:
    part = f"the crop {','.join(map(str, crop))}" if crop else "the whole frame"
    return f"{size[0]}x{size[1]} pictures of {part}"
