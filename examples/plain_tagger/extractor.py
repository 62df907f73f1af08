"""The network, and its way from records to records."""

from torch import Tensor, nn

from common.nn.text_encoder import TextEncoder
from common.tagging import Tagger, TaggerBlueprint, TaggingBatch, TaggingCollator


class PlainNetwork(nn.Module):
    def __init__(self, text_encoder: TextEncoder) -> None:
        super().__init__()
        self.text_encoder = text_encoder

    def forward(self, batch: TaggingBatch) -> tuple[Tensor, dict[str, Tensor]]:
        """`[records, words, size]`, and no losses besides the CRF's."""
        return batch.word_states(self.text_encoder(batch.text).text), {}


class PlainTagger(Tagger[TaggingBatch]):
    project = "plain-tagger"
    blueprint_type = TaggerBlueprint

    def __init__(self, blueprint: TaggerBlueprint, text_encoder: TextEncoder) -> None:
        super().__init__(blueprint, text_encoder)
        self.network = PlainNetwork(text_encoder)
        self.collate = TaggingCollator(blueprint, text_encoder.batcher)


EXTRACTOR = PlainTagger
