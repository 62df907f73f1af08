"""Regions on disk: a file for each picture, named by its content, in a folder for each finder.

A file appears whole or not at all, so a stopped job resumes and two jobs can share the folder.
"""

from collections import OrderedDict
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
    names, faults = _content_names(sources)
    files = {source: folder / name[:2] / f"{name}.safetensors" for source, name in names.items()}
    todo = [source for source, file in files.items() if not file.exists()]
    log.info(
        f"{title}: {len(names) + len(faults):,} pictures, {len(todo):,} of them not yet in {folder}"
    )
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


def _content_names(sources: Iterable[Source]) -> tuple[dict[Source, str], dict[Source, str]]:
    """A hash of each source's content, and the faults of those that cannot be read."""

    def name(source: Source) -> str:
        return sha256(" ".join(map(content_hash, source)).encode()).hexdigest()

    names, faults = {}, {}
    with ThreadPoolExecutor() as pool:
        for source, hashed in {s: pool.submit(name, s) for s in dict.fromkeys(sources)}.items():
            try:
                names[source] = hashed.result()
            except FileNotFoundError as error:
                faults[source] = f"{error.filename} is missing"
            except OSError as error:
                faults[source] = f"{error.filename} cannot be read: {error.strerror}"
    return names, faults


class RecentRegions:
    """For prediction, which leaves nothing on disk: the last few pictures' regions, in memory."""

    _KEPT = 256

    def __init__(self, finder: RegionFinder) -> None:
        self.finder = finder
        self._known: OrderedDict[str, Regions] = OrderedDict()

    def __call__(self, sources: Iterable[Source]) -> dict[Source, Regions | PictureError]:
        names, faults = _content_names(sources)
        found: dict[Source, Regions | PictureError] = {
            s: PictureError(why) for s, why in faults.items()
        }
        found |= {
            source: self._known[name] for source, name in names.items() if name in self._known
        }
        todo = [source for source in names if source not in found]
        for source, regions in zip(todo, self.finder(todo), strict=True):
            found[source] = regions
            if isinstance(regions, Regions):
                self._known[names[source]] = regions
        while len(self._known) > self._KEPT:
            self._known.popitem(last=False)
        return found


def load_regions(path: Path) -> Regions:
    """Map one picture's file. Nothing of the others is in memory."""
    return Regions(**load_file(path))
