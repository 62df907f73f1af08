"""Lightning's Trainer with our defaults. Whatever the user set wins."""

import os
import sys
from datetime import timedelta
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities import rank_zero_only
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from common.errors import InputError
from common.nn.hardware import best_device, best_dtype
from common.ranks import ALONE, Ranks
from common.training.checkpoints import SafeCheckpointIO

_PRECISIONS = {torch.bfloat16: "bf16-mixed", torch.float16: "16-mixed", torch.float32: "32-true"}

TRAINER_DEFAULTS = {
    "devices": 1,  # more change the batch size, so the user asks for them
    "max_epochs": 4,
    "gradient_clip_val": 1.0,
    "num_sanity_val_steps": 0,
    "log_every_n_steps": 10,
    "enable_model_summary": False,
    "use_distributed_sampler": False,  # ours deal the records themselves
}


def device_for(accelerator: object) -> torch.device:
    """Where preparation runs, and whose arithmetic decides the precision."""
    return torch.device("cpu") if accelerator == "cpu" else best_device()


def join_ranks(options: dict[str, Any]) -> Ranks:
    """Start the job's other processes, or meet them. A Trainer alone would wait until `fit`."""
    trainer = make_trainer(options, [], [])
    strategy, launcher = trainer.strategy, trainer.strategy.launcher
    if trainer.world_size == 1:
        rank_zero_only.rank = 0  # type: ignore[attr-defined]  # whichever SLURM task this is
        return ALONE
    if type(strategy) is not DDPStrategy or strategy._start_method != "popen" or not launcher:
        raise InputError("Several devices work through DDP only. Leave out --trainer.strategy.")
    is_unmanaged = isinstance(strategy.cluster_environment, LightningEnvironment)
    if trainer.num_nodes > 1 and is_unmanaged and "MASTER_ADDR" not in os.environ:
        raise InputError(
            f"This would wait for {trainer.num_nodes} nodes. Start it with srun or torchrun,"
            " or set --trainer.num_nodes=1"
        )
    launcher.launch(strategy.setup_environment, trainer=trainer)
    # NCCL gives up on a rank after minutes, and one may have to wait hours for knowledge.
    patient = torch.distributed.new_group(backend="gloo", timeout=timedelta(days=7))
    return Ranks(trainer.global_rank, trainer.world_size, patient)


def _torchrun_layout() -> dict[str, Any]:
    """Without it each of torchrun's processes would train alone."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return {}
    devices = int(os.environ["LOCAL_WORLD_SIZE"])
    return {"devices": devices, "num_nodes": int(os.environ["WORLD_SIZE"]) // devices}


def make_trainer(
    options: dict[str, Any], callbacks: list[Callback], loggers: list[Logger]
) -> Trainer:
    torch.backends.cuda.matmul.allow_tf32 = True
    chosen = {name: value for name, value in options.items() if value is not None}
    defaults: dict[str, Any] = {
        "precision": _PRECISIONS[best_dtype(device_for(chosen.get("accelerator")))],
        "logger": loggers or False,
        "enable_progress_bar": sys.stdout.isatty(),
    }
    chosen["enable_checkpointing"] = any(isinstance(own, Checkpoint) for own in callbacks)
    chosen["callbacks"] = [*_as_list(chosen.get("callbacks")), *callbacks]
    chosen["plugins"] = [*_as_list(chosen.get("plugins")), SafeCheckpointIO()]
    try:
        return Trainer(**defaults | chosen | _torchrun_layout())
    except (MisconfigurationException, ValueError) as error:
        raise InputError(f"--trainer: {error}") from error


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
