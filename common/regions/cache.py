"""Regions on disk: a file for each picture, named by its content, in a folder for each finder.

A file appears whole or not at all, so a stopped job resumes and two jobs can share the folder.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from pathlib import Path

from safetensors.numpy import load_file, save_file

from common.console import log, progress
from common.data.pictures import PictureError
from common.data.regions import Regions
from common.files import atomic, cache_folder, content_hash
from common.regions.finder import PICTURES_PER_PASS, RegionFinder

Source = tuple[Path, ...]


def cache_regions(
    finder: RegionFinder, sources: Iterable[Source], title: str
) -> dict[Source, Path | PictureError]:
    """Find the regions that are not cached yet, and give each source's cached file or its fault."""
    folder = cache_folder() / "regions" / finder.fingerprint

    def locate(source: Source) -> Path | PictureError:
        try:
            name = sha256(" ".join(map(content_hash, source)).encode()).hexdigest()
        except FileNotFoundError as error:
            return PictureError(f"{error.filename} is missing")
        except OSError as error:
            return PictureError(f"{error.filename} cannot be read: {error.strerror}")
        return folder / name[:2] / f"{name}.safetensors"

    distinct = list(dict.fromkeys(sources))
    with ThreadPoolExecutor() as pool:
        places = dict(zip(distinct, pool.map(locate, distinct), strict=True))
    todo = [
        (s, place) for s, place in places.items() if isinstance(place, Path) and not place.exists()
    ]
    log.info(f"{title}: {len(places):,} pictures, {len(todo):,} of them not yet in {folder}")
    passes = range(0, len(todo), PICTURES_PER_PASS)
    for start in progress(passes, "Finding regions", len(passes)):
        batch = dict(todo[start : start + PICTURES_PER_PASS])
        for (source, place), found in zip(batch.items(), finder([*batch]), strict=True):
            if isinstance(found, PictureError):
                places[source] = PictureError(str(found))  # without the frames, which hold pictures
                continue
            with atomic(place) as draft:
                save_file({k: v.copy() for k, v in vars(found).items() if v is not None}, draft)
    return places


def load_regions(path: Path) -> Regions:
    """Map one picture's file. Nothing of the others is in memory."""
    return Regions(**load_file(path))
