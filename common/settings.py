"""The base of every group of options."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Checked values. A field's docstring is its help text on the command line."""

    model_config = ConfigDict(extra="forbid", frozen=True, protected_namespaces=())
