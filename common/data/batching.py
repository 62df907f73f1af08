"""Which records share a batch, and what training hides from them."""

import math
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from common.data.record import Record

EVALUATION_BATCH_SIZE = 64
_MOST_PADDED_CHARACTERS = 32_000  # so that one long text does not widen many short ones


@dataclass(frozen=True)
class Example:
    """A record with its prepared picture, if it has a usable one."""

    record: Record
    picture: Any = None
    """The product of the project's `PicturePreparer`."""


FILLER = Example(Record(text=""))
"""Evens out the ranks' batches in evaluation. It counts for nothing, and alone has no id."""


class Draw(NamedTuple):
    record: int
    hide_knowledge: bool = False
    hide_picture: bool = False
    epoch: int = 0


def evaluation_batches(records: Iterable[Record]) -> Iterator[list[Record]]:
    """Consecutive records. Testing and prediction share these, and so round alike."""
    batch: list[Record] = []
    longest = 0
    for record in records:
        longest = max(longest, len(record.text))
        if batch and longest * (len(batch) + 1) > _MOST_PADDED_CHARACTERS:
            yield batch
            batch, longest = [], len(record.text)
        batch.append(record)
        if len(batch) == EVALUATION_BATCH_SIZE:
            yield batch
            batch, longest = [], 0
    if batch:
        yield batch


@dataclass
class TrainingBatches:
    """One rank's batches. They follow from the seed and the epoch alone, also after resuming."""

    record_count: int
    batch_size: int
    knowledge_dropout: float
    picture_dropout: float
    seed: int
    current_epoch: Callable[[], int]
    rank: int = 0
    world_size: int = 1

    def __len__(self) -> int:
        return math.ceil(self.record_count / self.world_size / self.batch_size)

    def __iter__(self) -> Iterator[list[Draw]]:
        epoch = self.current_epoch()
        chance = random.Random(f"{self.seed} {epoch}")
        draws = [
            Draw(
                index,
                chance.random() < self.knowledge_dropout,
                chance.random() < self.picture_dropout,
                epoch,
            )
            for index in chance.sample(range(self.record_count), self.record_count)
        ]
        # Repeat a few records if need be: every rank must take the same number of steps.
        total = math.ceil(len(draws) / self.world_size) * self.world_size
        own = [draws[turn % len(draws)] for turn in range(self.rank, total, self.world_size)]
        for start in range(0, len(own), self.batch_size):
            yield own[start : start + self.batch_size]
