"""Tiny models with random weights, saved as their libraries save real ones."""

import json
import string
from pathlib import Path

import torch
import transformers as hf
from safetensors.torch import save_model
from tokenizers import ByteLevelBPETokenizer, SentencePieceUnigramTokenizer

from common.data import drawings as sample
from projects.military_ee import sample as events_sample

SENTENCES = [
    *sample._SENTENCES,
    *sample._NAMES,
    *sample._TOWNS,
    string.printable[:94],
    "is a nickname town",
]
SIZES = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 64,
}


def wordpiece(more=()):
    words = sorted({word for text in SENTENCES for word in text.lower().split() if word.isalpha()})
    letters = [*string.ascii_lowercase, *string.digits]
    pieces = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *string.punctuation,
        *letters,
        *words,
        *more,
    ]
    pieces = dict.fromkeys([*pieces, *(f"##{letter}" for letter in letters)])
    return hf.BertTokenizer(vocab={piece: index for index, piece in enumerate(pieces)})


def byte_pairs():
    learned = ByteLevelBPETokenizer()
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    learned.train_from_iterator(SENTENCES, 400, 1, show_progress=False, special_tokens=specials)
    model = json.loads(learned.to_str())["model"]
    return hf.RobertaTokenizer(vocab=model["vocab"], merges=[tuple(m) for m in model["merges"]])


def unigrams():
    learned = SentencePieceUnigramTokenizer()
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    learned.train_from_iterator(SENTENCES, 200, False, specials, unk_token="<unk>")
    return hf.XLMRobertaTokenizer(
        vocab=[tuple(v) for v in json.loads(learned.to_str())["model"]["vocab"]]
    )


def text_encoder(folder, family="bert", positions=64, **config):
    tokenizer = {"roberta": byte_pairs, "xlm-roberta": unigrams, "camembert": unigrams}.get(
        family, wordpiece
    )()
    config = hf.AutoConfig.for_model(
        family,
        vocab_size=len(tokenizer),
        pad_token_id=tokenizer.pad_token_id,
        max_position_embeddings=positions,
        **SIZES | config,
    )
    return _saved(folder, hf.AutoModel, config, tokenizer)


def chinese_encoder(folder):
    """It knows the characters of the events' sample, and has a masked-language head."""
    source = Path(events_sample.__file__).read_text(encoding="utf-8")
    tokenizer = wordpiece(sorted({character for character in source if not character.isascii()}))
    config = hf.BertConfig(vocab_size=len(tokenizer), max_position_embeddings=64, **SIZES)
    return _saved(folder, hf.AutoModelForMaskedLM, config, tokenizer)


def resnet_config(**more):
    return hf.ResNetConfig(
        embedding_size=8, hidden_sizes=[16, 32], depths=[1, 1], layer_type="basic", **more
    )


def resnet(folder):
    processor = hf.ConvNextImageProcessor(size={"shortest_edge": 32})
    return _saved(folder, hf.AutoModel, resnet_config(), processor)


def vit(folder):
    """Saved with a classifier and so without a pooler, as the published ViTs are."""
    config = hf.ViTConfig(image_size=32, patch_size=16, **SIZES)
    processor = hf.ViTImageProcessor(size={"height": 32, "width": 32})
    return _saved(folder, hf.AutoModelForImageClassification, config, processor)


def dinov2(folder, **sizes):
    config = hf.Dinov2Config(image_size=32, patch_size=8, mlp_ratio=2, **SIZES | sizes)
    return _saved(folder, hf.AutoModel, config, hf.BitImageProcessor())


def clip(folder):
    vision = {"image_size": 32, "patch_size": 16, **SIZES}
    config = hf.CLIPConfig(text_config=SIZES, vision_config=vision, projection_dim=8)
    return _saved(folder, hf.AutoModel, config, hf.CLIPImageProcessor())


def random_clip(folder):
    """The paper's architecture, with random weights in a file."""
    import open_clip

    folder.mkdir()
    save_model(open_clip.create_model("ViT-B-32-quickgelu").half(), folder / "clip.safetensors")
    return f"open_clip:ViT-B-32-quickgelu:{folder / 'clip.safetensors'}"


def parser(folder):
    """A real spaCy pipeline that has learned one sentence."""
    import spacy
    from spacy.training import Example

    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    nlp.add_pipe("morphologizer")
    nlp.add_pipe("parser", config={"min_action_freq": 1})
    labels = {
        "heads": [1, 1, 1],
        "deps": ["nsubj", "ROOT", "dobj"],
        "pos": ["PROPN", "VERB", "PROPN"],
    }
    examples = [Example.from_dict(nlp.make_doc("Juno loves Oslo"), labels)]
    optimizer = nlp.initialize(lambda: examples)
    for _ in range(15):
        nlp.update(examples, sgd=optimizer)
    nlp.to_disk(folder)
    return str(folder)


def detr(folder):
    config = hf.DetrConfig(
        backbone_config=resnet_config(out_features=["stage2"]),
        d_model=32,
        encoder_layers=1,
        decoder_layers=1,
        encoder_ffn_dim=32,
        decoder_ffn_dim=32,
        num_queries=6,
        num_labels=3,
    )
    processor = hf.DetrImageProcessor(size={"shortest_edge": 48, "longest_edge": 80})
    return _saved(folder, hf.AutoModelForObjectDetection, config, processor)


def _saved(folder, auto_class, config, processor):
    torch.manual_seed(0)
    auto_class.from_config(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)
