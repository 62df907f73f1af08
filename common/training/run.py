"""A run: prepare, train, export and score, each of which picks up where it stopped."""

import inspect
import logging
import os
import signal
import tempfile
import time
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from lightning import Trainer, seed_everything
from lightning.pytorch.utilities import rank_zero_only
from lightning.pytorch.utilities.exceptions import SIGTERMException

from common.console import log
from common.data.check import fingerprint
from common.data.datamodule import RecordDataModule
from common.errors import InputError
from common.extractor import Extractor
from common.files import atomic, cache_folder, content_hash, write_text
from common.metrics.matching import metrics_for
from common.model_folder import PICTURE_MODELS, require_project
from common.nn.hardware import tune_cpu_memory
from common.nn.text_encoder import TextEncoder
from common.training.callbacks import EpochSummary, ExamplesPerSecond, PeakGpuMemory
from common.training.checkpoints import checkpoint_callbacks, read_checkpoint
from common.training.module import ExtractionModule
from common.training.options import CONFIG_FILE, Options, parse_options
from common.training.results import SAMPLE_NOTICE, publish
from common.training.trainer import device_for, loggers_for, make_trainer

if TYPE_CHECKING:
    from common.training.project import Project

_RUN_FOLDER = "MMIE_RUN_FOLDER"  # how the first process tells the DDP ranks that it starts


def run_command(project: "Project", command: str, arguments: list[str]) -> None:
    _quiet_lightning()
    run = project.run(project, parse_options(project, command, arguments))
    if run.device.type == "cpu":
        tune_cpu_memory()
    if command == "prepare":
        run.prepare()
    elif command == "fit":
        run.fit()
    else:
        run.evaluate("dev" if command == "validate" else "test")


