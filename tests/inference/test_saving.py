import errno
import json
import shutil

import numpy as np
import pytest

import kg_gcnr_jax as kg


@pytest.fixture
def run(films_run, tmp_path):
    return shutil.copytree(films_run, tmp_path / "run")


def test_save_then_load_gives_the_same_answers_from_json_and_npz_alone(films, tmp_path):
    model = films.update(interactions={"user": ["007"], "item": ["f3"]})
    model.save(tmp_path / "new" / "run")
    loaded = kg.load(shutil.move(tmp_path / "new" / "run", tmp_path / "moved"))
    asked = {"users": ["007", "u1"], "k": 3, "explain": True}
    assert loaded.recommend(**asked).columns == model.recommend(**asked).columns
    assert loaded.config.to_dict() == model.config.to_dict()
    assert {path.suffix for path in (tmp_path / "moved" / "model").iterdir()} == {".json", ".npz"}


def test_a_model_is_replaced_only_when_asked(facts, run):
    with pytest.raises(kg.InputError, match="finished model"):
        facts.save(run)
    assert kg.load(run).dataset.task.asker == "user"
    facts.save(run, overwrite=True)
    assert kg.load(run).dataset.task.asker == "entity"


def test_a_full_disk_is_named_and_leaves_the_earlier_model_whole(facts, run, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "full")

    before = sorted(run.iterdir())
    monkeypatch.setattr(np, "savez", full)
    with pytest.raises(kg.InputError, match="No space left"):
        facts.save(run, overwrite=True)
    assert kg.load(run).dataset.task.asker == "user" and sorted(run.iterdir()) == before


@pytest.mark.parametrize("name", ["model.json", "parameters.npz", "dataset.json", "edges.npz"])
def test_a_cut_off_or_missing_file_is_called_damaged(run, name):
    path = run / "model" / name
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(kg.InputError, match="damaged"):
        kg.load(run)
    path.unlink()
    with pytest.raises(kg.InputError, match="damaged"):
        kg.load(run)


def test_another_models_parameters_are_refused(run, facts_run):
    shutil.copy(facts_run / "model" / "parameters.npz", run / "model")
    with pytest.raises(kg.InputError, match="another graph"):
        kg.load(run)


def test_a_pickled_array_is_refused(run):
    np.savez(run / "model" / "parameters.npz", learned=np.array([{}], object))
    with pytest.raises(kg.InputError, match="damaged"):
        kg.load(run)


def test_a_newer_format_asks_for_an_upgrade(run):
    path = run / "model" / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(kg.InputError, match=r"(?s)format 99.*Upgrade"):
        kg.load(run)
