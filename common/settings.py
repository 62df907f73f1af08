"""The base of every group of options."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Checked values. A field's docstring is its help text on the command line."""

    model_config = ConfigDict(extra="forbid", frozen=True, protected_namespaces=())

    def changed(self, values: Mapping[str, Any]) -> Self:
        """A copy with other values. A name such as `vote.threshold` reaches into a group."""
        fields = self.model_dump()
        for name, value in values.items():
            group, _, inner = name.partition(".")
            fields[group] = fields[group] | {inner: value} if inner else value
        return self.model_validate(fields)


def flattened(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under their options' names, such as `data.llm.model`."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        is_group = isinstance(value, Mapping) and value
        flat |= flattened(value, f"{prefix}{name}.") if is_group else {prefix + name: value}
    return flat


def differing(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> list[str]:
    """The options with other values. One that only one side has is of another release."""
    return [name for name, value in ours.items() if theirs.get(name, value) != value]
