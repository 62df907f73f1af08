"""CASF's LightningModule."""

from common.training.tagger import TaggerModule
from projects.casf.settings import CASFOptimizerSettings


class CASFModule(TaggerModule):
    optimizer_settings: CASFOptimizerSettings

    def learning_rate(self, parameter_name: str) -> float:
        if parameter_name.startswith("network.tower."):
            return self.optimizer_settings.picture_lr
        if parameter_name.startswith(("network.fusion.", "network.contrast.")):
            return self.optimizer_settings.fusion_lr
        return super().learning_rate(parameter_name)
