"""CASF from records to records."""

from pathlib import Path

import torch

from common.nn.text_encoder import TextEncoder
from common.tagging import Tagger, TaggingCollator
from projects.casf.batch import CASFBatch, CASFCollator
from projects.casf.network import CASF, TextOnly
from projects.casf.settings import CASFBlueprint
from projects.casf.tower import PictureTower
from projects.casf.vre import VRE


class CASFExtractor(Tagger[CASFBatch]):
    """Without a `tower`, it builds the blueprint's, for the caller to load weights into."""

    project = "casf"
    blueprint_type = CASFBlueprint
    blueprint: CASFBlueprint

    def __init__(
        self, blueprint: CASFBlueprint, text_encoder: TextEncoder, tower: PictureTower | None = None
    ) -> None:
        super().__init__(blueprint, text_encoder)
        if blueprint.pictures:
            tower = tower or PictureTower.untrained(blueprint.pictures.tower, blueprint.settings)
            self.network = CASF(blueprint.settings, text_encoder, tower.train())
        else:
            self.network = TextOnly(text_encoder)
        self.collate = CASFCollator(
            TaggingCollator(blueprint, text_encoder.batcher), tower.size if tower else None
        )

    def load_preparer(self, device: torch.device, saved: Path | None) -> VRE | None:
        if not (isinstance(self.network, CASF) and (pictures := self.blueprint.pictures)):
            return None
        return VRE(pictures.vre, self.network.tower, list(self.blueprint.types), device, saved)


EXTRACTOR = CASFExtractor
