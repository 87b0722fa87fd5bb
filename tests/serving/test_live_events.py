"""Events count at once, are kept whatever happens next, and can be trained on."""

import contextlib
import re
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
from command_line import succeed
from planted import as_events, film_tables, shop_rows
from running import like, metric, post, refusal, serving

import kg_gcnr_jax as kg
from kg_gcnr_jax.serving import log as logs
from kg_gcnr_jax.serving.events import Event, in_batches, read_changes
from kg_gcnr_jax.serving.live import LiveModel


@pytest.fixture
def run(films_run, tmp_path):
    return shutil.copytree(films_run, tmp_path / "run")


@contextlib.contextmanager
def living(run, told=None):
    with contextlib.closing(logs.EventLog(logs.log_of(run))) as log:
        yield LiveModel(str(run), log, print if told is None else told.append)


def logged(folder, dataset, *bodies):
    with contextlib.closing(logs.EventLog(folder / "log")) as log:
        for body in bodies:
            log.append(read_changes(body, dataset))
    return folder / "log"


def assert_same(rows, answers):
    assert [row["item"] for row in rows] == answers["item"]
    np.testing.assert_allclose([row["score"] for row in rows], answers["score"], atol=1e-4)


def test_events_answer_as_update_does_now_after_a_restart_and_from_the_command(run, films):
    bodies = [
        {"interactions": [like("ann", "f2"), like("ann", "f6"), like("u1", "f3")]},
        {"items": [{"item": "new", "genre": "Drama"}], "remove_items": ["f10"]},
        {"items": [{"item": "new", "genre": "Horror"}], "remove_users": ["u2"]},
        {"interactions": [{"userId": "ann", "movieId": "f14", "rating": 1}]},
    ]
    asked, model = {"users": ["ann", "u1", "u2"], "k": 30}, films
    with serving(run) as client:
        for body in bodies:
            post(client, "/events", **body)
            model = model.update(**body)
            assert_same(post(client, "/recommend", **asked)["answers"], model.recommend(**asked))
        succeed("update", run, "--events", run, "--workdir", run / "copy")
    with living(run) as live:
        for later in (live.model, kg.load(run / "copy")):
            assert_same([*later.recommend(**asked)], model.recommend(**asked))


def test_a_request_that_is_sent_again_counts_once(run):
    body = {"interactions": [like("ann", "f2")], "remove_users": ["u1"]}
    with living(run) as live:
        assert live.take([body, body]) + live.take([body]) == [[], [], []]
        assert len(live.model.dataset.added) == len(live.log.since(0).events) == 1


def test_a_bad_request_changes_nothing_and_spoils_no_other(run):
    bad = [like("bo", "f1", timestamp="soon")]
    with living(run) as live:
        rows = ([like("ann", "f2")], bad, [like("cy", "f3")])
        first, refused, last = live.take([{"interactions": one} for one in rows])
        assert first == last == [] and isinstance(refused, kg.InputError)
        assert live.model.dataset.users.ids[-2:] == ["ann", "cy"]
        assert [event.user for event in live.log.since(0).events] == ["ann", "cy"]


def test_rows_of_one_pair_keep_their_order_in_few_batches():
    plain, rated = {"user": "a"}, {"user": "a", "rating": 1}
    rows = [(plain, "x"), (rated, "x"), (plain, "y"), (plain, "x"), (rated, "z")]
    batches = in_batches(Event("interactions", row, "a", item) for row, item in rows)
    assert [[event.item for event in batch] for batch in batches] == [["x", "y"], ["x", "z"], ["x"]]


def test_a_removed_user_is_in_no_byte_of_the_log_and_stays_removed(run):
    with living(run) as live:
        users = [{"user": "u123", "job": "pilot"}]
        live.take([{"interactions": [like("u123", "f2"), like("ann", "f2")], "users": users}])
        assert b"u123" in live.log.path.read_bytes()
        live.take([{"remove_users": ["u123", "u124"]}, {"interactions": [like("u124", "f1")]}])
        assert not any(b"u123" in file.read_bytes() for file in run.glob("events*"))
    with living(run) as live:
        assert "u123" not in live.model.dataset.users and "ann" in live.model.dataset.users
        assert len(live.model.recommend("u124", k=500)) == 119  # They came back with one like.


def test_a_full_disk_refuses_events_and_answers_go_on(run, monkeypatch):
    connect, databases = logs._connect, []
    monkeypatch.setattr(
        logs, "_connect", lambda *a, **k: databases.append(connect(*a, **k)) or databases[0]
    )
    with serving(run) as client:
        databases[0].execute("PRAGMA max_page_count = 1")
        rows = [like("ann", f"f{n}") for n in range(100)]
        assert "disk is full" in refusal(client, 503, "/events", interactions=rows)
        assert "no user ann" in refusal(client, 400, "/recommend", user="ann")
        assert post(client, "/recommend", user="u1")["answers"]
        databases[0].execute("PRAGMA max_page_count = 1000")
        post(client, "/events", interactions=rows)
        assert len(post(client, "/recommend", user="ann", k=99)["answers"]) == 20


