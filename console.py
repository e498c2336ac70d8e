"""What the commands have in common: messages on stderr, and errors as one line."""

import logging
import signal
import sys
from fractions import Fraction

import typer

from .errors import EasygenError, InputError


def make_app() -> typer.Typer:
    return typer.Typer(
        add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True
    )


def run_app(app: typer.Typer) -> None:
    log = logging.getLogger("easygen")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So that drafts are removed.
    try:
        app()
    except (EasygenError, OSError) as error:
        sys.exit(f"error: {' '.join(str(error).splitlines())}")


def numbers(text: str, form: str, separator: str = ",") -> tuple[int, ...]:
    """The whole numbers of an option such as X,Y,W,H."""
    try:
        values = tuple(int(part) for part in text.lower().split(separator))
    except ValueError:
        values = ()
    if len(values) != len(form.split(separator)):
        raise EasygenError(f"{text!r} is not of the form {form}; give whole numbers.")
    return values


def read_size(text: str) -> tuple[int, int]:
    width, height = numbers(text, "WxH", "x")
    return width, height


def read_crop(text: str | None) -> tuple[int, int, int, int] | None:
    if not text:
        return None
    x, y, width, height = numbers(text, "X,Y,W,H")
    return x, y, width, height


def read_fps(text: str | None) -> Fraction | None:
    try:
        return None if text is None else Fraction(text)
    except (ValueError, ZeroDivisionError) as error:
        raise InputError(f"--fps is {text!r}; give a rate such as 24, 29.97 or 30000/1001.") from error
