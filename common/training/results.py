"""What a run says and writes about a split."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from common.console import log, plain_console
from common.data.check import fingerprint
from common.data.datamodule import PreparedSplit, RecordDataModule
from common.data.jsonl import write_jsonl
from common.data.record import Record
from common.extractor import Extractor
from common.files import write_text
from common.metrics.matching import boxes_match
from common.metrics.scoring import as_json, pair_records, score, tables
from common.report.page import write_report

SAMPLE_NOTICE = (
    "This is the built-in SAMPLE of generated drawings and sentences; its scores say nothing about"
    " real data. To train on yours, add DATA=folder to make, or --data.root folder to mmie."
)


def candidate_recall(split: PreparedSplit) -> str | None:
    """How many gold entities with a box have a candidate that fits: the ceiling of grounding."""
    hits = []
    for index, record in enumerate(split.records):
        if grounded := [entity for entity in record.entities if entity.boxes]:
            regions = split[index].regions
            candidates = regions.boxes.tolist() if regions else []
            hits += [any(boxes_match(e.boxes, [box]) for box in candidates) for e in grounded]
    if not hits or not any(split.region_files):
        return None
    share = f"{sum(hits):,} of {len(hits):,} entities with a box"
    return f"candidate recall {100 * sum(hits) / len(hits):.1f}% ({share})"


def publish(
    name: str,
    predictions: list[Record],
    extractor: Extractor[Any],
    data: RecordDataModule,
    folder: Path | None,
) -> dict[str, float]:
    """Print the split's scores and, given a folder, write its files. Returns each metric's F1."""
    split = data.splits[name]
    pairs = pair_records(split.records, predictions)
    scores = score(pairs)
    reasons = Counter(
        why for index in range(len(split)) for why in extractor.out_of_reach(split[index])
    )
    notes = _notes(data, split, "triple" in scores, extractor.blueprint.reads_knowledge)
    notes += [
        f"Gold entities out of reach, {why}: {count:,}." for why, count in reasons.most_common()
    ]
    if len(predictions) < len(split):
        notes.append(f"Only {len(predictions):,} of {len(split):,} records were predicted.")

    console = plain_console()
    console.print(f"Scores on the {name} split, {len(split):,} records", *tables(scores), sep="\n")
    console.print("\n".join(notes), soft_wrap=True)
    if folder:
        facts = {
            "split": name,
            "fingerprint": fingerprint(split.records),
            "pictures": data.settings.pictures if data.finder else "ignore",
            "out_of_reach": reasons,
            "notes": notes,
        }
        write_jsonl(predictions, folder / "predictions.jsonl")
        write_report(
            pairs, scores, folder / "report.html", f"{extractor.project}, {name} split", notes
        )
        write_text(folder / "evaluation.json", json.dumps(facts, indent=2) + "\n")
        write_text(folder / "metrics.json", json.dumps(as_json(scores), indent=2) + "\n")
        log.info(
            f"Results are in {folder}; report.html there has the scores by type and the errors."
        )
    return {metric: result.total.f1 for metric, result in scores.items()}


def _notes(
    data: RecordDataModule, split: PreparedSplit, grounded: bool, reads_knowledge: bool
) -> list[str]:
    notes = []
    if data.settings.root is None:
        notes.append(SAMPLE_NOTICE)
    if data.finder is None and grounded:
        notes.append(
            'No pictures were used: every answer is "no box", so eeg and triple say nothing'
            " of grounding."
        )
    elif data.finder is None:
        notes.append("No pictures were used.")
    elif data.settings.pictures == "shuffle":
        notes.append("Pictures were shuffled: each record had another's.")
    if grounded:
        notes.append('triple_no_box is what triple would be with "no box" for every entity.')
    if recall := candidate_recall(split):
        notes.append(f"Regions: {recall}.")
    if reads_knowledge:
        known = sum(bool(record.knowledge) for record in split.records)
        notes.append(f"Records with knowledge: {known:,} of {len(split):,}.")
    else:
        notes.append("No knowledge was used.")
    return notes
