"""What users stored with an earlier release still opens whole. The samples are never regenerated."""

import shutil
from pathlib import Path

import pytest

from common.data.reading import read_records
from mmie import load

STORED = sorted(Path(__file__).with_name("stored").glob("format-*"))


@pytest.fixture(params=STORED, ids=lambda path: path.name)
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "copy"))
    return read_records(Path("run/predictions.jsonl"))


def answers(records):
    return [[(e.start, e.end, e.type, e.coarse_type, e.boxes) for e in r.entities] for r in records]


def test_a_model_folder_predicts_as_it_did(stored):
    predicted = list(load("run/model", full_precision=True).predict(stored))
    assert answers(predicted) == answers(stored)
    for new, old in zip(predicted, stored, strict=True):
        assert [e.score for e in new.entities] == pytest.approx(
            [e.score for e in old.entities], abs=0.01
        )


def test_a_run_resumes(stored, mmie):
    assert "After 151 of 151" in mmie("mkif", "fit", "--resume=run", "--trainer.max_epochs=151").err
    assert answers(read_records(Path("run/predictions.jsonl"))) == answers(stored)


def test_paid_for_knowledge_is_not_asked_for_again(stored, llm):
    model = load("run/model", llm={"model": "m", "url": llm.url, "store": "knowledge"})
    assert model.predict(stored[0].text, stored[0].image).knowledge == "A stored answer."
    assert llm.prompts == []
