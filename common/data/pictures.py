"""Raster pictures, opened as a viewer would show them."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import ExifTags, Image, ImageOps

from common.errors import InputError
from common.svg.document import SVG_SUFFIXES

MAX_PIXELS = 80_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")  # not EPS, which runs a program


class PictureError(InputError):
    """A picture or VinVL file that is missing or broken. Its record goes on as text alone."""


def require_raster(path: Path) -> Path:
    if path.suffix.lower() in SVG_SUFFIXES:
        raise InputError(f"{path} is an SVG, which only mner-svg reads. This model needs pixels.")
    return path


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=_FORMATS) as stored:
            if stored.width * stored.height > MAX_PIXELS:
                raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
            yield stored
    except FileNotFoundError as error:
        raise PictureError(f"{path} is missing") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise PictureError(f"{path} cannot be read as a picture: {error}") from error


def open_picture(path: Path) -> Image.Image:
    with _opened(path) as stored:
        return as_displayed(stored)


def displayed_size(path: Path) -> tuple[int, int]:
    """Width and height, from the file's header."""
    with _opened(path) as stored:
        lies_on_its_side = stored.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (stored.height, stored.width) if lies_on_its_side else stored.size


def as_displayed(picture: Image.Image) -> Image.Image:
    """In RGB, turned by its EXIF tag, with white behind any transparency."""
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I;16"):  # convert() would clip, not scale
        picture = picture.convert("I").point(lambda level: level / 256)
    if picture.has_transparency_data:
        ground = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(ground, picture.convert("RGBA"))
    return picture.convert("RGB")


def crop(picture: Image.Image, box: Iterable[float]) -> Image.Image:
    """The pixels that the box touches, and at least one."""
    x1, y1, x2, y2 = box
    left, top = math.floor(x1), math.floor(y1)
    return picture.crop((left, top, max(math.ceil(x2), left + 1), max(math.ceil(y2), top + 1)))
