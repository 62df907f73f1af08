"""The base DataModule: a dataset folder in, prepared splits out."""

import random
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import torch

from common.console import log, some
from common.data.batching import Example
from common.data.loaders import Loaders, PreparedSplit
from common.data.reading import Splits, read_dataset
from common.data.record import Record
from common.data.settings import DataSettings
from common.errors import InputError
from common.extractor import Extractor
from common.knowledge.client import KnowledgeClient, Prompt, Request, plain_request
from common.knowledge.files import KnowledgeFile
from common.model_folder import PICTURE_MODELS
from common.nn.text_encoder import TextEncoder
from common.pictures.cache import cache_pictures, load_cached
from common.pictures.preparer import PicturePreparer, text_only
from common.ranks import ALONE, Ranks

MOST_UNUSABLE_PICTURES = 0.2
LEAST_KNOWLEDGE_COVERAGE = 0.5


class RecordDataModule(Loaders, ABC):
    """`init_from` is the folder of the model that training starts from, if there is one."""

    def __init__(
        self,
        settings: DataSettings,
        root: Path,
        seed: int,
        ranks: Ranks = ALONE,
        init_from: Path | None = None,
    ) -> None:
        super().__init__(settings, seed, {})
        self.root, self.ranks, self.init_from = root, ranks, init_from
        self.preparer: PicturePreparer[Any] | None = None
        self.client = KnowledgeClient(settings.llm) if settings.llm.model else None

    def build_preparer(
        self, settings: Any, training: list[Record], device: torch.device
    ) -> PicturePreparer[Any]:
        """The frozen models that pictures go through, given the model's settings."""
        raise InputError("This model reads no pictures. Add --data.pictures=ignore")

    @abstractmethod
    def build_extractor(self, settings: Any, text_encoder: Any) -> Extractor[Any]:
        """A new model, shaped by the prepared training split: its labels, its features."""

    def knowledge_request(self, example: Example, picture: Path | None) -> Request:
        """What a language model is asked about a record, before there is a model."""
        return plain_request(example, picture)

    def before_preparing(self, settings: Any, encoder: TextEncoder) -> None:
        """Load or refuse what the model needs, so that a mistake shows before the long wait."""

    def picture_facts(self, split: str) -> list[str]:
        """What a user should know of a split's prepared pictures."""
        return []

    @property
    def model_preparer(self) -> PicturePreparer[Any] | None:
        """The one that is saved with the model."""
        return self.preparer

    def inherited(self, part: str = PICTURE_MODELS) -> Path | None:
        """That part of the folder of the model that training starts from, if it has it."""
        path = self.init_from and self.init_from / part
        return path if path and path.exists() else None

    def read_training(self) -> Splits:
        splits = self.read("train", "dev")
        if (few := self.settings.training_records) and few < len(splits["train"]):
            splits["train"] = random.Random(self.seed).sample(splits["train"], few)
        return splits

    def require_labels(self, training: list[Record]) -> None:
        if not any(record.entities for record in training):
            hint = " For its events, use military-ee." if any(r.events for r in training) else ""
            raise InputError(f"The train split of {self.root} has no entities.{hint}")

    def prepare_training(self, model: Any, device: torch.device) -> None:
        """Read every split, and compute or fetch what is not cached. Cheap checks come first."""
        splits = self.read_training()
        self.require_labels(splits["train"])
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
            return PreparedSplit.of_texts(records)
        try:
            sources = [preparer.source(record) for record in records]
        except InputError as error:
            raise InputError(f"{self.root}, {name} split: {error}") from error
        files, faults = cache_pictures(preparer, filter(None, sources), name, self.ranks)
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
        known = iter(self.ranks.from_first(lambda: client.add_knowledge(examples, prompt)))
        for split in self.splits.values():
            split.records = [next(known) for _ in split.records]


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
