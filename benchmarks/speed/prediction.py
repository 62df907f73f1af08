"""Prediction with bert-base, in the hardware's fastest safe precision."""

import json
import sys

from benchmarks.speed.scoring import process
from benchmarks.speed.workload import ENCODER, Workload, seconds

TEXTS = 10_000
_BATCH_SIZES = (1, 8, 32, 128)


def _our_model(workload: Workload):
    """Trained a little, so that it finds about as many entities as there are."""
    folder = workload.scratch / "tagger"
    if not folder.exists():
        from common.data.jsonl import write_jsonl

        for split, count in (("train", 480), ("dev", 0)):
            write_jsonl(workload.tweets(count), workload.scratch / f"tagger-data/{split}.jsonl")
        data = [f"--data.root={workload.scratch / 'tagger-data'}", "--data.pictures=ignore"]
        same = ["--model.short_links=false", "--trainer.max_epochs=1"]
        process("-m", "mmie", "casf", "fit", *data, *same, f"--out={folder}")
    return folder / "model"


def _pipeline():
    import transformers as hf

    from common.nn.hardware import best_device, best_dtype

    device = best_device()
    model = hf.AutoModelForTokenClassification.from_pretrained(
        ENCODER, id2label=dict(enumerate(["O", "B-X", "I-X"])), dtype=best_dtype(device)
    )
    model.classifier.bias.data[0] = 3  # so that it spends no time on a flood of entities
    return hf.pipeline("ner", model, tokenizer=ENCODER, aggregation_strategy="first", device=device)


def _best_batch_size(workload: Workload) -> int:
    file = workload.scratch / "batch-size"
    if not file.exists():
        tagger, texts = _pipeline(), [record.text for record in workload.tweets(256)]
        tagger(texts[:8])
        times = {size: seconds(lambda n=size: tagger(texts, batch_size=n)) for size in _BATCH_SIZES}
        file.write_text(str(min(times, key=times.get)))
    return int(file.read_text())


def in_python(workload: Workload, peer: bool, many: bool) -> float:
    import mmie

    texts = [record.text for record in workload.tweets(TEXTS if many else 200)]
    if peer:
        size, tagger = _best_batch_size(workload), _pipeline()
        all_at_once, alone = (lambda: tagger(texts, batch_size=size)), tagger
    else:
        model = mmie.load(_our_model(workload))
        all_at_once, alone = (lambda: [*model.predict(texts)]), model.predict
    alone(texts[0])
    return seconds(all_at_once) if many else seconds(lambda: [*map(alone, texts)]) / len(texts)


def as_command(workload: Workload, peer: bool) -> float:
    source, out = workload.scratch / "texts.txt", workload.scratch / "predicted.jsonl"
    source.write_text("".join(f"{record.text}\n" for record in workload.tweets(TEXTS)), "utf-8")
    out.unlink(missing_ok=True)
    if peer:
        return process("-m", __name__, source, out, _best_batch_size(workload))
    return process("-m", "mmie", "predict", _our_model(workload), source, "--out", out)


if __name__ == "__main__":  # the script that a user of the pipeline would write
    with open(sys.argv[1], encoding="utf-8") as lines, open(sys.argv[2], "w") as results:
        for found in _pipeline()(lines.read().splitlines(), batch_size=int(sys.argv[3])):
            print(json.dumps(found, default=float), file=results)
