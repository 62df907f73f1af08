"""The base DataModule: a dataset folder in, batches of prepared examples out."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset

from common.console import log, some
from common.data.batching import FILLER, Draw, Example, TrainingBatches, evaluation_batches
from common.data.check import has_relative_boxes
from common.data.reading import Splits, read_dataset
from common.data.record import Record
from common.data.settings import DataSettings
from common.errors import InputError
from common.extractor import Extractor
from common.knowledge.client import KnowledgeClient, Prompt, Request
from common.knowledge.files import KnowledgeFile
from common.knowledge.prompts import knowledge_prompt
from common.nn.hardware import to_device
from common.nn.text_encoder import TextEncoder
from common.pictures.cache import cache_pictures, load_cached
from common.pictures.preparer import PicturePreparer, text_only

MOST_UNUSABLE_PICTURES = 0.2
LEAST_KNOWLEDGE_COVERAGE = 0.5


@dataclass
class PreparedSplit(Dataset[Example]):
    records: list[Record]
    picture_files: list[Path | None]
    picture_type: type[Any] = object

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, draw: Draw | int | None) -> Example:
        if draw is None:
            return FILLER
        index, hide_knowledge, hide_picture = Draw(draw) if isinstance(draw, int) else draw
        record, file = self.records[index], self.picture_files[index]
        return Example(
            record.replace(knowledge=None) if hide_knowledge else record,
            load_cached(self.picture_type, file) if file and not hide_picture else None,
        )


class RecordDataModule(LightningDataModule, ABC):
    """Prepare it, then set `collate` from the model, before asking for a loader."""

    def __init__(self, settings: DataSettings, root: Path, seed: int) -> None:
        super().__init__()
        self.settings, self.root, self.seed = settings, root, seed
        self.splits: dict[str, PreparedSplit] = {}
        self.preparer: PicturePreparer[Any] | None = None
        self.first_epoch = 0
        self.client = KnowledgeClient(settings.llm) if settings.llm.model else None
        self.collate: Callable[[Sequence[Example]], Any] = list

    @abstractmethod
    def build_preparer(
        self, settings: Any, training: list[Record], device: torch.device
    ) -> PicturePreparer[Any]:
        """The frozen models that pictures go through, given the model's settings."""

    @abstractmethod
    def build_extractor(self, settings: Any, text_encoder: TextEncoder) -> Extractor[Any]:
        """A new model, shaped by the prepared training split: its labels, its features."""

    def knowledge_request(self, example: Example, picture: Path | None) -> Request:
        """What a language model is asked about a record."""
        return Request(knowledge_prompt(example.record.text, picture is not None), picture)

    def check_text_encoder(self, settings: Any, encoder: TextEncoder) -> None:
        """Refuse an encoder that the model cannot use, before the wait for the preparation."""

    def picture_facts(self, split: str) -> list[str]:
        """What a user should know of a split's prepared pictures."""
        return []

    def prepare_training(self, model: Any, device: torch.device) -> None:
        """Read every split, and compute or fetch what is not cached. Cheap checks come first."""
        splits = self.read("train", "dev")
        if (few := self.settings.training_records) and few < len(splits["train"]):
            splits["train"] = random.Random(self.seed).sample(splits["train"], few)
        if not any(record.entities for record in splits["train"]):
            raise InputError(f"The train split of {self.root} has no entities.")
        if self.settings.pictures != "ignore":
            self._require_pictures(splits["train"])
            self.preparer = self.build_preparer(model, splits["train"], device)
        self._prepare(splits, self.knowledge_request if model.knowledge_budget != 0 else None)

    def prepare_evaluation(
        self, split: str, prompt: Prompt | None, preparer: PicturePreparer[Any] | None
    ) -> None:
        """Prepare one split for a trained model, with the model's own preparer."""
        records = self.read(split, only=True)[split]
        if preparer:
            self._require_pictures(records)
            self.preparer = preparer
        self._prepare({split: records}, prompt)

    def read(self, *needed: str, only: bool = False) -> Splits:
        """The splits that have records, or `only` the needed ones, with their knowledge."""
        splits = read_dataset(self.root, self.settings.granularity)
        for name in needed:
            if not splits.get(name):
                raise InputError(f"{self.root} has no {name} split, or an empty one.")
            if relative := [record.id for record in splits[name] if has_relative_boxes(record)]:
                raise InputError(
                    f"{self.root}, {name} split: boxes must be in pixels, and those of"
                    f" {some(relative)} lie within 0..1."
                )
        kept = needed if only else [name for name in splits if splits[name]]
        splits = {name: splits[name] for name in kept}
        if self.settings.knowledge:
            return _with_knowledge_file(splits, self.settings.knowledge)
        return splits

    def _require_pictures(self, records: list[Record]) -> None:
        if not any(record.has_picture for record in records):
            raise InputError(
                f"Found no pictures: there is no folder {self.root / 'images'} (files named by"
                " IMGID), and no record has an `image`."
                " To use the text alone, add --data.pictures=ignore"
            )

    def _prepare(self, splits: Splits, prompt: Prompt | None) -> None:
        self.splits = {name: self._with_pictures(name, records) for name, records in splits.items()}
        if self.client and prompt:
            self._write_knowledge(self.client, prompt)
        if self.settings.pictures == "shuffle":
            for split in self.splits.values():
                split.picture_files = _each_with_another(split, self.seed)

    def _with_pictures(self, name: str, records: list[Record]) -> PreparedSplit:
        if (preparer := self.preparer) is None:
            return PreparedSplit(records, [None] * len(records))
        try:
            sources = [preparer.source(record) for record in records]
        except InputError as error:
            raise InputError(f"{self.root}, {name} split: {error}") from error
        files, faults = cache_pictures(preparer, filter(None, sources), name)
        _report_unusable(
            name, [*dict.fromkeys(faults.values())], len({source.files for source in files})
        )
        preparer.check((s, load_cached(preparer.product, file)) for s, file in files.items())
        return PreparedSplit(
            [
                text_only(record, faults[source]) if source in faults else record
                for record, source in zip(records, sources, strict=True)
            ],
            [files.get(source) if source else None for source in sources],
            preparer.product,
        )

    def _write_knowledge(self, client: KnowledgeClient, prompt: Prompt) -> None:
        """One job for all splits, so that the count of requests is said once and in full."""
        examples = (split[index] for split in self.splits.values() for index in range(len(split)))
        known = iter(client.add_knowledge(examples, prompt))
        for split in self.splits.values():
            split.records = [next(known) for _ in split.records]

    def train_dataloader(self) -> DataLoader[Example]:
        assert self.trainer
        trainer = self.trainer
        batches = TrainingBatches(
            record_count=len(self.splits["train"]),
            batch_size=self.settings.batch_size,
            knowledge_dropout=self.settings.knowledge_dropout,
            picture_dropout=self.settings.picture_dropout,
            seed=self.seed,
            # Workers fetch their first batches before Lightning has restored a resumed epoch.
            current_epoch=lambda: max(trainer.current_epoch, self.first_epoch),
            rank=trainer.global_rank,
            world_size=trainer.world_size,
        )
        return self._loader("train", batches)

    def val_dataloader(self) -> DataLoader[Example]:
        return self._evaluation_loader("dev")

    def test_dataloader(self) -> DataLoader[Example]:
        return self._evaluation_loader("test")

    def transfer_batch_to_device(self, batch: Any, device: torch.device, _: int) -> Any:
        return to_device(batch, device)

    def _evaluation_loader(self, split: str) -> DataLoader[Example]:
        """Whole batches are dealt to the ranks: each record counts once, in the same company."""
        assert self.trainer
        edges = accumulate(map(len, evaluation_batches(self.splits[split].records)), initial=0)
        batches: list[Sequence[int | None]] = [range(start, end) for start, end in pairwise(edges)]
        batches += [[None]] * (-len(batches) % self.trainer.world_size)
        return self._loader(split, batches[self.trainer.global_rank :: self.trainer.world_size])

    def _loader(self, split: str, batches: Any) -> DataLoader[Example]:
        assert self.trainer
        workers = self.settings.workers
        if workers is None:
            workers = 2 if self.trainer.strategy.root_device.type == "cuda" else 0
        return DataLoader(
            self.splits[split],
            batch_sampler=batches,
            collate_fn=self.collate,
            num_workers=workers,
            generator=torch.Generator(),  # or starting an epoch would draw from dropout's stream
        )


