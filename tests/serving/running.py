"""A real server on a free port of 127.0.0.1, in a thread of the tests' process."""

import contextlib
import re
import threading

import httpx

from kg_gcnr_jax.serving.server import started


@contextlib.contextmanager
def serving(run, **options):
    """A client of the server."""
    with started(run, "127.0.0.1", 0, **options) as (server, listener):
        thread = threading.Thread(target=server.run, args=[[listener]])
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            with httpx.Client(base_url=address, trust_env=False, timeout=120) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


def post(client, path, **body):
    reply = client.post(path, json=body)
    assert reply.status_code == 200, reply.text
    return reply.json()


def refusal(client, status, path, **body):
    reply = client.post(path, json=body)
    assert reply.status_code == status, reply.text
    return reply.json()["detail"]


def metric(client, name):
    return float(re.search(rf"^kg_gcnr_{name} (.*)", client.get("/metrics").text, re.M)[1])


def like(user, item, **more):
    return {"user": user, "item": item, **more}