def test_a_new_run_takes_over_with_no_failed_request_and_no_lost_event(run, films, tmp_path):
    films.update(items={"item": ["new"], "genre": ["Drama"]}).save(tmp_path / "newer")
    (link := tmp_path / "current").symlink_to(run)
    with serving(link) as client, ThreadPoolExecutor() as pool:

        def load():
            users = []
            while not metric(client, "switches"):
                users.append(f"ann{len(users)}")
                post(client, "/events", interactions=[like(users[-1], "f1")])
                post(client, "/recommend", user=users[-1])
            return users

        loading = pool.submit(load)
        (tmp_path / "next").symlink_to(tmp_path / "newer")
        (tmp_path / "next").replace(link)
        users = loading.result(timeout=120)
        assert post(client, "/similar", item="new")["answers"]
        scored = post(client, "/score", pairs=[[user, "f1"] for user in users[-1000:]])
        assert {row["probability"] for row in scored["answers"]} == {1}
    assert [event.user for event in logs.read_log(link).events] == users


def test_the_log_outlives_its_folder_and_a_damaged_model_never_takes_over(run, films_run):
    with living(run, told := []) as live:
        live.take([{"interactions": [like("ann", "f2")]}])
        shutil.rmtree(run)
        assert isinstance(live.take([{"remove_users": ["u1"]}])[0], logs.Unwritable)
        shutil.copytree(films_run, run)
        (run / "model" / "edges.npz").write_bytes(b"")
        live.take([{"interactions": [like("bo", "f2")]}])
        for _ in range(3):
            live.look_for_new_run()
        assert len(told) == 1 and "damaged" in told[0] and len(live.model.recommend("ann"))
    assert [event.user for event in logs.read_log(run).events] == ["ann", "bo"]


def test_two_servers_never_share_a_log_and_no_other_file_is_taken_for_one(run, tmp_path):
    with living(run), pytest.raises(kg.InputError, match="Another server"), living(run):
        pass
    with contextlib.closing(sqlite3.connect(tmp_path / "shop.db")) as other:
        other.execute("CREATE TABLE orders (id)")
    with (
        pytest.raises(kg.InputError, match="no event log"),
        serving(run, events=tmp_path / "shop.db"),
    ):
        pass


def test_a_killed_server_has_lost_no_acknowledged_event(run):
    words = [sys.executable, "-m", "kg_gcnr_jax", "serve", run, "--port", "0"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://[\d.]+:\d+", server.stderr.readline())[0]
            with httpx.Client(base_url=address, trust_env=False, timeout=120) as client:
                for number in range(5):
                    post(client, "/events", interactions=[like(f"ann{number}", "f1")])
        finally:
            server.kill()
    assert [event.user for event in logs.read_log(run).events] == [f"ann{n}" for n in range(5)]


def test_a_logged_row_that_a_new_run_refuses_is_left_out_alone(films, tmp_path):
    rows = [like("ann", "f1", timestamp=1_700_000_000), like("bo", "f1", timestamp="soon")]
    model = kg.with_events(films, logged(tmp_path, films.dataset, {"interactions": rows}))
    assert model.dataset.users.ids[-1] == "ann" and "left out a logged" in model.dataset.account[-1]


def test_a_dataset_with_events_is_split_as_one_file_with_all_the_rows(tmp_path):
    earlier, later = shop_rows(range(20)), shop_rows(range(20, 24), seed=1)
    dataset = kg.read(interactions=as_events(earlier), target="purchase")
    rows = [dict(zip(("user", "item", "event", "timestamp"), row, strict=True)) for row in later]
    ours = kg.with_events(dataset, logged(tmp_path, dataset, {"interactions": rows}))
    theirs = kg.read(interactions=as_events(earlier + later), target="purchase")

    def spelt(dataset, part):
        edges = zip(*getattr(dataset, part).columns, strict=True)
        return {(dataset.node(head), r, dataset.node(tail), time) for head, r, tail, time in edges}

    for part in ("train", "valid", "with_valid", "test", "with_test", "added"):
        assert spelt(ours, part) == spelt(theirs, part)


def test_a_given_split_is_kept_and_no_event_gives_it_away(tmp_path):
    test = {"user": ["u1"], "item": ["f2"]}
    dataset = kg.read(train=film_tables()["interactions"], test=test)
    log = logged(tmp_path, dataset, {"interactions": [like("u1", "f2"), like("u1", "f3")]})
    new = kg.with_events(dataset, log)
    assert (len(new.train), len(new.test), len(new.added)) == (len(dataset.train) + 1, 1, 1)
    assert new.items.id(new.added.tails[0]) == "f2"
