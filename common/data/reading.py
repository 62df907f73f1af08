"""Any supported file or dataset folder, read into records."""

from collections.abc import Iterator
from pathlib import Path

from common.data.conll import read_conll
from common.data.jsonl import read_jsonl
from common.data.layout import JSONL_SUFFIXES, Companions, Granularity, find_splits
from common.data.record import Record
from common.errors import InputError, RecordError

Splits = dict[str, list[Record]]


def stream_records(path: Path) -> Iterator[Record]:
    """The file's records, one at a time. One that cannot be read is a record with an `error`."""
    for position, record in enumerate(_parse(path)):
        if isinstance(record, RecordError):
            record = Record(id=record.record_id, text="", error=str(record))
        if record.id is None:
            record.id = str(position)
        yield record


def read_records(path: Path) -> list[Record]:
    """All of the file's records. The first that cannot be read raises."""
    records: dict[str, Record] = {}
    for position, record in enumerate(_parse(path)):
        if isinstance(record, RecordError):
            raise record
        if record.id is None:
            record.id = str(position)
        if record.id in records:
            raise InputError(f"{path}: record {position + 1} repeats the id {record.id!r}")
        records[record.id] = record
    return list(records.values())


def read_dataset(root: Path, granularity: Granularity = "fine") -> Splits:
    splits = {name: read_records(path) for name, path in find_splits(root, granularity).items()}
    if granularity == "coarse":
        for entity in (e for records in splits.values() for r in records for e in r.entities):
            entity.type, entity.coarse_type = entity.coarse_type or entity.type, None
    return splits


def _parse(path: Path) -> Iterator[Record | RecordError]:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name one of its files.")
    if path.suffix.lower() in JSONL_SUFFIXES:
        yield from read_jsonl(path)
        return
    companions = Companions(path)
    for item in read_conll(path):
        if isinstance(item, Record):
            try:
                companions.attach(item)
            except InputError as error:
                item = RecordError(str(error), item.id)
        yield item
