"""What each command does with its flags. Heavy imports wait until a command needs them."""

from __future__ import annotations

import contextlib
import json
import shlex
import signal
import tempfile
from pathlib import Path
from typing import Any

import kg_gcnr_jax as kg
from kg_gcnr_jax.cli.parsing import Given
from kg_gcnr_jax.cli.printing import deliver, show, table, tell
from kg_gcnr_jax.errors import InputError

UPDATABLE = ("interactions", "kg", "links", "items", "entities", "users")
SHAPING = ("k", "candidates", "exclude", "where", "boost", "diversity", "novelty", "reasons")
DEMO_ANSWERS = 4


def demo(given: Given) -> None:
    from kg_gcnr_jax.reading.demo import EXAMPLE_HISTORIES

    if given.serve:
        return _serve_demo(given)
    model = _demo_model(given.workdir)
    show("The films are real and the viewers are simulated, so this is no benchmark.")
    for history in EXAMPLE_HISTORIES:
        answers = model.recommend(history=history, k=DEMO_ANSWERS, explain=True)
        columns = {"rank": answers["rank"], "film": answers["name"]}
        show(f"\nFor someone who likes {' and '.join(history)}:")
        show(table(kg.Answers(columns | {"explanation": answers["explanation"]})))
    if given.workdir:
        show(f"\n{_saved(model, given.workdir)}")
    else:
        show("\nTo keep the model and ask it yourself: kg-gcnr demo --workdir films")


def train(given: Given) -> None:
    flags = {"minutes": given.minutes, "seed": given.seed, "data.target": given.target}
    config = kg.get_config(given.config, {k: v for k, v in flags.items() if v is not None})
    from kg_gcnr_jax.inference.saving import is_finished
    from kg_gcnr_jax.reading.folders import ROLES
    from kg_gcnr_jax.training.choices import resolve
    from kg_gcnr_jax.training.run import Run
    from kg_gcnr_jax.training.runtime import hosts
    from kg_gcnr_jax.training.runtime.workdirs import config_to_go_on_with, require_same_finished

    hosts.join(config.devices)  # A missing accelerator is told before the data is read.
    tables = {role: getattr(given, role) for role in ROLES}
    dataset = kg.read(given.data, **tables, **config.data.to_dict())
    dataset = kg.with_events(dataset, given.events) if given.events else dataset
    if is_finished(given.workdir):
        config = config_to_go_on_with(given.workdir, config)
        require_same_finished(given.workdir, Run(dataset, resolve(config, dataset)).identity)
        show(f"{given.workdir} holds the finished model of this data and these settings.")
        return
    model = kg.train(dataset, config, workdir=given.workdir, started=given.started)
    if hosts.is_first():
        show(_saved(model, given.workdir))


def evaluate(given: Given) -> None:
    from kg_gcnr_jax.reporting.text import metrics_table

    summary = _load(given.run, given).summarise(
        given.test,
        k=given.k,
        candidates=given.candidates,
        predictions=given.predictions,
        per_query=given.per_query,
        trust_predictions=given.trust_predictions,
        graph=given.graph,
    )
    show(json.dumps(summary.flat()) if given.json else metrics_table(summary))


def compare(given: Given) -> None:
    from kg_gcnr_jax.inference.comparing import comparison
    from kg_gcnr_jax.reporting.text import comparison_table

    first, second = (_load(run, given) for run in given.runs)
    found = comparison(first, second, given.test, given.k)
    show(json.dumps(found.flat()) if given.json else comparison_table(found, *given.runs))


def recommend(given: Given) -> None:
    attributes = _by_column("attribute", given.attribute)
    model = _model_to_ask(given)
    answers = model.recommend(
        given.user,
        users=model.dataset.users.ids if given.all else given.queries,
        history=given.history,
        attributes=attributes,
        **_values(given, *SHAPING, "text", "new_only", "explain"),
    )
    deliver(answers, given.output)


def complete(given: Given) -> None:
    answers = _model_to_ask(given).complete(
        given.head,
        given.relation,
        given.tail,
        **_values(given, "queries", "k", "candidates", "where", "graph", "reasons", "explain"),
    )
    deliver(answers, given.output)


def audit(given: Given) -> None:
    deliver(_model_to_ask(given).audit(**_values(given, "relation", "k", "explain")), given.output)


def discover(given: Given) -> None:
    answers = _model_to_ask(given).discover(**_values(given, "relation", "k", "explain"))
    deliver(answers, given.output)


def rules(given: Given) -> None:
    deliver(_model_to_ask(given).rules(**_values(given, "relation", "k")), given.output)


def score(given: Given) -> None:
    deliver(_model_to_ask(given).score(given.pairs, explain=given.explain), given.output)


def similar(given: Given) -> None:
    deliver(_model_to_ask(given).similar(**_values(given, "item", "text", *SHAPING)), given.output)


