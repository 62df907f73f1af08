"""Numbered lines of a text file."""

from collections.abc import Iterator
from importlib.resources.abc import Traversable

from common.errors import InputError


def numbered_lines(path: Traversable) -> Iterator[tuple[int, str]]:
    """Lines without their endings, counted from 1. `path` may be a member of a zip."""
    try:
        with path.open("r", encoding="utf-8-sig") as file:
            for number, line in enumerate(file, start=1):
                yield number, line.rstrip("\n")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error


def first_line(path: Traversable) -> str:
    """The first that is not blank, by which a format is told."""
    return next((line for _, line in numbered_lines(path) if line.strip()), "")
