"""spaCy's dependency parser, loaded by name or from a model folder."""

import shlex
import sys
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from common.errors import InputError

if TYPE_CHECKING:
    from spacy.language import Language


def load_parser(name: str | Path) -> "Language":
    """`to_disk(folder)` writes what this reads."""
    import spacy

    if not (spacy.util.is_package(str(name)) or Path(name).is_dir()):
        raise InputError(
            f"The parser {name} is not installed. Install it with:"
            f" {shlex.quote(sys.executable)} -m spacy download {shlex.quote(str(name))}"
        )
    try:
        parser = spacy.load(name, exclude=["ner", "lemmatizer", "senter"])
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load the parser {name}: {error}") from error
    if "parser" not in parser.pipe_names:
        raise InputError(f"The spaCy model {name} has no dependency parser.")
    return parser


def parser_hash(parser: "Language") -> str:
    return sha256(parser.to_bytes(exclude=["vocab", "tokenizer", "meta.json"])).hexdigest()
