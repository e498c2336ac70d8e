"""Loading the networks' libraries for a command."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import EasygenError


@contextmanager
def libraries(extra: str) -> Iterator[None]:
    """Import the networks' code within this block. Whatever matters in the libraries' reports is raised."""
    try:
        import diffusers
        import transformers

        for library in (diffusers, transformers):
            library.utils.logging.set_verbosity(library.utils.logging.CRITICAL)
            library.utils.logging.disable_progress_bar()
        warnings.filterwarnings("ignore", module="huggingface_hub")  # It scolds diffusers for old arguments.
        yield
    except ModuleNotFoundError as error:
        raise EasygenError(f"This command needs {error.name}; install easygen's `{extra}` extra.") from error
