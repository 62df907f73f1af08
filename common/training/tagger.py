"""The LightningModule of the projects that tag."""

from common.tagging import TaggerOptimizerSettings
from common.training.module import ExtractionModule


class TaggerModule(ExtractionModule):
    optimizer_settings: TaggerOptimizerSettings

    def learning_rate(self, parameter_name: str) -> float:
        if parameter_name.startswith("head.crf."):
            return self.optimizer_settings.crf_lr
        return super().learning_rate(parameter_name)
