"""The request for knowledge about a record, from MKIF's section 3.2.

Stored answers are keyed by their prompt, so a change of wording makes users pay for them again.
"""

from collections.abc import Collection
from typing import Literal

Topic = Literal["background", "entities", "concepts"]

_REQUESTS: dict[Topic, str] = {
    "background": "provide brief background knowledge of this tweet",
    "entities": "tell me the named entities in the text",
    "concepts": "tell me the visual concepts in the image briefly",
}
ALL_TOPICS = list(_REQUESTS)


def knowledge_prompt(text: str, with_picture: bool, topics: Collection[Topic] = ALL_TOPICS) -> str:
    asked = [_REQUESTS[t] for t in ALL_TOPICS if t in topics and (with_picture or t != "concepts")]
    *first, last = asked or [_REQUESTS["background"]]
    wishes = f"{', '.join(first)}, and {last}" if first else last
    picture = ", and the image of this tweet is uploaded above" if with_picture else ""
    return f"Here is the text of a tweet: {text}{picture}. Please {wishes}."
