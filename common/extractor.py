"""What a project's model must do to be trained, saved and used."""

import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.torch import load_file, save_model
from torch import Tensor, nn
from transformers.initialization import no_init_weights

from common.data.batching import Example
from common.data.record import Record
from common.errors import InputError
from common.files import atomic
from common.model_folder import MANIFEST, MODEL_FORMAT, read_manifest
from common.nn.text_encoder import TextEncoder
from common.regions.finder import RegionFinder
from common.regions.settings import RegionSettings
from common.settings import Settings

Batch = TypeVar("Batch")


class EncoderSettings(Settings):
    text_encoder: str = "bert-base-uncased"
    """A Hugging Face encoder: its name, or a folder."""


class Blueprint(BaseModel):
    """All that shapes a model besides its weights: its settings, and what the data decided."""

    settings: EncoderSettings
    regions: RegionSettings | None
    """None for a model trained without pictures."""
    region_size: int | None
    """The length of a region's feature vector."""
    reads_knowledge: bool


class Extractor(nn.Module, ABC, Generic[Batch]):
    """A network together with its way from records to tensors and back."""

    project: ClassVar[str]
    blueprint_type: ClassVar[type[Blueprint]]

    blueprint: Blueprint
    collate: Callable[[Sequence[Example]], Batch]
    """Holds no weights, so that data loaders' workers can run it."""

    def __init__(self, blueprint: Any, text_encoder: TextEncoder) -> None:
        super().__init__()
        self.blueprint = blueprint

    @property
    @abstractmethod
    def text_encoder(self) -> TextEncoder: ...

    @abstractmethod
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """The terms whose sum is minimised."""

    @abstractmethod
    def extract(self, batch: Batch) -> list[Record]:
        """The batch's records, with predictions in place of their labels."""

    @abstractmethod
    def out_of_reach(self, example: Example) -> list[str]:
        """For each gold item that the model could not get right, the reason."""

    @abstractmethod
    def knowledge_prompt(self, text: str, with_picture: bool) -> str:
        """What a language model is asked about a record."""

    def save(self, folder: Path, finder: RegionFinder | None) -> None:
        """Write all that prediction needs, with no pickle and no reference to anything outside."""
        with atomic(folder) as draft:
            draft.mkdir()
            save_model(self, str(draft / "model.safetensors"))
            self.text_encoder.save_config(draft / "text_encoder")
            if finder:
                finder.save(draft / "regions")
            blueprint = self.blueprint.model_dump(mode="json")
            manifest = {"format": MODEL_FORMAT, "project": self.project, "blueprint": blueprint}
            (draft / MANIFEST).write_text(json.dumps(manifest, indent=2))
            for weights in draft.rglob("*.safetensors"):  # safetensors makes them private
                shutil.copymode(draft / MANIFEST, weights)
            if folder.exists():
                shutil.rmtree(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        blueprint = cls.blueprint_type.model_validate(read_manifest(folder)["blueprint"])
        with no_init_weights():
            extractor = cls(blueprint, TextEncoder.untrained(folder / "text_encoder"))
        try:
            extractor.load_state_dict(load_file(folder / "model.safetensors"))
        except (RuntimeError, SafetensorError) as error:
            raise InputError(f"{folder / 'model.safetensors'} is damaged: {error}") from error
        return extractor.eval()
