"""The commands that need no model. Each takes the arguments that `cli` parsed."""

import json
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from rich.table import Table

from common.console import log, plain_console
from common.data.check import counts, fingerprint, problems
from common.data.jsonl import write_jsonl
from common.data.layout import split_of
from common.data.reading import read_dataset, read_records
from common.data.record import Record
from common.errors import InputError
from common.files import refuse_to_overwrite
from common.knowledge.files import KnowledgeFile
from common.metrics import scoring
from common.metrics.matching import Rules


def score(arguments: Namespace) -> None:
    scores = scoring.score(_pairs(arguments), Rules(arguments.match, arguments.inclusive_pixels))
    if arguments.json:
        print(json.dumps(scoring.as_json(scores, arguments.by_type), indent=2))
    else:
        plain_console().print(*scoring.tables(scores, by_type=True))


def report(arguments: Namespace) -> None:
    from common.report.page import write_report

    refuse_to_overwrite(arguments.out, arguments.gold, arguments.predictions)
    pairs = _pairs(arguments)
    write_report(pairs, scoring.score(pairs), arguments.out, arguments.predictions.name)


def _pairs(arguments: Namespace) -> list[scoring.Pair]:
    gold, predictions = read_records(arguments.gold), read_records(arguments.predictions)
    if not gold:
        raise InputError(f"{arguments.gold} has no records.")
    pairs = scoring.pair_records(gold, predictions)
    if absent := len(gold) - sum(not record.error for record in predictions):
        log.warning(f"{absent:,} of {len(gold):,} records have no prediction and count as empty.")
    return pairs


def check(arguments: Namespace) -> None:
    data: Path = arguments.data
    if data.is_file():
        splits = {split_of(data.stem) or data.name: read_records(data)}
    else:
        splits = read_dataset(data, arguments.granularity)
    if arguments.knowledge:
        file = KnowledgeFile(arguments.knowledge)
        splits = {name: list(file.attach(records, name)) for name, records in splits.items()}
    facts = {
        name: {**counts(records), "fingerprint": fingerprint(records)}
        for name, records in splits.items()
    }
    found = list(problems(splits))
    if arguments.json:
        print(json.dumps({"splits": facts, "problems": found}, indent=2))
        return
    table = Table("")
    for name in facts:
        table.add_column(name, justify="right")
    for row in next(iter(facts.values())):
        cells = [column[row] for column in facts.values()]
        table.add_row(row, *(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in cells))
    plain_console().print(table)
    print("\n".join(["Problems:", *found] if found else ["No problems."]))


def convert(arguments: Namespace) -> None:
    if arguments.output.suffix.lower() != ".jsonl":
        raise InputError(f"The output is JSONL, so {arguments.output} should end in .jsonl")
    refuse_to_overwrite(arguments.output, arguments.input, arguments.knowledge)
    records: Iterable[Record] = read_records(arguments.input)
    if arguments.knowledge:
        records = KnowledgeFile(arguments.knowledge).attach(records, split_of(arguments.input.stem))
    write_jsonl(records, arguments.output)
