"""MKIF's LightningModule."""

import torch

from common.data.words import split_words
from common.nn.hardware import to_device
from common.nn.text_encoder import TextEncoder, masked_mean
from common.training.module import ExtractionModule
from projects.mkif.descriptions import label_texts
from projects.mkif.extractor import MKIFExtractor

_DESCRIPTIONS_PER_PASS = 64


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
                dka.label_knowledge.copy_(
                    encode_labels(self.extractor.text_encoder, texts, self.device)
                )


@torch.no_grad()
def encode_labels(
    encoder: TextEncoder, texts: list[list[str]], device: torch.device
) -> torch.Tensor:
    """e_lk, `[types, size]`: the mean over a type's descriptions of each one's mean state."""
    words = [[text[start:end] for start, end in split_words(text)] for own in texts for text in own]
    was_training = encoder.training
    encoder.eval()
    means = []
    for start in range(0, len(words), _DESCRIPTIONS_PER_PASS):
        states = encoder(
            to_device(encoder.batcher(words[start : start + _DESCRIPTIONS_PER_PASS]), device)
        )
        means.append(masked_mean(states.text.float(), states.text_mask))
    encoder.train(was_training)
    return torch.stack([own.mean(0) for own in torch.cat(means).split([len(own) for own in texts])])
