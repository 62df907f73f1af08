"""MKIF's options, and the blueprint that they make together with the data."""

from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from common.blueprint import Blueprint, EncoderSettings
from common.knowledge.prompts import Topic
from common.regions.settings import RegionSettings
from common.settings import Settings

Clustering = Literal["kmeans", "spherical", "gmm"]


class DKASettings(Settings):
    """Dual-level knowledge-guided alignment."""

    enabled: bool = True
    global_knowledge: bool = True
    """Let the labels attend over the record's knowledge."""
    conceptual: bool = True
    """Use each type's conceptual description."""
    discriminative: bool = True
    """Use the descriptions that set a type apart from its siblings."""
    layers: PositiveInt = 1
    temperature: PositiveFloat = 0.1


class KDFSettings(Settings):
    """Knowledge discovery-enhanced fusion. With neither source it is left out."""

    global_knowledge: bool = True
    """Fuse the record's knowledge into its regions."""
    object_knowledge: bool = True
    """Fuse each region's visual concept into it."""
    concepts: PositiveInt = 100
    """How many visual concepts to discover."""
    clustering: Clustering = "kmeans"


class MKIFSettings(EncoderSettings):
    """The network."""

    max_span_width: PositiveInt | None = None
    """The widest entity, in words. By default the widest in the training split, from 8 to 64."""
    head_size: PositiveInt = 384
    """The hidden size of the span heads."""
    cmi_layers: PositiveInt = 1
    geometry: bool = True
    """Tell the model each region's place, size and confidence."""
    coarse_weight: NonNegativeFloat = 0.0
    """The weight of a loss on the coarse types, where the data has them."""
    dropout: float = Field(default=0.1, ge=0, lt=1)
    dka: DKASettings = DKASettings()
    kdf: KDFSettings = KDFSettings()


class MKIFBlueprint(Blueprint):
    settings: MKIFSettings
    regions: RegionSettings | None
    """None for a model trained without pictures."""
    region_size: int | None
    """The length of a region's feature vector."""
    span_width: int
    nested: bool
    """Whether the training data has an entity inside another."""
    grounds: bool
    """Whether it has pictures and boxes to learn grounding from."""
    concept_shape: tuple[int, int] | None
    """The number of visual concepts and the size of their features."""
    topics: list[Topic]
    """What the knowledge prompt asks for."""

    def data_settings(self) -> dict[str, Any]:
        return {"regions": self.regions.model_dump(mode="json")} if self.regions else {}
