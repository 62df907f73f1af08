import os
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from hypothesis import settings

from common.data import drawings as sample
from mmie.cli import main

import tiny
from fake_llm import FakeLLM

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=150
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """No test reads or writes the user's own cache or knowledge store."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MMIE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data-home")))
        yield


@pytest.fixture(scope="session")
def public_data():
    if not os.environ.get("MMIE_DATA"):
        pytest.skip("MMIE_DATA does not name the folder of public datasets")
    return Path(os.environ["MMIE_DATA"])


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    return tiny.text_encoder(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="session")
def tiny_resnet(tmp_path_factory):
    return tiny.resnet(tmp_path_factory.mktemp("resnet"))


@pytest.fixture(scope="session")
def drawings(tmp_path_factory):
    """The built-in sample, smaller."""
    folder = tmp_path_factory.mktemp("drawings") / "data"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sample, "SPLIT_SIZES", {"train": 48, "dev": 9, "test": 71})
        sample.write_sample(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_config(tmp_path_factory, tiny_bert, tiny_resnet):
    path = tmp_path_factory.mktemp("config") / "tiny.yaml"
    config = {
        "model": {"text_encoder": tiny_bert, "head_size": 32, "kdf": {"concepts": 4}},
        "data": {
            "batch_size": 8,
            "regions": {"detector": "blobs", "encoder": tiny_resnet, "crop_size": None},
        },
        "optimizer": {"encoder_lr": 3e-3, "fusion_lr": 3e-3, "head_lr": 1e-2},
        "trainer": {"max_epochs": 1, "accelerator": "cpu"},
    }
    path.write_text(yaml.safe_dump(config))
    return path


@pytest.fixture
def mmie(capfd):
    """Run the command in this process."""

    def run(*arguments, status=0):
        capfd.readouterr()
        try:
            code = main([*map(str, arguments)])
        except SystemExit as stop:
            code = stop.code or 0
        out, err = capfd.readouterr()
        assert code == status, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def fit(mmie, tiny_config, drawings, tmp_path):
    """Train a tiny MKIF into tmp_path/run, on the drawings unless the options say otherwise."""

    def run(*options, status=0):
        base = ["--config", tiny_config, "--data.root", drawings, "--out", tmp_path / "run"]
        return mmie("mkif", "fit", *base, *options, status=status)

    return run


@pytest.fixture(scope="session")
def trained(tmp_path_factory, tiny_config, drawings):
    """A finished run whose model finds entities and boxes."""
    folder = tmp_path_factory.mktemp("trained") / "run"
    options = [f"--config={tiny_config}", f"--data.root={drawings}", f"--out={folder}"]
    assert main(["mkif", "fit", *options, "--trainer.max_epochs=15"]) == 0
    return folder


@pytest.fixture
def llm():
    with FakeLLM() as server:
        yield server
