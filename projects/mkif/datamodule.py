"""MKIF's data, and the model that the training split calls for."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import torch
from pydantic import Field

from common.console import log, some
from common.data.datamodule import RecordDataModule
from common.data.reading import Splits
from common.data.record import Record
from common.data.settings import DataSettings
from common.data.words import split_words
from common.errors import InputError
from common.nn.text_encoder import TextEncoder
from projects.mkif.concepts import discover_concepts, sample_features
from projects.mkif.descriptions import Description, describe
from projects.mkif.extractor import MKIFExtractor, lies_inside
from projects.mkif.prompts import ALL_TOPICS, Topic, knowledge_prompt
from projects.mkif.settings import MKIFBlueprint, MKIFSettings

_PAPER_SPAN_WIDTH, _MOST_SPAN_WIDTH = 8, 64


class MKIFDataSettings(DataSettings):
    """The dataset and its preparation."""

    descriptions: Path | None = None
    """A YAML file that describes the types, for DKA."""
    topics: list[Topic] = Field(default=ALL_TOPICS, min_length=1)
    """What the language model is asked about each record."""


class MKIFDataModule(RecordDataModule):
    settings: MKIFDataSettings
    descriptions: dict[str, Description]

    def knowledge_prompt(self, text: str, with_picture: bool) -> str:
        return knowledge_prompt(text, with_picture, self.settings.topics)

    def read(self, *needed: str, only: bool = False) -> Splits:
        """For a prompt ablation, the records lose the knowledge that they came with."""
        if set(self.settings.topics) == set(ALL_TOPICS):
            return super().read(*needed, only=only)
        if self.settings.knowledge or not self.client:
            raise InputError(
                "A prompt ablation needs knowledge written anew:"
                " set --data.llm.model, and no --data.knowledge."
            )
        splits = super().read(*needed, only=only)
        sends_pictures = self.settings.pictures != "ignore" and self.settings.llm.send_pictures
        if "concepts" not in self.settings.topics and not (
            sends_pictures and any(r.image for r in splits[needed[0]])
        ):
            raise InputError(
                "Visual concepts are asked for only with a photo, and none would be sent."
            )
        return {
            name: [r.replace(knowledge=None) for r in records] for name, records in splits.items()
        }

    def prepare_training(self, model: MKIFSettings, device: torch.device) -> None:
        super().prepare_training(model, device)
        types = _hierarchy(self.splits["train"].records)
        self.descriptions = (
            describe(types, self.settings.descriptions, self.client) if model.dka.enabled else {}
        )

    def build_extractor(self, settings: MKIFSettings, text_encoder: TextEncoder) -> MKIFExtractor:
        train = self.splits["train"]
        records = train.records
        grounds = bool(self.finder) and any(
            entity.boxes for record in records for entity in record.entities
        )
        centres = None
        if grounds and settings.kdf.object_knowledge:
            features = sample_features(train.region_files, self.seed)
            centres = discover_concepts(
                features, settings.kdf.concepts, settings.kdf.clustering, self.seed
            )
        widest = max(len(split_words(r.text[e.start : e.end])) for r in records for e in r.entities)
        blueprint = MKIFBlueprint(
            settings=settings,
            types=_hierarchy(records),
            span_width=settings.max_span_width
            or min(max(widest, _PAPER_SPAN_WIDTH), _MOST_SPAN_WIDTH),
            nested=any(map(_has_nested_entities, records)),
            reads_knowledge=settings.knowledge_budget != 0 and any(r.knowledge for r in records),
            topics=self.settings.topics,
            regions=self.finder.settings if self.finder else None,
            region_size=self.region_size,
            grounds=grounds,
            concept_shape=None if centres is None else centres.shape,
        )
        log.info(f"{len(blueprint.types)} types: {some([*blueprint.types], 8)}")
        if not blueprint.reads_knowledge:
            log.warning("Training without knowledge. --data.knowledge or --data.llm.model adds it.")
        extractor = MKIFExtractor(blueprint, text_encoder)
        if extractor.network.kdf and centres is not None:
            extractor.network.kdf.set_concepts(torch.from_numpy(centres))
        return extractor


def _hierarchy(records: Sequence[Record]) -> dict[str, str | None]:
    """Each type, in alphabetical order, with the coarse type that it most often has."""
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    for entity in (entity for record in records for entity in record.entities):
        seen[entity.type].update(filter(None, [entity.coarse_type]))
    return {
        type_: max(seen[type_], key=seen[type_].__getitem__, default=None) for type_ in sorted(seen)
    }


def _has_nested_entities(record: Record) -> bool:
    ordered = sorted(record.entities, key=lambda entity: (entity.start, -entity.end))
    return any(lies_inside(inner, outer) for outer, inner in pairwise(ordered))
