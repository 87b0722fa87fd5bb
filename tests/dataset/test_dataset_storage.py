"""Saved and downloaded data is whole, or the message says why not."""

import dataclasses
import errno
import functools
import hashlib
import http.server
import os
import subprocess
import sys
import tarfile
import threading

import numpy as np
import pytest

from kg_gcnr_jax.dataset.dataset import PARTS
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.storage import load_dataset, save_dataset
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.files import atomic_path
from kg_gcnr_jax.reading import catalogue
from kg_gcnr_jax.reading.reading import read


@pytest.fixture(scope="module")
def dataset():
    ratings = {"user": ["é", "007"], "item": ["x", "y"], "rating": [5, 1], "time": [1, 2]}
    return read(interactions=ratings, items={"id": ["x", "y"], "title": ["X", "Y"], "year": [1, 1]})


def test_a_saved_dataset_comes_back_the_same(dataset, tmp_path):
    save_dataset(dataset, tmp_path)
    loaded = load_dataset(tmp_path)
    for part in PARTS:
        np.testing.assert_array_equal(getattr(loaded, part).columns, getattr(dataset, part).columns)
    assert [*map(loaded.node, range(loaded.num_nodes))] == [*map(dataset.node, range(5))]
    assert (loaded.names, loaded.account, loaded.rules) == (
        dataset.names,
        dataset.account,
        dataset.rules,
    )


def test_loading_imports_no_table_library():
    code = (
        "import sys, kg_gcnr_jax.dataset.storage; assert not {'duckdb', 'pyarrow'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", ["dataset.json", "edges.npz"])
@pytest.mark.parametrize("kept", [0, 200])
def test_a_cut_file_is_called_damaged(dataset, tmp_path, name, kept):
    save_dataset(dataset, tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:kept])
    with pytest.raises(InputError, match="damaged"):
        load_dataset(tmp_path)


def test_a_row_number_out_of_range_is_refused(dataset, tmp_path):
    save_dataset(dataclasses.replace(dataset, added=Edges.of([0], 0, [5])), tmp_path)
    with pytest.raises(InputError, match="added has row numbers out of range"):
        load_dataset(tmp_path)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "dataset.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="Upgrade"):
        load_dataset(tmp_path)


def test_a_full_disk_is_named_and_leaves_the_earlier_result(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(InputError, match="No space left"), atomic_path(tmp_path / "a") as partial:
        partial.write_text("half")
        raise OSError(errno.ENOSPC, "full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_file_reaches_the_disk_before_it_takes_its_name(tmp_path, monkeypatch):
    named_at_flush = []
    monkeypatch.setattr(os, "fsync", lambda _: named_at_flush.append((tmp_path / "a").exists()))
    with atomic_path(tmp_path / "a") as partial:
        partial.write_text("whole")
    assert named_at_flush == [False, True]  # The file, and then the folder with its new name.


def test_a_folder_replaces_a_full_folder(tmp_path):
    for name in ("old", "new"):
        with atomic_path(tmp_path / "run") as partial:
            partial.mkdir()
            (partial / name).touch()
    assert [path.name for path in tmp_path.rglob("*")] == ["run", "new"]


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A catalogue of one archive, on a server of our own."""
    (tmp_path / "facts").write_text("a\tr\tb\n")
    archive = tmp_path / "toy.tar.gz"
    with tarfile.open(archive, "w:gz") as file:
        file.add(tmp_path / "facts", "./toy/train.txt")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        digests = {archive.name: hashlib.sha256(archive.read_bytes()).hexdigest()}
        address = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setattr(catalogue, "CATALOGUE", {"toy": (address, digests)})
        monkeypatch.setenv("KG_GCNR_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield archive
        server.shutdown()


def test_a_catalogue_name_downloads_once(served):
    assert read("toy").entities.ids == ["a", "b"]
    served.unlink()
    assert len(read("toy").train) == 1


def test_a_wrong_checksum_leaves_nothing_in_the_cache(served, tmp_path):
    served.write_bytes(b"something else")
    with pytest.raises(InputError, match="SHA256"):
        read("toy")
    assert not list((tmp_path / "cache" / "data").iterdir())


def test_an_unknown_name_gets_the_nearest(served):
    with pytest.raises(InputError, match="Did you mean toy"):
        read("toys")
