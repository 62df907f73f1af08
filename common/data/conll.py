"""CoNLL: a word and one or two tags on each line, under an optional `IMGID:` line."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.resources.abc import Traversable

from pydantic import ValidationError

from common.data.lines import first_line, numbered_lines
from common.data.record import Entity, Record
from common.errors import InputError, RecordError, first_problem

_HEADER = "IMGID:"
_TAG = re.compile(r"O|[BIMESLU]-.+")


@dataclass
class Block:
    """One text's lines, split into columns."""

    first_line: int
    id: str | None = None
    rows: list[list[str]] = field(default_factory=list)


def read_blocks(path: Traversable) -> Iterator[Block]:
    block = None
    for number, line in numbered_lines(path):
        is_header = line.startswith(_HEADER)
        is_break = not line.strip() or line.startswith("-DOCSTART-")
        if block and (is_header or (is_break and block.rows)):
            yield block
            block = None
        if is_header:
            block = Block(number + 1, line.removeprefix(_HEADER).strip())
        elif not is_break:
            block = block or Block(number)
            # Not str.split(): a word may be empty, or a no-break space.
            block.rows.append(re.split(r"\t" if "\t" in line else " +", line.rstrip(" \t")))
    if block:
        yield block


def is_conll(path: Traversable) -> bool:
    """By its first line: a header, or a word and its tags."""
    first = first_line(path)
    _, *tags = first.split() or [""]
    return first.startswith((_HEADER, "-DOCSTART-")) or (
        bool(tags) and all(map(_TAG.fullmatch, tags))
    )


def tagged_spans(tags: Sequence[str]) -> list[tuple[int, int, str]]:
    """First word, last word and type of each entity in BIO, BIOES, BMES or BILOU tags.

    A tag that continues nothing starts an entity.
    """
    spans: list[tuple[int, int, str]] = []
    open_type = None
    for position, tag in enumerate(tags):
        prefix, type_ = tag[0], tag[2:]
        if prefix in "IMEL" and type_ == open_type:
            spans[-1] = (spans[-1][0], position, type_)
        elif prefix != "O":
            spans.append((position, position, type_))
        open_type = type_ if prefix in "BIM" else None
    return spans


def read_conll(path: Traversable) -> Iterator[Record | RecordError]:
    """Each block's record, or what is wrong with it. Of two tag columns the first is coarse."""
    for block in read_blocks(path):
        try:
            yield _to_record(block)
        except InputError as error:
            yield RecordError(f"{path}, {error}", block.id)
        except ValidationError as error:
            yield RecordError(f"{path}, line {block.first_line}: {first_problem(error)}", block.id)


def _to_record(block: Block) -> Record:
    words, start = [], 0
    for number, row in enumerate(block.rows, block.first_line):
        if len(row) not in (2, 3) or not all(map(_TAG.fullmatch, row[1:])):
            raise InputError(
                f"line {number}: expected a word and one or two tags such as O or B-PER,"
                f" found {' '.join(row)[:80]!r}"
            )
        if len(row) != len(block.rows[0]):
            raise InputError(f"line {number}: has another number of tags than the line above")
        words.append((start, start + len(row[0])))
        start += len(row[0]) + 1
    entities = [
        Entity(
            start=words[first][0],
            end=words[last][1],
            type=type_,
            coarse_type=(block.rows[first][1][2:] or None) if len(block.rows[0]) == 3 else None,
            starts_inside=block.rows[first][-1].startswith("I-"),
        )
        for first, last, type_ in tagged_spans([row[-1] for row in block.rows])
    ]
    text = " ".join(row[0] for row in block.rows)
    return Record(id=block.id, text=text, entities=entities, words=words)
