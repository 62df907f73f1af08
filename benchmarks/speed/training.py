"""One epoch of training: bf16 where the hardware has it, AdamW, gradients clipped at 1."""

import os
import tempfile
import time

import torch
from lightning import Callback

from benchmarks.speed.workload import BATCH_SIZE, ENCODER, Workload, seconds, words_and_tags
from common.data.jsonl import write_jsonl
from common.nn.hardware import best_device, best_dtype

TWEETS, PICTURED_RECORDS = 480, 32
_BF16 = best_dtype(best_device()) == torch.bfloat16


class Stopwatch(Callback):
    """The time from the first step's start to the last one's end, in each of a run's stages."""

    total = 0.0

    def on_train_start(self, trainer, module):
        self._started = time.perf_counter()

    def on_train_end(self, trainer, module):
        Stopwatch.total += time.perf_counter() - self._started


def _fit(project: str, *options: str) -> float:
    """`mmie PROJECT fit`, without dev, checkpoints, export or scores."""
    from common.training.run import Run
    from mmie.cli import main

    Run.finish = lambda *_: None
    with tempfile.TemporaryDirectory() as folder:
        bare = ["--trainer.limit_val_batches=0", "--trainer.enable_checkpointing=false"]
        watched = [f"--trainer.callbacks={__name__}.Stopwatch", f"--out={folder}"]
        assert main([project, "fit", *options, *bare, *watched]) == 0
    return Stopwatch.total


def ours(workload: Workload, project: str, options: tuple[str, ...] = ()) -> float:
    folder, tweets = workload.scratch / "tweets", workload.tweets(TWEETS)
    for split in ("train", "dev"):
        write_jsonl(tweets, folder / f"{split}.jsonl")
    same = ["--data.pictures=ignore", "--model.short_links=false", "--trainer.max_epochs=1"]
    return _fit(
        project, f"--data.root={folder}", f"--data.batch_size={BATCH_SIZE}", *same, *options
    )


def _arguments(folder: str, **more):
    from transformers import TrainingArguments

    return TrainingArguments(
        folder,
        per_device_train_batch_size=BATCH_SIZE,
        num_train_epochs=1,
        bf16=_BF16,
        use_cpu=best_device().type == "cpu",
        optim="adamw_torch_fused",
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        **more,
    )


def transformers_trainer(workload: Workload, grouped: bool) -> float:
    """Its tweets are tokenized before the clock starts."""
    import transformers as hf

    tokenizer, examples = hf.AutoTokenizer.from_pretrained(ENCODER), []
    for words, tags in map(words_and_tags, workload.tweets(TWEETS)):
        pieces = tokenizer(words, is_split_into_words=True)
        labels = [-100 if n is None else workload.tags.index(tags[n]) for n in pieces.word_ids()]
        examples.append({**pieces, "labels": labels})
    model = hf.AutoModelForTokenClassification.from_pretrained(
        ENCODER, num_labels=len(workload.tags)
    )
    with tempfile.TemporaryDirectory() as folder:
        order = "group_by_length" if grouped else "random"
        trainer = hf.Trainer(
            model,
            _arguments(folder, train_sampling_strategy=order),
            hf.DataCollatorForTokenClassification(tokenizer),
            examples,
        )
        return trainer.train().metrics["train_runtime"]


def span_marker(workload: Workload) -> float:
    """With its defaults: rows of 256 pieces and 128 pairs of markers, spans of up to 8 words."""
    from datasets import Dataset
    from span_marker import SpanMarkerModel, Trainer

    examples = [
        {"tokens": words, "ner_tags": [workload.tags.index(tag) for tag in tags]}
        for words, tags in map(words_and_tags, workload.tweets(TWEETS))
    ]
    model = SpanMarkerModel.from_pretrained(ENCODER, labels=workload.tags)
    with tempfile.TemporaryDirectory() as folder:
        trainer = Trainer(model, _arguments(folder), train_dataset=Dataset.from_list(examples))
        return trainer.train().metrics["train_runtime"]


def multimodal(workload: Workload, naive: bool, project: str, data: str) -> float:
    """The default config's epochs, and the preparation of its pictures into an empty cache.

    The naive side gives each record a padded row, and prepares its picture whenever it is drawn.
    """
    from common.data import datamodule
    from common.data.batching import Example
    from common.data.loaders import PreparedSplit
    from common.data.reading import read_dataset
    from common.nn import packing

    folder = workload.scratch / data
    for split, count in (("train", workload.sized(PICTURED_RECORDS)), ("dev", 1)):
        records = [r for r in read_dataset(workload.data / data)["train"] if r.items and r.image]
        write_jsonl(records[:count], folder / f"{split}.jsonl")
    cache_pictures, draw, preparers, preparing = (
        datamodule.cache_pictures,
        PreparedSplit.__getitem__,
        [],
        [],
    )

    def timed_preparation(preparer, *rest):
        preparers.append(preparer)
        started, result = time.perf_counter(), cache_pictures(preparer, *rest)
        preparing.append(time.perf_counter() - started)
        return result

    def prepared_anew(split, index):
        example = draw(split, index)
        if example.picture is None or isinstance(index, int):
            return example
        return Example(
            example.record, preparers[0].prepare([preparers[0].source(example.record)])[0]
        )

    datamodule.cache_pictures = timed_preparation
    if naive:
        packing.assign_rows = lambda lengths: [[item] for item in range(len(lengths))]
        PreparedSplit.__getitem__ = prepared_anew
    with tempfile.TemporaryDirectory() as os.environ["MMIE_CACHE"]:
        training = _fit(project, f"--data.root={folder}", "--data.workers=0")
    return training if naive else training + sum(preparing)


def matmul_limit(workload: Workload) -> float:
    """The time that the encoder's matrix products alone would take at the machine's best rate."""
    from common.data.words import words_of
    from common.nn.text_encoder import TextEncoder

    encoder, device = TextEncoder.pretrained(ENCODER), best_device()
    texts = encoder.batcher.tokenizer([words_of(record.text) for record in workload.tweets(TWEETS)])
    pieces = sum(len(window.ids) for text in texts for window in text.windows)
    weights = sum(w.numel() for w in encoder.model.encoder.parameters() if w.ndim == 2)
    square = torch.randn(2048, 2048, device=device, dtype=best_dtype(device))
    best = min(seconds(lambda: (square @ square)[0, 0].item(), 3) for _ in range(5))
    return 6 * weights * pieces / (2 * 2048**3 / best)
