"""Knowledge cut to what is worth its tokens."""

import re

_HEADING = re.compile(r"\s*Named entit(?:y|ies)\s*:", re.IGNORECASE)
_NUMBERING = re.compile(r"(?:^|(?<=[\s);,]))\d{1,2}\.(?!\d)")


def condense(knowledge: str, keep_reasoning: bool) -> str:
    """Drop the heading and numbering of "Named entities: 1. ... Reasoning: ...".

    The published knowledge has that form. Text of any other form is returned as it is.
    """
    heading = _HEADING.match(knowledge)
    if not heading:
        return knowledge
    entities, _, reasoning = knowledge[heading.end() :].partition("Reasoning")
    kept = [_NUMBERING.sub(" ", entities), reasoning.lstrip(" :") if keep_reasoning else ""]
    return " ".join(" ".join(kept).split())
