"""A file that is one JSON array: of our records, or of the CCKS-2022 contest's."""

from collections.abc import Iterator
from pathlib import Path

from pydantic_core import from_json

from common.data.ccks import TEXT_FIELD, from_ccks
from common.data.jsonl import from_fields, locate_paths
from common.data.layout import NamedPictures
from common.data.lines import first_line, numbered_lines
from common.data.record import Record
from common.errors import InputError, RecordError, first_problem


def is_json_array(path: Path) -> bool:
    return first_line(path).lstrip().startswith("[")


def read_json_array(path: Path, labels: bool = True) -> Iterator[Record | RecordError]:
    """Each item's record, or what is wrong with it. The whole file is in memory."""
    try:
        items = from_json("\n".join(line for _, line in numbered_lines(path)))
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    pictures = NamedPictures(path.parent)
    for number, item in enumerate(items, start=1):
        try:
            if isinstance(item, dict) and TEXT_FIELD in item:
                record, picture = from_ccks(item)
                yield record.replace(image=pictures.find(picture) if picture else None)
            else:
                yield locate_paths(from_fields(item, labels), path.parent)
        except ValueError as error:
            known_id = str(item["id"]) if isinstance(item, dict) and "id" in item else None
            yield RecordError(f"{path}, item {number}: {first_problem(error)}", known_id)
