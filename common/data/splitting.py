"""One labelled file into train, dev and test."""

import random
from collections.abc import Hashable, Iterator, Mapping, Sequence

from common.data.reading import Splits
from common.data.record import Record
from common.errors import InputError
from common.files import content_hash


def split_records(records: Sequence[Record], shares: Mapping[str, float], seed: int) -> Splits:
    """Deal whole groups, each to the split that is furthest from its share. The order is kept."""
    groups = _groups(records)
    if len(groups) < len(shares):
        raise InputError(
            f"Records that share a picture or a text stay together, which leaves {len(groups)}"
            f" groups for {len(shares)} splits."
        )
    random.Random(seed).shuffle(groups)
    # A group that would overfill a small split goes first, while train has room for it.
    groups.sort(key=lambda group: 2 * len(group) <= min(shares.values()) * len(records))
    members: dict[str, list[int]] = {name: [] for name in shares}
    for left, group in zip(range(len(groups), 0, -1), groups, strict=True):
        empty = [name for name in shares if not members[name]]
        names = empty if left == len(empty) else [*shares]
        emptiest = min(names, key=lambda n: (len(members[n]) + len(group) / 2) / shares[n])
        members[emptiest] += group
    return {name: [records[index] for index in sorted(own)] for name, own in members.items()}


def _groups(records: Sequence[Record]) -> list[list[int]]:
    """Records joined by a chain of shared pictures."""
    parent = list(range(len(records)))

    def root(index: int) -> int:
        while parent[index] != index:
            parent[index] = index = parent[parent[index]]
        return index

    first_with: dict[Hashable, int] = {}
    for index, record in enumerate(records):
        for key in _keys(record):
            parent[root(index)] = root(first_with.setdefault(key, index))
    groups: dict[int, list[int]] = {}
    for index in range(len(records)):
        groups.setdefault(root(index), []).append(index)
    return list(groups.values())


def _keys(record: Record) -> Iterator[Hashable]:
    """A picture counts by its content, since a copy leaks as the original does.

    One text with two pictures is two examples. Without pictures it is one.
    """
    for path in filter(None, [record.image, record.regions]):
        yield content_hash(path) if path.is_file() else path
    if not record.has_picture:
        yield (record.text,)
