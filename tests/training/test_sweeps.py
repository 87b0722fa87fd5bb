"""A sweep trains each point once, and writes one table and its figures."""

import csv
import xml.etree.ElementTree

import pytest
from command_line import contents, refusal, succeed
from planted import SMALL, film_tables
from recipes import write_csv

import kg_gcnr_jax as kg
from kg_gcnr_jax.config import shipped_configs
from kg_gcnr_jax.training.grids import points_of


def test_a_sweep_skips_finished_runs_and_only_those(films, tmp_path):
    for role, table in film_tables().items():
        write_csv(tmp_path / f"{role}.csv", table)
    grid, work = tmp_path / "grid.py", tmp_path / "work"

    def sweep(steps, rates):
        base = SMALL | {"paths": SMALL["paths"] | {"steps": steps}}
        study = {"config": base, "grid": {"paths.learning_rate": rates}}
        grid.write_text(f"def get_sweep():\n    return {study}\n")
        return succeed("sweep", "--grid", grid, "--data", tmp_path, "--workdir", work).err

    assert sweep(4, [0.01]).count(": training") == 1
    (run,) = work.glob("learning_rate=0.01-*")
    before, log = contents(run), sweep(4, [0.01, 0.02])
    assert (log.count(": finished"), log.count(": training")) == (1, 1) and contents(run) == before
    first, second = csv.DictReader((work / "results.tsv").read_text().splitlines(), delimiter="\t")
    assert (first["point"], second["point"]) == ("learning_rate=0.01", "learning_rate=0.02")
    assert float(first["recall@10"]) > 0.2 and float(first["auc"]) > 0.7
    for name in ("auc", "recall-at-10", "precision-at-k", "recall-at-k", "f1-at-k"):
        figure = xml.etree.ElementTree.parse(work / f"{name}.svg")
        assert "learning_rate=0.02" in "".join(figure.getroot().itertext())
    assert ": training" in sweep(5, [0.01])


def test_jobs_share_the_runs_and_the_last_writes_the_table(films, tmp_path):
    study = {"config": SMALL, "grid": {"paths.steps": [1, 2, 3]}}
    options = {"jobs": 2, "verbose": False, **film_tables()}
    assert kg.sweep(study, tmp_path, job=2, **options) is None
    assert [path.name[:7] for path in tmp_path.iterdir()] == ["steps=2"]
    assert len(kg.sweep(study, tmp_path, job=1, **options)["point"]) == 3


@pytest.mark.parametrize("name", shipped_configs("sweeps"))
def test_each_shipped_sweep_has_points_that_differ(name):
    points = points_of(name, {"minutes": 1.0})
    assert len({point.config.to_json() for point in points}) == len(points) > 1


def test_a_faulty_grid_is_refused_before_any_training(tmp_path):
    with pytest.raises(kg.InputError, match=r"Did you mean paths\.width"):
        kg.sweep({"grid": {"paths.width": [8], "paths.widht": [8]}}, tmp_path, **film_tables())
    assert "Did you mean layers" in refusal("sweep", "--grid", "layer", "--workdir", tmp_path)[1]
    assert not contents(tmp_path)
