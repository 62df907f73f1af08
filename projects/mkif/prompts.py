"""The paper's prompts for the types' descriptions (section 3.3).

Stored answers are keyed by their prompt, so a change of wording makes users pay for them again.
"""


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
