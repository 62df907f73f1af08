"""The base LightningModule: trains and scores any model, or a stage of one."""

import math
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, Protocol, cast

import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR
from torchmetrics import MetricCollection

from common.data.batching import FILLER, Example
from common.data.record import Record
from common.errors import InputError
from common.learner import Learner
from common.metrics.entity_f1 import EntityF1
from common.metrics.matching import Criterion
from common.training.optimizer import OptimizerSettings, clip_norm, make_optimizer, make_schedule

CHECKPOINT_FORMAT = 1


class HasExamples(Protocol):
    examples: Sequence[Example]


class ExtractionModule(LightningModule):
    """`metrics` are logged as `dev/NAME`. `predictions` holds those of the last evaluation."""

    def __init__(
        self,
        extractor: Learner[Any],
        optimizer: OptimizerSettings,
        metrics: Mapping[str, Criterion],
    ) -> None:
        super().__init__()
        self.extractor = extractor
        self.optimizer_settings = optimizer
        self.dev_metrics = MetricCollection(
            {name: EntityF1(criterion) for name, criterion in metrics.items()},
            prefix="dev/",
            compute_groups=False,
        )
        self._batches: list[list[Record]] = []
        self.predictions: list[Record] = []

    def learning_rate(self, parameter_name: str) -> float:
        settings = self.optimizer_settings
        return settings.encoder_lr if "text_encoder." in parameter_name else settings.head_lr

    def configure_optimizers(self) -> OptimizerLRScheduler:
        # Under fp16 the fused step unscales gradients itself, too late for clipping.
        fused = getattr(self.trainer.precision_plugin, "scaler", None) is None
        optimizer = make_optimizer(
            self.extractor, self.learning_rate, self.optimizer_settings, fused
        )
        steps = int(self.trainer.estimated_stepping_batches)
        schedule = make_schedule(optimizer, self.optimizer_settings, steps)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def configure_gradient_clipping(
        self,
        optimizer: torch.optim.Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        # Lightning's own refuses any fused optimizer under mixed precision, even with no scaler.
        if gradient_clip_val and gradient_clip_algorithm == "value":
            torch.nn.utils.clip_grad_value_(self.parameters(), gradient_clip_val)
        elif gradient_clip_val:
            clip_norm(optimizer, gradient_clip_val)

    def on_train_start(self) -> None:
        """A run that resumes on more devices, or with other batches, has other steps an epoch."""
        trainer = self.trainer
        schedule = cast(LambdaLR, trainer.lr_scheduler_configs[0].scheduler)
        steps = math.ceil(trainer.num_training_batches / trainer.accumulate_grad_batches)
        if schedule.last_epoch != (steps_done := self.current_epoch * steps):
            schedule.last_epoch = steps_done - 1
            schedule.step()

    def on_train_epoch_start(self) -> None:
        # Checkpoints hold no random state, so a resumed run repeats another only if epochs reseed.
        seed = self.trainer.datamodule.seed  # type: ignore[attr-defined]
        torch.manual_seed(hash((seed, self.current_epoch, self.global_rank)))

    def losses(self, batch: Any) -> dict[str, Tensor]:
        return self.extractor.losses(batch)

    def training_step(self, batch: HasExamples) -> Tensor:
        losses = self.losses(batch)
        total = torch.stack([*losses.values()]).sum()
        terms = {f"train/{name}": loss for name, loss in losses.items()}
        self.log_dict(terms | {"train/loss": total}, batch_size=len(batch.examples))
        return total

    def validation_step(self, batch: HasExamples) -> None:
        self.test_step(batch)
        self.dev_metrics.update(self._batches[-1], [example.record for example in batch.examples])

    def on_validation_epoch_end(self) -> None:
        # The scores are equal on all ranks already.
        self.log_dict(self.dev_metrics.compute(), sync_dist=True, reduce_fx="max")
        self.dev_metrics.reset()
        self.on_test_epoch_end()

    def test_step(self, batch: HasExamples) -> None:
        self._batches.append(self.extractor.extract(batch))

    def on_test_epoch_end(self) -> None:
        """Put the ranks' batches, which were dealt in turn, back in the file's order."""
        ranks: list[Any] = [self._batches] * self.trainer.world_size
        if len(ranks) > 1:
            torch.distributed.all_gather_object(ranks, self._batches)
        records = chain(*chain(*zip(*ranks, strict=True)))
        self.predictions = [record for record in records if record.id != FILLER.record.id]
        self._batches = []

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        blueprint = self.extractor.blueprint.model_dump(mode="json")
        checkpoint["mmie"] = {
            "format": CHECKPOINT_FORMAT,
            "project": self.extractor.project,
            "blueprint": blueprint,
        }

    def epoch_after(self, checkpoint: dict[str, Any]) -> int:
        """Where training resumes. Refuses weights that were learned for other labels or inputs."""
        saved = type(self.extractor.blueprint).model_validate(checkpoint["mmie"]["blueprint"])
        changed = [
            name
            for name, value in saved
            if name != "settings" and value != getattr(self.extractor.blueprint, name)
        ]
        if changed:
            raise InputError(
                f"The checkpoint was trained on other data: its {', '.join(changed)} differ."
            )
        return checkpoint["epoch"] + 1
