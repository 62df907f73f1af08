"""What a project hands to the shared run."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common.blueprint import EncoderSettings
from common.data.datamodule import RecordDataModule
from common.data.settings import DataSettings
from common.extractor import Extractor
from common.training.module import ExtractionModule
from common.training.optimizer import OptimizerSettings
from common.training.run import Run

MMIE = (sys.executable, "-P", "-m", "mmie")
"""Our command. -P keeps a user's own common.py, in the current folder, from replacing ours."""


@dataclass(frozen=True)
class Project:
    configs: Path
    """The folder of its YAML files, with at least default.yaml and sample.yaml."""
    data_settings: type[DataSettings]
    model_settings: type[EncoderSettings]
    optimizer_settings: type[OptimizerSettings]
    datamodule: type[RecordDataModule]
    module: type[ExtractionModule]
    extractor: type[Extractor[Any]]
    write_sample: Callable[[Path], None]
    """Generates the built-in sample in a new folder."""
    run: type[Run] = Run

    @property
    def name(self) -> str:
        return self.extractor.project

    @property
    def sweeps(self) -> Path:
        return self.configs.with_name("sweeps")

    @property
    def tables(self) -> Path:
        """A YAML file that lists the configs of each table's rows."""
        return self.configs.with_name("tables.yaml")