class Run:
    def __init__(self, project: "Project", options: Options) -> None:
        self.project, self.options = project, options
        seed_everything(options.seed, verbose=False)
        self.device = device_for(options.trainer["accelerator"])
        self.data: RecordDataModule = project.datamodule(
            options.data, options.data.root or _sample_folder(project), options.seed
        )

    def prepare(self) -> None:
        if self.options.data.root is None:
            log.info(SAMPLE_NOTICE)
        self.data.prepare_training(self.options.model, self.device)
        for name, split in self.data.splits.items():
            facts = [
                f"{len(split):,} records",
                f"fingerprint {fingerprint(split.records)}",
                *self.data.picture_facts(name),
            ]
            log.info(f"{name}: {', '.join(facts)}")

    def fit(self) -> None:
        options = self.options
        if options.run and options.out and options.run.resolve() != options.out.resolve():
            raise InputError("A resumed run stays in its own folder: leave out --out.")
        if not options.run and _is_first_process():
            _require_unused(options.out, f"continue that run with --resume {options.out}, or ")
        self.train()

    def train(self) -> None:
        options = self.options
        text_encoder = TextEncoder.pretrained(options.model.text_encoder)
        self.data.check_text_encoder(options.model, text_encoder)
        self.prepare()
        module = self._module(self.data.build_extractor(options.model, text_encoder), "dev")
        self._train(module, self.open_folder())

    @property
    def scored_split(self) -> str:
        return "test" if self.options.score_test and "test" in self.data.splits else "dev"

    def open_folder(self) -> Path:
        folder = self.options.run or self.options.out
        if not _is_first_process():
            return folder or Path(os.environ.get(_RUN_FOLDER, "runs"))
        if folder is None:
            Path("runs").mkdir(exist_ok=True)
            folder = _new_folder(
                Path("runs") / f"{self.project.name}-{time.strftime('%Y%m%d-%H%M%S')}"
            )
        os.environ[_RUN_FOLDER] = str(folder)
        return folder

    def _train(self, module: ExtractionModule, folder: Path) -> None:
        options = self.options
        grounds = "triple" in module.dev_metrics and module.extractor.gives_boxes
        monitor = "dev/triple" if grounds else "dev/mner"
        last_file, best_file = folder / "checkpoints/last.ckpt", folder / "checkpoints/best.ckpt"
        if last_file.exists():
            self.data.first_epoch = module.epoch_after(read_checkpoint(last_file))
        callbacks = [ExamplesPerSecond(), PeakGpuMemory(), EpochSummary()]
        if options.trainer["enable_checkpointing"] is not False:
            callbacks += checkpoint_callbacks(folder / "checkpoints", monitor)
        trainer = make_trainer(options.trainer, callbacks, loggers_for(folder, options.wandb))
        if trainer.is_global_zero:
            write_text(folder / CONFIG_FILE, options.yaml)
        for logger in trainer.loggers:
            logger.log_hyperparams(yaml.safe_load(options.yaml))
        size = sum(parameter.numel() for parameter in module.parameters()) / 1e6
        log.info(
            f"Training {size:.1f}M parameters in {trainer.precision} on {self.device.type},"
            f" keeping the best {monitor}. If it stops, continue with --resume {folder}"
        )
        try:
            trainer.fit(module, self.data, ckpt_path=last_file if last_file.exists() else None)
        except SIGTERMException:  # whose status is 0, as if the run had finished
            raise SystemExit(128 + signal.SIGTERM) from None
        trainer.strategy.barrier()

        if best_file.exists():  # else there were no checkpoints, and the last weights stand
            module.load_state_dict(read_checkpoint(best_file)["state_dict"])
        if trainer.is_global_zero:
            module.extractor.save(folder / "model", self.data.preparer)
        self._score(trainer, module, self.scored_split, folder)

    def evaluate(self, split: str) -> None:
        options = self.options
        if _is_first_process():
            _require_unused(options.out, "")
        extractor, saved = self._trained_extractor()
        if options.min_score is not None:
            threshold = {"min_score": options.min_score}
            extractor.blueprint.settings = extractor.blueprint.settings.model_copy(update=threshold)
        uses_pictures = options.data.pictures != "ignore"
        self.data.prepare_evaluation(
            split,
            extractor.knowledge_request if extractor.blueprint.reads_knowledge else None,
            extractor.load_preparer(self.device, saved) if uses_pictures else None,
        )
        self._score(
            make_trainer(options.trainer, [], []),
            self._module(extractor, split),
            split,
            options.out,
        )

    def _trained_extractor(self) -> tuple[Extractor[Any], Path | None]:
        """The model to evaluate, and the folder of its own picture models if it has one."""
        options, kind = self.options, self.project.extractor
        if options.ckpt_path:
            checkpoint = read_checkpoint(options.ckpt_path)
            require_project(
                kind.project, checkpoint["mmie"].get("project", "mkif"), options.ckpt_path
            )
            blueprint = kind.blueprint_type.model_validate(checkpoint["mmie"]["blueprint"])
            extractor = kind(blueprint, TextEncoder.pretrained(blueprint.settings.text_encoder))
            weights = checkpoint["state_dict"].items()
            extractor.load_state_dict(
                {name.removeprefix("extractor."): value for name, value in weights}
            )
            extractor.load_helpers(None)
            return extractor, None
        folder = options.model_dir or (options.run and options.run / "model")
        if not folder:
            raise InputError(
                "Say what to evaluate: --run RUN, --model_dir DIR or --ckpt_path FILE."
            )
        return kind.load(folder), folder / PICTURE_MODELS

    def _module(self, extractor: Extractor[Any], scored_split: str) -> ExtractionModule:
        self.data.collate = extractor.collate
        metrics = metrics_for(self.data.splits[scored_split].records)
        return self.project.module(extractor, self.options.optimizer, metrics)

    def _score(
        self, trainer: Trainer, module: ExtractionModule, split: str, folder: Path | None
    ) -> None:
        (trainer.test if split == "test" else trainer.validate)(module, self.data, verbose=False)
        if trainer.is_global_zero:
            f1 = publish(split, module.predictions, module.extractor, self.data, folder)
            for logger in trainer.loggers:
                logger.log_metrics(
                    {f"{split}/{name}": value for name, value in f1.items()}, trainer.global_step
                )
                logger.save()


def _is_first_process() -> bool:
    return getattr(rank_zero_only, "rank", 0) == 0


def _require_unused(folder: Path | None, other_remedy: str) -> None:
    if folder and folder.exists() and any(folder.iterdir()):
        raise InputError(
            f"{folder} is not empty and stays as it is: {other_remedy}choose another --out."
        )


def _new_folder(wanted: Path) -> Path:
    """`wanted` or, if a job that started in the same second took it, a name like it."""
    try:
        wanted.mkdir()
    except FileExistsError:
        return Path(tempfile.mkdtemp(prefix=f"{wanted.name}-", dir=wanted.parent))
    return wanted


def _sample_folder(project: "Project") -> Path:
    # Named by the generator's source, so that a changed generator never meets an old sample.
    version = content_hash(Path(inspect.getfile(project.write_sample)))[:8]
    folder = cache_folder() / "samples" / f"{project.name}-{version}"
    if not folder.exists():
        try:
            with atomic(folder) as draft:
                project.write_sample(draft)
        except OSError:
            if not folder.exists():  # else another job was quicker
                raise
    return folder


def _quiet_lightning() -> None:
    """Drop the advice that does not apply to us, and let only the first process speak."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for advice in (
        "does not have many workers",
        "exists and is not empty",
        "smaller than the logging interval",
        "treespec",
        "is recommended to use",
    ):
        warnings.filterwarnings("ignore", f".*{advice}")
    if not _is_first_process():
        log.setLevel(logging.ERROR)
