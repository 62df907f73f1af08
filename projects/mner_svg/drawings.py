"""SVG files into the features of both branches (sections 3.1.2 and 3.1.3)."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from common.data.pictures import PictureError
from common.data.record import Record
from common.data.regions import Array
from common.errors import InputError
from common.nn.picture_encoders import load_picture_encoder
from common.pictures.preparer import PicturePreparer, Source
from common.svg import confined
from common.svg.document import SVG_SUFFIXES
from common.svg.raster import SIDE
from projects.mner_svg.source import Reading, read_source

GRID = 7
REGIONS = GRID**2
_VERSION = 1  # raise it when a change here alters the features, to retire cached ones


@dataclass(frozen=True)
class Drawing:
    regions: Array
    """U, `[49, feature size]`"""
    covered: Array
    """`[49]`: True where the drawing has ink."""
    structure: Array
    """V_struct"""
    description_bytes: Array

    @property
    def description(self) -> str:
        return self.description_bytes.tobytes().decode()


class DrawingPreparer(PicturePreparer[Drawing]):
    product = Drawing
    pictures_per_pass = 32

    def __init__(self, encoder: str, device: torch.device, saved: Path | None = None) -> None:
        self._encoder = load_picture_encoder(encoder, None, device, saved and saved / "encoder")
        try:
            self.region_size = self._encoder.encode_grid([Image.new("RGB", (1, 1))], GRID).shape[2]
        except (ValueError, AttributeError) as error:
            raise InputError(f"{encoder} gives no grid of regions. Name a ResNet.") from error

    @cached_property
    def fingerprint(self) -> str:
        libraries = [version(name) for name in ("resvg_py", "svgelements")]
        return repr(("svg", _VERSION, libraries, self._encoder.fingerprint()))

    def save(self, folder: Path) -> None:
        self._encoder.save(folder / "encoder")

    def source(self, record: Record) -> Source | None:
        if not record.has_picture:
            return None
        if record.image is None or record.image.suffix.lower() not in SVG_SUFFIXES:
            kind = record.image.suffix if record.image else "VinVL"
            raise InputError(f"MNER-SVG reads .svg and .svgz files, not {kind} pictures.")
        return Source((record.image,))

    def prepare(self, sources: Sequence[Source]) -> list[Drawing | PictureError]:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            readings = list(pool.map(_read, sources))
        pictures = [r.raster.picture for r in readings if isinstance(r, Reading)]
        regions = iter([*self._encoder.encode_grid(pictures, GRID)] if pictures else [])
        return [_drawing(r, next(regions)) if isinstance(r, Reading) else r for r in readings]


def _read(source: Source) -> Reading | PictureError:
    try:
        return confined.run(read_source, source.files[0])
    except PictureError as error:
        return error


def _drawing(reading: Reading, regions: Array) -> Drawing:
    cells = np.asarray(reading.raster.ink)[..., 3].reshape(GRID, SIDE // GRID, GRID, SIDE // GRID)
    description = np.frombuffer(reading.description.encode(), np.uint8)
    return Drawing(regions, cells.any((1, 3)).flatten(), reading.structure, description)
