"""Questions over HTTP: the Model's own answers, to those who may ask, and clear refusals."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

import hypothesis
import jax
import pytest
import schemathesis
from command_line import refusal as command_refusal
from running import like, metric, post, refusal, serving

from kg_gcnr_jax.serving import queues, schema
from kg_gcnr_jax.serving.questions import Question, answer


@pytest.fixture(scope="module")
def client(films_run, tmp_path_factory):
    with serving(films_run, events=tmp_path_factory.mktemp("log") / "log") as client:
        yield client


@pytest.fixture(scope="module")
def facts_client(facts_run, tmp_path_factory):
    with serving(facts_run, events=tmp_path_factory.mktemp("log") / "log") as client:
        yield client


@pytest.mark.parametrize(
    ("verb", "body"),
    [
        ("recommend", {"user": "u2", "k": 5}),
        ("recommend", {"users": ["u1", "nobody"], "exclude": [["u1", "f1"]], "reasons": True}),
        ("recommend", {"user": "u1", "history": ["f2", "gone"], "new_only": True, "novelty": 1}),
        ("recommend", {"attributes": {"job": "pilot"}, "where": ["genre!=Horror"]}),
        ("recommend", {"boost": ["genre=Drama:9"], "diversity": 0.5}),
        ("similar", {"item": "f1", "where": {"genre": "Horror"}, "reasons": True}),
        ("score", {"pairs": [["u1", "f2"], ["u2", "f2"]]}),
    ],
)
def test_the_answers_are_those_of_the_model(client, films, verb, body):
    wanted = getattr(films, verb)(**body)
    assert post(client, f"/{verb}", **body) == {"answers": [*wanted], "notes": [*wanted.notes]}


def test_a_graph_is_completed_and_scored(facts_client, facts):
    asked = {"head": "person1", "relation": "speaks", "explain": True, "k": 2}
    assert post(facts_client, "/complete", **asked)["answers"] == [*facts.complete(**asked)]
    fact = {"tail": "language1", "head": "person1", "relation": "speaks"}
    wanted = facts.score([("person1", "speaks", "language1")])
    assert post(facts_client, "/score", pairs=[fact])["answers"] == [*wanted]
    assert "Use complete" in refusal(facts_client, 400, "/recommend", user="u1")


def test_gathered_requests_get_their_own_answers(films):
    users = ["u1", "nobody", "u2", "u1", "u3"]
    found = answer(films, [Question("recommend", {"user": user, "k": 2}) for user in users])
    assert "no user nobody" in str(found.pop(1))
    for user, body in zip(["u1", "u2", "u1", "u3"], found, strict=True):
        assert re.findall(r'"item": "(\w+)', body.decode()) == films.recommend(user, k=2)["item"]


def test_waiting_jobs_of_one_kind_share_a_call_and_too_many_are_refused(monkeypatch):
    monkeypatch.setattr(queues, "MOST_WAITING", 4)
    calls = []

    async def ask_all():
        gatherer = queues.Gatherer(lambda values: calls.append(values) or values, 1, 8)
        jobs = (gatherer.ask(n, kind) for n, kind in enumerate(["a", "a", None, "b", "a", "a"]))
        return await asyncio.gather(*jobs, return_exceptions=True)

    *results, last = asyncio.run(ask_all())
    assert calls == [[0], [1, 4], [2], [3]] and results == [0, 1, 2, 3, 4]
    assert isinstance(last, queues.Busy)


def test_nothing_compiles_once_it_is_healthy(films_run, tmp_path):
    with serving(films_run, events=tmp_path / "log") as client:
        assert client.get("/health").status_code == 200
        post(client, "/events", interactions=[like("ann", f"f{n}") for n in range(100)])
        post(client, "/events", items=[{"item": "new", "genre": "Drama"}], remove_users=["u9"])
        for count in (1, 3, 40):
            post(client, "/recommend", users=["ann", *(f"u{n}" for n in range(1, count))])
        post(client, "/recommend", user="ann", history=["f101"], explain=True)
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda n: post(client, "/recommend", user=f"u{n}"), range(10, 40)))
        post(client, "/score", pairs=[[f"u{n}", "f1"] for n in range(40)])
        assert metric(client, "compilations_total") == 0
        jax.jit(lambda x: x + 17)(1.0)  # The count does see one.
        assert metric(client, "compilations_total") == 1


def test_no_answer_note_or_error_names_another_user(client):
    texts = [
        client.post("/recommend", json={"user": "u1", "explain": True}).text,
        client.post("/score", json={"pairs": [["u1", "f5"], ["U7", "f5"]], "explain": True}).text,
        client.post("/recommend", json={"user": "u10x"}).text.replace("u10x", ""),
        client.get("/search", params={"words": "u"}).text,
    ]
    assert "user:(someone)" in texts[0] and '"item:f' in texts[0].partition('"names"')[2]
    assert set(re.findall(r"\bu\d+", " ".join(texts))) == {"u1"}


@pytest.mark.parametrize("field", ["candidates", "exclude", "users"])
def test_a_string_is_never_opened_as_a_path(client, tmp_path, field):
    (path := tmp_path / "ids.csv").write_text("user,item\nu1,f1\n")
    assert refusal(client, 422, "/recommend", **{field: str(path)}).startswith(field)
    assert str(path) in client.post("/recommend", json={field: [str(path)]}).text  # As an id.
    assert "interactions[0]" in refusal(client, 422, "/events", interactions=[str(path)])


@pytest.mark.parametrize(
    ("status", "path", "body", "words"),
    [
        (422, "/recommend", {"k": 0}, "k: "),
        (422, "/recommend", {"usr": "u1"}, "no field usr. The fields are: "),
        (422, "/recommend", {"history": ["f1"] * 1001}, "history: .* at most 1000"),
        (422, "/recommend", {"k": 101, "explain": True}, "limit with explain is 100"),
        (422, "/score", {}, "pairs: Field required"),
        (400, "/similar", {}, "an item or a text"),
        (413, "/recommend", {"candidates": ["f" * 999] * 1100}, "over 1,048,576 bytes"),
        (400, "/recommend", {"where": ["genre=Dram"]}, "Did you mean Drama"),
        (400, "/complete", {"head": "a", "relation": "b"}, "trained to recommend"),
        (400, "/events", {"interactions": [{"user": "u1"}]}, r"interactions\[0\] has no item"),
        (400, "/events", {"interactions": [like("u1", "f1", timestamp="soon")]}, "timestamp"),
    ],
)
def test_a_refusal_names_the_field_and_no_flag(client, status, path, body, words):
    detail = refusal(client, status, path, **body)
    assert re.search(words, detail) and "--" not in detail


def test_a_body_of_unstated_length_is_cut_off_at_the_limit(client):
    chunks = (b" " * 2**16 for _ in range(schema.MOST_BYTES // 2**16 + 1))
    reply = client.post("/score", content=chunks, headers={"content-type": "application/json"})
    assert reply.status_code == 413


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "http://other.example"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"host": "other.example", "sec-fetch-site": "same-origin"}, 403),
        ({"content-type": "text/plain"}, 415),
        ({"host": "localhost:1", "origin": "http://localhost:1"}, 200),
    ],
)
def test_another_site_cannot_use_it_through_a_browser(client, headers, status):
    reply = client.post("/recommend", json={}, headers=headers)
    assert reply.status_code == status and "access-control-allow-origin" not in reply.headers


def test_another_address_needs_a_token_and_a_token_is_checked(films_run, tmp_path, monkeypatch):
    monkeypatch.delenv("KG_GCNR_TOKEN", raising=False)
    assert "needs a token" in command_refusal("serve", films_run, "--host", "0.0.0.0")[0]
    monkeypatch.setenv("KG_GCNR_TOKEN", "a long secret")
    with serving(films_run, events=tmp_path / "log") as client:
        statuses = [client.get(path).status_code for path in ("/", "/health", "/metrics", "/about")]
        assert statuses == [200, 200, 401, 401]
        for token, status in (("a long secre", 401), ("a long secret", 200)):
            headers = {"authorization": f"Bearer {token}", "host": "shop.example"}
            assert client.post("/recommend", json={}, headers=headers).status_code == status


@pytest.mark.parametrize("model", ["films_run", "facts_run"])
def test_requests_made_from_the_schema_give_no_server_error(model, request, tmp_path):
    with serving(request.getfixturevalue(model), events=tmp_path / "log") as client:
        api, statuses = schemathesis.openapi.from_dict(client.get("/openapi.json").json()), set()
        posts = [api[path]["POST"] for path in api if "post" in api.raw_schema["paths"][path]]
        ways = [one.as_strategy(mode) for one in posts for mode in schemathesis.GenerationMode]

        @hypothesis.settings(max_examples=60, suppress_health_check=[*hypothesis.HealthCheck])
        @hypothesis.given(hypothesis.strategies.one_of(ways))
        def send(case):
            statuses.add(status := case.call(base_url=str(client.base_url)).status_code)
            assert status < 500

        send()
    assert {200, 400, 422} <= statuses
