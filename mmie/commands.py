"""The commands that belong to no one project. Each takes the arguments that `cli` parsed."""

import json
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from rich.table import Table

import mmie
from common.console import log, plain_console
from common.data.check import counts, fingerprint, problems
from common.data.jsonl import to_json_line, write_jsonl
from common.data.layout import split_of
from common.data.reading import read_dataset, read_records, stream_records
from common.data.record import Record
from common.errors import InputError
from common.knowledge.files import KnowledgeFile
from common.metrics import scoring
from common.metrics.matching import Rules


def predict(arguments: Namespace) -> int:
    source: Path | None = arguments.input
    if (source is None) == (arguments.text is None):
        raise InputError("Give either an INPUT file or --text.")
    if source and (arguments.image or arguments.regions):
        raise InputError(
            "--image and --regions go with --text. In a file, each record names its own."
        )
    _refuse_to_overwrite(arguments.out, source, arguments.knowledge)
    llm = {
        k.removeprefix("llm."): v for k, v in vars(arguments).items() if k.startswith("llm.") and v
    }
    knowledge = KnowledgeFile(arguments.knowledge) if arguments.knowledge else None

    def inputs() -> Iterable[Record]:
        if source:
            records: Iterable[Record] = stream_records(source)
        else:
            records = [
                Record.model_construct(
                    text=arguments.text, image=arguments.image, regions=arguments.regions
                )
            ]
        return (
            knowledge.attach(records, split_of(source.stem) if source else None)
            if knowledge
            else records
        )

    if source and llm:
        lacking = sum(not (record.knowledge or record.error) for record in inputs())
        log.info(
            f"{lacking:,} records lack knowledge, so there will be at most that many requests."
        )
    elif source:
        source.stat()  # before the wait for the model

    from common.nn.hardware import tune_cpu_memory

    tune_cpu_memory()  # the command's process is ours to tune; a program that imports us is not
    model = mmie.load(
        arguments.model, device=arguments.device, full_precision=arguments.full_precision, llm=llm
    )
    tally: Counter[str] = Counter()
    results = _counted(model.predict(inputs()), tally)
    if arguments.out:
        write_jsonl(results, arguments.out)
    else:
        sys.stdout.buffer.writelines(to_json_line(record, Path()).encode() for record in results)
        sys.stdout.flush()
    if source:
        log.info(
            f"{tally['all']:,} records: {tally['errors']:,} with an error,"
            f" {tally['warnings']:,} with a warning"
        )
    return 1 if tally["errors"] else 0


def _counted(records: Iterable[Record], tally: Counter[str]) -> Iterator[Record]:
    for record in records:
        tally.update(all=1, errors=bool(record.error), warnings=bool(record.warnings))
        if record.error and tally["errors"] <= 5:
            log.error(f"record {record.id}: {record.error}")
        yield record


def score(arguments: Namespace) -> None:
    scores = scoring.score(_pairs(arguments), Rules(arguments.match, arguments.inclusive_pixels))
    if arguments.json:
        print(json.dumps(scoring.as_json(scores, arguments.by_type), indent=2))
    else:
        plain_console().print(*scoring.tables(scores, by_type=True))


def report(arguments: Namespace) -> None:
    from common.report.page import write_report

    _refuse_to_overwrite(arguments.out, arguments.gold, arguments.predictions)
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
    _refuse_to_overwrite(arguments.output, arguments.input, arguments.knowledge)
    records: Iterable[Record] = read_records(arguments.input)
    if arguments.knowledge:
        records = KnowledgeFile(arguments.knowledge).attach(records, split_of(arguments.input.stem))
    write_jsonl(records, arguments.output)


def _refuse_to_overwrite(output: Path | None, *inputs: Path | None) -> None:
    if output and output.is_dir():
        raise InputError(f"{output} is a folder. Name a file to write.")
    if output and output.exists() and any(path and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is also an input. Write to another file.")
