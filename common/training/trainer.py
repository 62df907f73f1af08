"""Lightning's Trainer with our defaults. Whatever the user set wins."""

import sys
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger

from common.nn.hardware import best_device, best_dtype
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


def loggers_for(folder: Path, wandb_project: str | None) -> list[Logger]:
    loggers: list[Logger] = [CSVLogger(folder, name="logs")]
    if wandb_project:
        loggers.append(WandbLogger(name=folder.name, project=wandb_project, save_dir=folder))
    return loggers


def make_trainer(
    options: dict[str, Any], callbacks: list[Callback], loggers: list[Logger]
) -> Trainer:
    torch.backends.cuda.matmul.allow_tf32 = True
    chosen = {name: value for name, value in options.items() if value is not None}
    defaults: dict[str, Any] = {
        "precision": _PRECISIONS[best_dtype(device_for(chosen.get("accelerator")))],
        "logger": loggers or False,
        "enable_progress_bar": sys.stdout.isatty(),
        "enable_checkpointing": bool(callbacks),
    }
    chosen["callbacks"] = [*_as_list(chosen.get("callbacks")), *callbacks]
    chosen["plugins"] = [*_as_list(chosen.get("plugins")), SafeCheckpointIO()]
    return Trainer(**defaults | chosen)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
