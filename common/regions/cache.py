"""Regions on disk: a file for each picture, named by its content, in a folder for each finder.

A file appears whole or not at all, so a stopped job resumes and two jobs can share the folder.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from pathlib import Path

from safetensors.numpy import load_file, save

from common.console import log, progress
from common.data.pictures import PictureError
from common.data.regions import Regions
from common.files import atomic, cache_folder, content_hash
from common.regions.finder import RegionFinder, Source


def cache_regions(
    finder: RegionFinder, sources: Iterable[Source], title: str
) -> tuple[dict[Source, Path], dict[Source, str]]:
    """Find the regions that are not cached yet. Gives the cached files, and the others' faults."""
    folder = cache_folder() / "regions" / finder.fingerprint
    files, faults = {}, {}
    with ThreadPoolExecutor() as pool:
        names = {source: pool.submit(_content_name, source) for source in dict.fromkeys(sources)}
        for source, name in names.items():
            try:
                files[source] = folder / name.result()
            except FileNotFoundError as error:
                faults[source] = f"{error.filename} is missing"
            except OSError as error:
                faults[source] = f"{error.filename} cannot be read: {error.strerror}"
    todo = [source for source, file in files.items() if not file.exists()]
    log.info(f"{title}: {len(names):,} pictures, {len(todo):,} of them not yet in {folder}")
    for source, found in progress(
        zip(todo, finder(todo), strict=True), "Finding regions", len(todo)
    ):
        if isinstance(found, PictureError):
            faults[source] = str(found)
            del files[source]
        else:
            with atomic(files[source]) as draft:
                draft.write_bytes(
                    save({k: v.copy() for k, v in vars(found).items() if v is not None})
                )
    return files, faults


def _content_name(source: Source) -> str:
    name = sha256(" ".join(map(content_hash, source)).encode()).hexdigest()
    return f"{name[:2]}/{name}.safetensors"


def load_regions(path: Path) -> Regions:
    """Map one picture's file. Nothing of the others is in memory."""
    return Regions(**load_file(path))