def _with_knowledge_file(splits: Splits, path: Path) -> Splits:
    file = KnowledgeFile(path)
    for name, records in splits.items():
        covered = sum(file.covers(record) or bool(record.knowledge) for record in records)
        if covered < LEAST_KNOWLEDGE_COVERAGE * len(records):
            raise InputError(
                f"{path} has knowledge for only {covered:,} of the {len(records):,} texts"
                f" of the {name} split. Does it belong to another dataset?"
            )
        log.info(f"{name}: {covered:,} of {len(records):,} records have knowledge")
    return {name: list(file.attach(records, name)) for name, records in splits.items()}


def _report_unusable(split: str, faults: list[str], usable: int) -> None:
    total = len(faults) + usable
    if faults and (not usable or len(faults) > max(1, MOST_UNUSABLE_PICTURES * total)):
        raise InputError(
            f"{len(faults):,} of the {total:,} pictures of the {split} split are unusable:"
            f" {some(faults, 3)}. Most likely the download is incomplete, or the paths are not"
            " relative to the file that names them."
            " To use the text alone, add --data.pictures=ignore"
        )
    if faults:
        log.warning(
            "\n  ".join([f"{split}: these pictures' records go on as text alone:", *faults])
        )


def _each_with_another(split: PreparedSplit, seed: int) -> list[Path | None]:
    """Pass the distinct pictures round a random circle, so that no record keeps its own."""
    # By the record's own picture: one picture has several files if they depend on the text too.
    originals = [
        file and (record.image or record.regions)
        for record, file in zip(split.records, split.picture_files, strict=True)
    ]
    file_of = dict(zip(originals, split.picture_files, strict=True))
    circle = list(filter(None, file_of))
    random.Random(seed).shuffle(circle)
    successor = dict(zip(circle, circle[1:] + circle[:1], strict=True))
    return [original and file_of[successor[original]] for original in originals]