def update(given: Given) -> None:
    from kg_gcnr_jax.inference.saving import require_free

    require_free(given.workdir)
    old = kg.load(given.run)
    # The log goes first, so that it cannot bring back an id that a flag removes.
    new = (kg.with_events(old, given.events) if given.events else old).update(
        **_values(given, *UPDATABLE, "remove_facts"),
        remove_users=given.remove_user or (),
        remove_items=given.remove_item or (),
        options=given.options,
    )
    tell(*new.dataset.account[len(old.dataset.account) :])
    new.save(given.workdir)
    show(f"The updated model is in {given.workdir}.")


def serve(given: Given) -> None:
    host = "127.0.0.1" if given.host is None else given.host
    _serve(given.run, host=host, **_values(given, "port", "events", "token_file"))


def report(given: Given) -> None:
    path = given.output or Path(given.run, "report.html")
    kg.report(kg.load(given.run), path)
    show(f"The report is in {path}.")


def export(given: Given) -> None:
    description = kg.load(given.run).export(given.output)
    show(f"The export is in {given.output}, and export.json there describes it.")
    if accuracy := description["accuracy"]:
        show("The accuracy of its vectors alone:")
        show(table(kg.Answers({name: [value] for name, value in accuracy.items()})))


def split(given: Given) -> None:
    kg.load(given.run).write_split(given.output)
    show(f"The split is in {given.output}.")


def sweep(given: Given) -> None:
    from kg_gcnr_jax.reading.folders import ROLES

    tables = {role: getattr(given, role) for role in (*ROLES, "target") if getattr(given, role)}
    settings = {"minutes": given.minutes, "seeds": given.seeds, "on_test": given.on_test}
    settings |= {"job": given.job, "jobs": given.jobs, "platform": given.platform or ""}
    results = kg.sweep(given.grid, given.workdir, given.data, **settings, **tables)
    if results is None:
        tell("This job's runs are done. The job that ends last writes the table.")
        return
    show(table(results))
    tell(f"The table and its figures are in {given.workdir}.")


def _values(given: Given, *names: str) -> dict[str, Any]:
    return {name: getattr(given, name) for name in names}


def _serve(run: str, **options: Any) -> None:
    """Uvicorn finishes the open requests, and then passes the signal on. That is no failure."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        kg.serve(run, **options)


def _serve_demo(given: Given) -> None:
    from kg_gcnr_jax.serving.server import require_extra

    require_extra()
    with tempfile.TemporaryDirectory(prefix="kg-gcnr-demo-") as scratch:
        _demo_model(run := given.workdir or scratch)
        _serve(run, port=given.port)


def _model_to_ask(given: Given) -> kg.Model:
    if given.output is not None:
        from kg_gcnr_jax.tables.writing import check_output

        check_output(given.output)
    return _load(given.run, given)


def _load(run: str, given: Given) -> kg.Model:
    """The run's model, which reads this command's files as `--config.data.KEY` says."""
    model = kg.load(run)
    return model.reading_with(given.options) if given.options else model


def _by_column(flag: str, conditions: list[tuple[str, str]] | None) -> dict[str, str]:
    values: dict[str, str] = {}
    for column, value in conditions or ():
        if values.setdefault(column, value) != value:
            raise InputError(
                f"--{flag} names {column} twice.\nName it once. Where its cells hold several "
                f"values, join them as the file does: '{column}={values[column]}|{value}'."
            )
    return values


def _demo_model(workdir: str | None) -> kg.Model:
    from kg_gcnr_jax.inference.saving import is_finished
    from kg_gcnr_jax.reading.demo import demo_tables

    dataset = kg.read(None, **demo_tables())
    if workdir is None or not is_finished(workdir):
        tell("Training on the demo's data. A first run spends most of its time compiling.")
        return kg.train(dataset, "demo", workdir=workdir)
    model = kg.load(workdir)
    if (model.candidates, model.dataset.users.ids) != (dataset.items.ids, dataset.users.ids):
        raise InputError(f"{workdir} holds another model than the demo's.\nName another --workdir.")
    tell(f"Reusing the model in {workdir}.")
    return model


def _saved(model: kg.Model, run: str) -> str:
    """Where the model is, and a question that it can answer."""
    dataset = model.dataset
    edge = dataset.train[dataset.is_target(dataset.train)][:1]
    head, tail = (dataset.node(int(ends[0]))[1] for ends in (edge.heads, edge.tails))
    relation = dataset.relations.id(int(edge.relations[0]))
    words = ["recommend", run, "--history", tail]
    if dataset.task.both_ends:
        words = ["complete", run, "--head", head, "--relation", relation]
    return f"The model is in {run}. Try:\n  kg-gcnr {shlex.join(words)} --explain"
