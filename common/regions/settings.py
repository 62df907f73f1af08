from typing import Literal

from pydantic import Field, PositiveInt

from common.settings import Settings


class DetectorSettings(Settings):
    detector: str = "facebook/detr-resnet-50"
    """A transformers detector, ultralytics:WEIGHTS, or blobs for drawings on a plain ground."""
    detector_size: int | None = Field(default=None, ge=32)
    """The side to which the detector scales a picture, if not its own. Smaller is faster."""
    min_score: float = Field(default=0.1, ge=0, le=1)
    """The least confidence of a detection that becomes a candidate."""


class RegionSettings(DetectorSettings):
    """How pictures become candidate regions."""

    source: Literal["auto", "vinvl", "detector"] = "auto"
    """Where candidates come from. auto takes VinVL files if the dataset has them."""
    encoder: str = "facebook/dinov2-small"
    """Encodes the detector's crops: a transformers model, timm:NAME or open_clip:NAME:WEIGHTS."""
    concept_encoder: str | None = None
    """An encoder for visual concepts. Without it, or photos, they use the regions' features."""
    max_regions: PositiveInt = 32
    """Candidates kept for each picture."""
    crop_size: PositiveInt | None = None
    """The side to which crops are resized, if not the encoder's own."""
