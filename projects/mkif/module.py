"""MKIF's LightningModule."""

import torch

from common.nn.text_encoder import TextEncoder
from common.training.module import ExtractionModule
from projects.mkif.descriptions import label_texts
from projects.mkif.extractor import MKIFExtractor


class MKIFModule(ExtractionModule):
    extractor: MKIFExtractor

    def learning_rate(self, parameter_name: str) -> float:
        if parameter_name.startswith(("network.cmi.", "network.dka.attention.")):
            return self.optimizer_settings.fusion_lr
        return super().learning_rate(parameter_name)

    def on_train_epoch_start(self) -> None:
        super().on_train_epoch_start()
        if dka := self.extractor.network.dka:
            blueprint = self.extractor.blueprint
            descriptions = self.trainer.datamodule.descriptions  # type: ignore[attr-defined]
            texts = label_texts(blueprint.types, descriptions, blueprint.settings.dka)
            with self.trainer.precision_plugin.forward_context():
                dka.label_knowledge.copy_(encode_labels(self.extractor.text_encoder, texts))


def encode_labels(encoder: TextEncoder, texts: list[list[str]]) -> torch.Tensor:
    """e_lk, `[types, size]`: the mean over a type's descriptions of each one's mean state."""
    means = encoder.vectors([text for own in texts for text in own])
    return torch.stack([own.mean(0) for own in means.split([len(own) for own in texts])])
