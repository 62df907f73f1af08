"""Knowledge that someone already wrote: the published `<EOS>` files, or our JSONL."""

import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib.resources.abc import Traversable
from pathlib import Path

from common.data.conll import read_blocks
from common.data.layout import JSONL_SUFFIXES, split_of
from common.data.reading import read_records
from common.data.record import Record
from common.errors import InputError
from common.files import require_modest_zip

MAX_ZIP_MIB = 1024
_END_OF_TEXT = "<EOS>"


class KnowledgeFile:
    """Knowledge looked up by a record's text, whatever its spacing or place in the file."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise InputError(f"The knowledge file {path} does not exist.")
        self._entries: dict[str, list[tuple[str | None, str]]] = defaultdict(list)
        try:
            for split, text, knowledge in _read(path):
                self._entries["".join(text.split())].append((split, knowledge))
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f"{path} is a damaged or encrypted zip: {error}") from error
        if not self._entries:
            raise InputError(
                f"{path} holds no knowledge. Expected JSONL records with `text` and `knowledge`,"
                f" or train, dev and test files in which {_END_OF_TEXT} follows each text."
            )

    def attach(self, records: Iterable[Record], split: str | None = None) -> Iterator[Record]:
        """The records, with this file's knowledge wherever it has some."""
        repeats: dict[str, int] = defaultdict(int)
        for record in records:
            key = "".join(record.text.split())
            if entries := self._entries.get(key):
                # A text posted twice has two pictures, and so two entries: take them in turn.
                own = [entry for entry in entries if entry[0] == split] or entries
                record = record.replace(knowledge=own[repeats[key] % len(own)][1])
                repeats[key] += 1
            yield record

    def covers(self, record: Record) -> bool:
        return "".join(record.text.split()) in self._entries


def _read(path: Path) -> Iterator[tuple[str | None, str, str]]:
    """Split, text and knowledge of each entry."""
    if path.is_dir():
        files: list[Traversable] = [*sorted(f for f in path.rglob("*.*") if split_of(f.stem))]
    elif path.suffix.lower() == ".zip":
        require_modest_zip(path, MAX_ZIP_MIB)
        archive = zipfile.ZipFile(path)
        names = [name for name in archive.namelist() if split_of(Path(name).stem)]
        files = [zipfile.Path(archive, name) for name in names if name.endswith(".txt")]
    else:
        files = [path]
    for file in files:
        split = split_of(Path(file.name).stem)
        if isinstance(file, Path) and file.suffix.lower() in JSONL_SUFFIXES:
            yield from ((split, r.text, r.knowledge) for r in read_records(file) if r.knowledge)
            continue
        for block in read_blocks(file):
            words = [row[0] for row in block.rows]  # the tags are gold labels: never read
            if _END_OF_TEXT not in words:
                raise InputError(f"{file}, line {block.first_line}: the text has no {_END_OF_TEXT}")
            end = words.index(_END_OF_TEXT)
            yield split, " ".join(words[:end]), " ".join(words[end + 1 :])
