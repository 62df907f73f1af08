"""The paper's prompts (sections 3.2 and 3.3).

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


def knowledge_prompt(text: str, with_picture: bool, topics: Collection[Topic]) -> str:
    asked = [_REQUESTS[t] for t in ALL_TOPICS if t in topics and (with_picture or t != "concepts")]
    *first, last = asked or [_REQUESTS["background"]]
    wishes = f"{', '.join(first)}, and {last}" if first else last
    picture = ", and the image of this tweet is uploaded above" if with_picture else ""
    return f"Here is the text of a tweet: {text}{picture}. Please {wishes}."


def conceptual_prompt(type_: str) -> str:
    word = spoken(type_)
    return f"Please describe both the textual and visual concept of the given word, briefly: {word}"


def discriminative_prompt(type_: str, sibling: str, coarse_type: str) -> str:
    first, second = spoken(type_), spoken(sibling)
    return (
        f"{first} and {second} belong to the category {spoken(coarse_type)}. Please provide"
        f" useful features for distinguishing the original class {first} from the similar class"
        f" {second}, briefly."
    )


def spoken(type_: str) -> str:
    return type_.replace("_", " ")
