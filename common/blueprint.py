"""What every model knows of itself besides its weights."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from pydantic import BaseModel, Field, NonNegativeInt

from common.console import log, some
from common.data.record import Record, Span
from common.data.words import shorten_link
from common.knowledge.condense import condense
from common.nn.packing import TextBatch, TextBatcher
from common.settings import Settings


class EncoderSettings(Settings):
    text_encoder: str = "bert-base-uncased"
    """A Hugging Face encoder: its name, or a folder."""
    knowledge_budget: NonNegativeInt | None = 32
    """Pieces of knowledge that follow the text; null for all that fit."""
    knowledge_reasoning: bool = False
    """Of knowledge in the form "Named entities: ... Reasoning: ...", read the reasoning too."""
    short_links: bool = False
    """Read a link as its host's name. The rest of it is noise, and can be half a tweet's pieces."""
    min_score: float = Field(default=0.0, ge=0, lt=1)
    """The least probability of a prediction. It may change after training."""

    decoding: ClassVar[tuple[str, ...]] = ("min_score",)
    """The settings on which no weight depends."""


class Blueprint(BaseModel):
    """All that shapes a model: its settings, and what the data decided."""

    settings: EncoderSettings
    types: dict[str, str | None]
    """Each type with its coarse type, in the order of the network's outputs."""
    reads_knowledge: bool

    @classmethod
    def for_training(
        cls,
        settings: EncoderSettings,
        records: Sequence[Record],
        types: dict[str, str | None] | None = None,
        **own_fields: Any,
    ) -> Self:
        """`types` are by default those of the records' entities."""
        types = types or type_hierarchy(records)
        log.info(f"{len(types)} types: {some([*types], 8)}")
        reads_knowledge = settings.knowledge_budget != 0 and any(r.knowledge for r in records)
        if not reads_knowledge:
            log.info("Training without knowledge. --data.knowledge or --data.llm.model adds it.")
        return cls(settings=settings, types=types, reads_knowledge=reads_knowledge, **own_fields)

    def data_settings(self) -> dict[str, Any]:
        """The `--data.*` options that the weights depend on, such as the picture's encoder."""
        return {}

    def text_batch(
        self,
        batcher: TextBatcher,
        records: Sequence[Record],
        words: Sequence[Sequence[Span]],
        prompts: Sequence[Sequence[str]] = (),
    ) -> TextBatch:
        """Each record's words: after its prompt's, or before the knowledge that the model reads."""
        settings = self.settings
        spelled = [[r.text[a:b] for a, b in own] for r, own in zip(records, words, strict=True)]
        if settings.short_links:
            spelled = [[shorten_link(word) for word in own] for own in spelled]
        if prompts or not self.reads_knowledge:
            return batcher(spelled, prompts=prompts)
        knowledge = [condense(r.knowledge or "", settings.knowledge_reasoning) for r in records]
        return batcher(spelled, knowledge, settings.knowledge_budget)


def type_hierarchy(records: Sequence[Record]) -> dict[str, str | None]:
    """Each type, in alphabetical order, with the coarse type that it most often has."""
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    for entity in (entity for record in records for entity in record.entities):
        seen[entity.type].update(filter(None, [entity.coarse_type]))
    return {
        type_: max(seen[type_], key=seen[type_].__getitem__, default=None) for type_ in sorted(seen)
    }
