"""The three-part prompt of section 3.2.2, and the entities that a reply lists.

Stored answers are keyed by their prompt, so a change of wording makes users pay for them again.
"""

import json
import re
from collections.abc import Collection, Sequence

from common.data.batching import Example
from common.data.record import Entity
from common.data.words import split_words
from common.knowledge.client import Request
from projects.mner_svg.retrieval import MSEA

_LISTED = re.compile(r"""["“](?P<words>[^"“”\n]+)["”]\s*:\s*["“]?(?P<type>[^,\]"”\n]+)""")


def knowledge_request(example: Example, msea: MSEA, types: Collection[str]) -> Request:
    """The SVG goes as its description, never as pixels. The example's labels are not read."""
    text = example.record.text
    parts = [
        "Task: Extract named entities from the following text and SVG description."
        f" The types are {', '.join(types)}. First list the entities in the form"
        ' ["words": TYPE, ...]. Then say in a sentence what the text and the SVG tell about them.'
    ]
    for number, shown in enumerate(msea.nearest(msea.encode([example])[0], text), 1):
        entities = ", ".join(f"{_quoted(words)}: {type_}" for words, type_ in shown.entities)
        parts.append(f"Example {number}:\n{_case(shown.text, shown.description)} [{entities}]")
    description = example.picture.description if example.picture else None
    return Request("\n\n".join([*parts, f"Input:\n{_case(text, description)}"]))


def _case(text: str, description: str | None) -> str:
    return f"Text: {_quoted(text)}\nSVG: {description or 'none'}\nEntities:"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def listed_entities(reply: str, text: str, types: Sequence[str]) -> list[Entity]:
    """Every place where the text has listed words, whatever their case; the longest first."""
    known = {type_.casefold(): type_ for type_ in types}
    listed: dict[tuple[str, ...], str] = {}
    for match in _LISTED.finditer(reply):
        if type_ := known.get(match["type"].strip(" .").casefold()):
            listed.setdefault(_folded(match["words"]), type_)
    offsets, words = split_words(text), _folded(text)
    entities, taken = [], set[int]()
    for phrase in sorted(filter(None, listed), key=len, reverse=True):
        for first in range(len(words) - len(phrase) + 1):
            own = range(first, first + len(phrase))
            if words[first : own.stop] == phrase and taken.isdisjoint(own):
                taken.update(own)
                start, end = offsets[first][0], offsets[own[-1]][1]
                entities.append(
                    Entity(start=start, end=end, text=text[start:end], type=listed[phrase], score=1)
                )
    return sorted(entities, key=lambda entity: entity.start)


def _folded(text: str) -> tuple[str, ...]:
    return tuple(text[start:end].casefold() for start, end in split_words(text))
