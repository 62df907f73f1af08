"""The parts from which `mmie plain-tagger ...` is put together."""

from pathlib import Path

from common.data.datamodule import RecordDataModule
from common.data.drawings import write_sample
from common.data.settings import DataSettings
from common.nn.text_encoder import TextEncoder
from common.tagging import TaggerBlueprint, TaggerOptimizerSettings, TaggerSettings
from common.training.project import Project
from common.training.tagger import TaggerModule

from .extractor import PlainTagger


class PlainDataModule(RecordDataModule):
    def build_extractor(self, settings: TaggerSettings, text_encoder: TextEncoder) -> PlainTagger:
        blueprint = TaggerBlueprint.for_training(settings, self.splits["train"].records)
        return PlainTagger(blueprint, text_encoder)


PROJECT = Project(
    configs=Path(__file__).with_name("configs"),
    data_settings=DataSettings,
    model_settings=TaggerSettings,
    optimizer_settings=TaggerOptimizerSettings,
    datamodule=PlainDataModule,
    module=TaggerModule,
    extractor=PlainTagger,
    write_sample=write_sample,
)
