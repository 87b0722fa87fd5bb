"""The routes. Each hands its body to the live model, and holds no logic of its own."""

import contextlib
import importlib.metadata
from collections.abc import AsyncIterator, Sequence
from importlib import resources
from typing import Annotated, Any

import prometheus_client
from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.ranking.ranker import SMALL_BATCH
from kg_gcnr_jax.serving import public, schema
from kg_gcnr_jax.serving.guards import PAGE_PATHS, Guard, Refusal
from kg_gcnr_jax.serving.live import LiveModel
from kg_gcnr_jax.serving.log import Unwritable
from kg_gcnr_jax.serving.metrics import Metrics, Timing
from kg_gcnr_jax.serving.questions import Question, answer
from kg_gcnr_jax.serving.queues import Busy, Gatherer
from kg_gcnr_jax.threads import num_workers

QUESTIONS_AT_ONCE = SMALL_BATCH  # For more, each call would start threads of its own.
WRITES_AT_ONCE = 64
_BODIES: dict[str, type[schema.Body]] = {
    "/recommend": schema.Recommend,
    "/similar": schema.Similar,
    "/complete": schema.Complete,
    "/score": schema.Score,
    "/audit": schema.Audit,
    "/discover": schema.Discover,
    "/rules": schema.Rules,
    "/events": schema.Events,
}
_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": schema.Problem, "description": cause}
    for status, cause in {
        400: "The model cannot do this, as for an unknown id.",
        401: "The token is missing or wrong.",
        403: "It came from another site, or for another host.",
        408: "The body came too slowly.",
        413: "The body is too large.",
        415: "The body is not sent as JSON.",
        422: "A field is missing, of the wrong type, or past its limit.",
        503: "Too many requests wait, or the event log cannot be written.",
    }.items()
}
_PAGE_FILES = (("index.html", "html"), ("page.css", "css"), ("page.js", "javascript"))
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def build_app(live: LiveModel, token: str | None) -> FastAPI:
    metrics = Metrics()

    def answer_all(batch: Sequence[Question]) -> Sequence[Any]:
        metrics.batches.observe(len(batch))
        return answer(live.model, batch)

    # A second thread on one core still keeps a long request from holding up all the others.
    questions = Gatherer(answer_all, max(num_workers(), 2), QUESTIONS_AT_ONCE)
    writes = Gatherer(live.take, 1, WRITES_AT_ONCE)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        for part in (questions, writes, metrics):
            part.close()

    app = FastAPI(
        title="kg-gcnr",
        version=importlib.metadata.version("kg-gcnr"),
        docs_url=None,  # These two pages would load scripts from another site.
        redoc_url=None,
        responses=_REFUSALS,
        lifespan=lifespan,
    )
    _add_questions(app, questions)
    _add_events(app, writes)
    _add_state(app, live, metrics)
    _add_page(app)
    _add_refusals(app)
    metrics.watch("waiting_questions", "Requests that wait for a thread.", questions.__len__)
    metrics.watch("waiting_events", "Requests that wait for the log.", writes.__len__)
    metrics.watch("switches", "Times that a new model took over.", lambda: live.switches)
    app.add_middleware(Guard, token=token)
    app.add_middleware(Timing, metrics=metrics, paths={*_BODIES, "/search", "/health"})
    return app


def _add_questions(app: FastAPI, questions: Gatherer) -> None:
    async def ask(verb: str, keywords: dict[str, Any]) -> Response:
        question = Question(verb, keywords)
        body = await questions.ask(question, question.kind())
        return Response(body, media_type="application/json")

    def add(verb: str, description: str) -> None:
        async def route(body: schema.Body) -> Response:
            return await ask(verb, body.keywords())

        route.__annotations__["body"] = _BODIES[f"/{verb}"]
        app.post(f"/{verb}", response_model=schema.Reply, name=verb, description=description)(route)

    add("recommend", "The best items for a known or a new user.")
    add("similar", "The items that are most like one item, or like a text.")
    add("complete", "The likeliest entities or relations for the missing part of a fact.")
    add("score", "The probability of each pair or fact.")
    add("audit", "The facts that the rest of the graph supports least.")
    add("discover", "The likeliest missing facts of a relation, over all heads.")
    add("rules", "The patterns of paths that a relation's answers rest on.")

    @app.get("/search", response_model=schema.Matches)
    async def search(words: Annotated[str, Query(max_length=200)] = "") -> Response:
        """Items or entities whose name or id has all these words."""
        return await ask("search", {"words": words})


def _add_events(app: FastAPI, writes: Gatherer) -> None:
    @app.post("/events")
    async def events(body: schema.Events) -> schema.Notes:
        """New rows and removals. They are on the disk and in effect once this answers 200."""
        notes = await writes.ask(body.keywords(), "events")
        return schema.Notes(notes=list(map(public.note, notes)))


def _add_state(app: FastAPI, live: LiveModel, metrics: Metrics) -> None:
    @app.get("/health")
    async def health() -> schema.Health:
        """The server listens only once it can answer."""
        return schema.Health(status="ready")

    @app.get("/about")
    async def about() -> schema.About:
        """What the model does."""
        dataset = live.model.dataset
        task, targets = dataset.task, sorted(map(dataset.relations.id, dataset.task.targets))
        return schema.About(
            task="complete" if task.both_ends else "recommend",
            size=dataset.describe_size(),
            relations=targets if task.both_ends else [],
            repeats=task.repeats,
        )

    @app.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def prometheus() -> Response:
        text = prometheus_client.generate_latest(metrics.registry)
        return Response(text, media_type="text/plain; version=0.0.4")


def _add_page(app: FastAPI) -> None:
    def add(path: str, name: str, kind: str) -> None:
        content = resources.files(__package__).joinpath("page", name).read_bytes()

        @app.get(path, include_in_schema=False)
        async def file() -> Response:
            return Response(content, headers=_PAGE_HEADERS, media_type=f"text/{kind}")

    for path, (name, kind) in zip(PAGE_PATHS, _PAGE_FILES, strict=True):
        add(path, name, kind)


def _add_refusals(app: FastAPI) -> None:
    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> Response:
        fields = _BODIES.get(request.scope["path"], schema.Body).model_fields
        return Refusal(422, public.faults(error.errors(), fields)).response()

    @app.exception_handler(InputError)
    async def refused(_: Request, error: InputError) -> Response:
        return Refusal(400, public.message(error)).response()

    @app.exception_handler(Busy)
    async def busy(_: Request, error: Busy) -> Response:
        return Refusal(503, str(error)).response()

    @app.exception_handler(Unwritable)
    async def unwritable(_: Request, error: Unwritable) -> Response:
        return Refusal(503, f"{error} Nothing was changed. Send it again later.").response()
