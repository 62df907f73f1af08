"""The command line of `mmie <project> ...`: LightningCLI's syntax, over layers of YAML."""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jsonargparse
import yaml
from lightning import Trainer
from lightning.pytorch.cli import LightningArgumentParser
from pydantic import ValidationError

from common.blueprint import EncoderSettings
from common.data.settings import DataSettings
from common.errors import InputError, first_problem
from common.model_folder import require_project
from common.training.optimizer import OptimizerSettings
from common.training.trainer import TRAINER_DEFAULTS

if TYPE_CHECKING:
    from common.training.project import Project

CONFIG_FILE = "config.yaml"
_FIXED_ON_RESUMING = ("model.", "optimizer.", "data.pictures", "seed_everything")
_THRESHOLD = "model.min_score"  # no weight depends on it
_HEADING = "# A run of mmie "
_NOT_STORED = ("config", "out", "resume", "run", "model_dir", "ckpt_path", "print_config")


@dataclass(frozen=True)
class Options:
    data: DataSettings
    model: EncoderSettings
    optimizer: OptimizerSettings
    trainer: dict[str, Any]
    seed: int
    wandb: str | None
    score_test: bool
    out: Path | None
    run: Path | None
    """The earlier run that is resumed or evaluated."""
    model_dir: Path | None
    ckpt_path: Path | None
    min_score: float | None
    """If the command line names one."""
    yaml: str
    """All settings, as a run's config.yaml."""


def parse_options(project: "Project", command: str, arguments: list[str]) -> Options:
    """Later layers win: default, sample (without data), an earlier run, each --config, flags."""
    early = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    early.add_argument("--config", "-c", action="append", default=[])
    early.add_argument("--resume" if command == "fit" else "--run", dest="run", type=Path)
    known, overrides = early.parse_known_args(arguments)
    layers = [_config_file(project, name) for name in known.config if name != "default"]
    if known.run:
        _require_own_run(project, known.run)
    parser = _parser(project, command)

    def parse(files: list[Path], flags: list[str]) -> jsonargparse.Namespace:
        return parser.parse_args([*(f"--config={file}" for file in files), *flags])

    earlier = [known.run / CONFIG_FILE] if known.run else []
    config = parse([*earlier, *layers], overrides)
    if earlier:
        fixed = _FIXED_ON_RESUMING if command == "fit" else ("model.",)
        _require_same(fixed, config, parse(earlier, []))
    elif config.data.root is None:
        config = parse([project.configs / "sample.yaml", *layers], overrides)
    named = {flag.partition("=")[0][2:] for flag in overrides if flag.startswith("--model.")}
    if (config.get("model_dir") or config.get("ckpt_path")) and (refused := named - {_THRESHOLD}):
        raise InputError(f"A trained model keeps its own {min(refused)}: leave the option out.")
    for key in [key for key, value in config.data.items() if isinstance(value, Path)]:
        config.data[key] = config.data[key].expanduser().absolute()  # so that any folder can resume
    try:
        parts = parser.instantiate(config)
    except ValidationError as error:
        raise InputError(first_problem(error)) from None
    stored = config.clone()
    for key in _NOT_STORED:
        stored.pop(key, None)
    dump = f"{_HEADING}{project.name}\n{parser.dump(stored, skip_none=False)}"
    if config.print_config:
        print(dump, end="")
        raise SystemExit
    return Options(
        data=parts.data,
        model=parts.model,
        optimizer=parts.optimizer,
        trainer=dict(vars(parts.trainer)),
        seed=config.seed_everything,
        wandb=config.wandb,
        score_test=config.score_test,
        out=config.out.expanduser() if config.get("out") else None,
        run=known.run,
        model_dir=config.get("model_dir"),
        ckpt_path=config.get("ckpt_path"),
        min_score=parts.model.min_score if _THRESHOLD in named else None,
        yaml=dump,
    )


def _require_own_run(project: "Project", run: Path) -> None:
    if not (run / CONFIG_FILE).is_file():
        raise InputError(f"{run} is not a run's folder: it has no {CONFIG_FILE}.")
    first_line = (run / CONFIG_FILE).read_text(encoding="utf-8").partition("\n")[0]
    if first_line.startswith(_HEADING):
        require_project(project.name, first_line.removeprefix(_HEADING), run)


def _require_same(
    prefixes: tuple[str, ...], config: jsonargparse.Namespace, stored: jsonargparse.Namespace
) -> None:
    """Refuse a change that saved weights would overrule, or that would falsify config.yaml."""
    for key, value in config.items():
        if key.startswith(prefixes) and key != _THRESHOLD and value != stored[key]:
            raise InputError(f"That run has {key}={stored[key]}. To change it, start a new run.")


def _config_names(project: "Project") -> list[str]:
    return sorted(path.stem for path in project.configs.glob("*.yaml"))


def _config_file(project: "Project", name: str) -> Path:
    if name in _config_names(project):
        return project.configs / f"{name}.yaml"
    if not Path(name).is_file():
        raise InputError(
            f"{name} is neither a file nor one of the configs: {', '.join(_config_names(project))}"
        )
    return Path(name)


def _parser(project: "Project", command: str) -> LightningArgumentParser:
    jsonargparse.set_parsing_settings(docstring_parse_attribute_docstrings=True)
    parser = LightningArgumentParser(
        prog=f"mmie {project.name} {command}",
        description="Options are also keys of a YAML file.",
        usage="%(prog)s [--config NAME_OR_FILE] [--data.root DIR] [options]",
        print_config=None,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "--config",
        action="config",
        help=f"A YAML file or one of: {', '.join(_config_names(project))}. May be repeated.",
    )
    add("--print_config", action="store_true", help="Print all settings and stop.")
    if command == "fit":
        add("--out", type=Path | None, help="The run's folder. By default a new one under runs/.")
        add("--resume", type=Path | None, help="Continue the run in this folder.")
    else:
        add(
            "--run",
            type=Path | None,
            help="Take the settings, and the model, of the run in this folder.",
        )
    if command in ("validate", "test"):
        add("--model_dir", type=Path | None, help="Evaluate this saved model.")
        add("--ckpt_path", type=Path | None, help="Evaluate this checkpoint.")
        add("--out", type=Path | None, help="A new folder for the predictions, metrics and report.")
    add("--seed_everything", type=int, default=42, help="The seed of all that is random.")
    add("--wandb", type=str | None, default=None, help="Log to this W&B project as well as to CSV.")
    add(
        "--score_test",
        type=bool,
        default=True,
        help="End by scoring the test split. If false, dev.",
    )
    parser.add_class_arguments(project.data_settings, "data")
    parser.add_class_arguments(project.model_settings, "model")
    parser.add_class_arguments(project.optimizer_settings, "optimizer")
    parser.add_lightning_class_args(Trainer, "trainer")
    parser.set_defaults({f"trainer.{name}": value for name, value in TRAINER_DEFAULTS.items()})
    # As defaults rather than as the first layer, so that --help shows them.
    defaults = yaml.safe_load((project.configs / "default.yaml").read_bytes())
    parser.set_defaults(dict(jsonargparse.dict_to_namespace(defaults).items()))
    return parser
