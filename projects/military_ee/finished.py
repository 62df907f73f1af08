"""Finished stages: their weights, and the recipe that made them."""

import json
import shutil
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

import yaml
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_model, save_model
from torch import nn

from common.console import log
from common.data.loaders import PreparedSplit
from common.errors import InputError
from common.files import atomic
from common.ranks import Ranks
from common.settings import flattened
from common.training.options import Options

# A stage depends on every option but these, and those that only other stages read.
_UNREAD = ("model.min_score", "model.vote.", "data.root", "data.workers", "wandb", "score_test")
_TYPES = ("model.types.", "data.lexicon.")
_PRETRAINING = ("optimizer.pretraining_epochs",)
_ARGUMENTS = (*_TYPES, *_PRETRAINING, "model.arguments.", "optimizer.fgm", "data.substitution")
_CLASSES = ("model.class_encoder",)
_PICTURES = (
    "model.mapping",
    "optimizer.mapping_epochs",
    "data.pictures",
    "data.objects.",
    "data.yolo.",
)
_ALL = (*_ARGUMENTS, *_CLASSES, *_PICTURES)
_READ_BY = {
    "pretraining": _PRETRAINING,
    "types": _TYPES,
    "triggers": _TYPES,
    "arguments": _ARGUMENTS,
    "classes": _CLASSES,
    "mapping": _ALL,
}
# A resumed run may change the rest, say the batch size, for the stages that are still to come.
_FIXED_ON_RESUMING = (
    "records",
    "trainer.max_epochs",
    "data.lexicon.",
    "data.objects.",
    "data.yolo.",
    "data.substitution",
)


class FinishedStages:
    """Each is one file in the run's `checkpoints/`."""

    def __init__(
        self, folder: Path, options: Options, splits: Mapping[str, PreparedSplit], ranks: Ranks
    ) -> None:
        self._folder, self._other_run, self._ranks = folder / "checkpoints", options.reuse, ranks
        digest = sha256()
        for record in (*splits["train"].records, *splits["dev"].records):
            digest.update(record.model_dump_json(include={"text", "knowledge", "events"}).encode())
        self._recipe = flattened(yaml.safe_load(options.yaml)) | {"records": digest.hexdigest()}

    def load(self, name: str, stage: nn.Module) -> bool:
        """Give the stage its weights, if this run has them or the one that it reuses."""
        if not self._ranks.from_first(lambda: self._fetch(name)):
            return False
        load_model(stage, self._file(name))
        return True

    def save(self, name: str, stage: nn.Module) -> None:
        self._ranks.wait()  # until every rank has read the best checkpoint
        if self._ranks.is_first:
            with atomic(self._file(name)) as draft:
                save_model(stage, str(draft), {"recipe": json.dumps(self._recipe_of(name))})
            shutil.rmtree(self._folder / name, ignore_errors=True)

    def _fetch(self, name: str) -> bool:
        file = self._file(name)
        if file.exists():
            if changed := [
                k for k in self._changes(name, file) if k.startswith(_FIXED_ON_RESUMING)
            ]:
                raise InputError(
                    f"The stage {name} finished with other {changed[0]}. Start a new run."
                )
            log.info(f"The stage {name} is finished.")
        elif self._other_run and (other := self._other_run / "checkpoints" / file.name).exists():
            if changed := self._changes(name, other):
                log.info(f"The stage {name} of {self._other_run} has other {changed[0]}.")
                return False
            with atomic(file) as draft:
                shutil.copyfile(other, draft)
            log.info(f"The stage {name} is that of {self._other_run}.")
        return file.exists()

    def _file(self, name: str) -> Path:
        return self._folder / f"{name}.safetensors"

    def _recipe_of(self, name: str) -> dict[str, Any]:
        unread = (*_UNREAD, *set(_ALL) - set(_READ_BY[name.partition("_")[0]]))
        return {key: value for key, value in self._recipe.items() if not key.startswith(unread)}

    def _changes(self, name: str, file: Path) -> list[str]:
        try:
            with safe_open(file, "pt") as weights:
                theirs = json.loads(weights.metadata()["recipe"])
        except (SafetensorError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{file} is damaged: {error}") from error
        ours = self._recipe_of(name)
        return sorted(
            key for key in ours.keys() | theirs.keys() if ours.get(key) != theirs.get(key)
        )
