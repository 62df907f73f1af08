"""MNER-SVG's LightningModule."""

from common.training.tagger import TaggerModule


class SVGModule(TaggerModule):
    def learning_rate(self, parameter_name: str) -> float:
        if parameter_name.startswith("network.") and "text_encoder." not in parameter_name:
            return self.optimizer_settings.fusion_lr
        return super().learning_rate(parameter_name)
