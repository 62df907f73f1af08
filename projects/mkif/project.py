"""The parts from which `mmie mkif ...` is put together."""

from pathlib import Path

from common.data.drawings import write_sample
from common.training.optimizer import OptimizerSettings
from common.training.project import Project
from projects.mkif.datamodule import MKIFDataModule, MKIFDataSettings
from projects.mkif.extractor import MKIFExtractor
from projects.mkif.module import MKIFModule
from projects.mkif.settings import MKIFSettings

PROJECT = Project(
    configs=Path(__file__).with_name("configs"),
    data_settings=MKIFDataSettings,
    model_settings=MKIFSettings,
    optimizer_settings=OptimizerSettings,
    datamodule=MKIFDataModule,
    module=MKIFModule,
    extractor=MKIFExtractor,
    write_sample=write_sample,
)
