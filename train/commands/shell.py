"""What the training commands have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument

from ...errors import EasygenError

Data = Annotated[Path, Argument(metavar="DATA", help="A folder that prepare wrote.")]


@contextmanager
def libraries() -> Iterator[None]:
    """Import the networks' code within this block. Whatever matters in the libraries' reports is raised."""
    try:
        import diffusers
        import transformers

        for library in (diffusers, transformers):
            library.utils.logging.set_verbosity(library.utils.logging.CRITICAL)
            library.utils.logging.disable_progress_bar()
        yield
    except ModuleNotFoundError as error:
        raise EasygenError(f"Training needs {error.name}; install easygen's `train` extra.") from error
