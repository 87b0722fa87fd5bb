"""The model that answers now: a run, with the event log's rows, replaced as either changes."""

import contextlib
import dataclasses
import gc
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.inference.model import Model, load
from kg_gcnr_jax.inference.saving import FOLDER
from kg_gcnr_jax.networks.modules import Modules
from kg_gcnr_jax.serving.events import Changes, as_tables, in_batches, read_changes
from kg_gcnr_jax.serving.log import EventLog, Unwritable
from kg_gcnr_jax.serving.replaying import caught_up
from kg_gcnr_jax.serving.warming import warm_up

Body = Mapping[str, Sequence[Any]]  # The keywords of `update`, each table a list of rows.
Outcome = list[str] | Exception  # A request's notes, or why it was refused.
Stamp = list[tuple[Any, ...]]

# Up to this many edges, saved vectors are passed over. Building them compiles the convolution,
# which the first event that rebuilds the graph would otherwise have to.
MOST_REBUILT = 3_000_000
_WORTH_TELLING = ("warning", "left out", "dropped")


class LiveModel:
    """Any thread may read `model`, which never changes but is replaced whole."""

    def __init__(
        self, run: str, log: EventLog, tell: Callable[[str], None], modules: Modules | None = None
    ) -> None:
        self.run, self.log, self._tell, self._modules = run, log, tell, modules
        self.switches, self._writing = 0, threading.Lock()
        self._stamp = self._seen = _stamp_of(run)
        model = self._loaded()
        try:
            log.keep_in_place()
        except Unwritable as error:
            tell(f"{error} Events are refused until {log.path} can be; --events names another.")
        self.model, _ = self._caught_up(model, 0)
        warm_up(self.model)

    def take(self, bodies: Sequence[Body]) -> list[Outcome]:
        """Each request's changes are on the disk and in effect when it returns, or refused."""
        with self._writing:
            if len(bodies) > 1:
                with contextlib.suppress(InputError, Unwritable):
                    if self._take_together(bodies):
                        return [[] for _ in bodies]
            return list(map(self._take_one, bodies))

    def look_for_new_run(self) -> None:
        """Switches once the run's model has changed, and then stayed the same for two looks."""
        with contextlib.suppress(Unwritable, InputError):
            self.log.keep_in_place()
        before, self._seen = self._seen, _stamp_of(self.run)
        if not self._seen or self._seen != before or self._seen == self._stamp:
            return
        self._stamp = self._seen
        try:
            self._switch()
        except Exception as error:  # The model that is in use still answers.
            self._tell(f"Did not switch to the new model in {self.run}. {error}")

    def _switch(self) -> None:
        model = self._loaded()
        if _stamp_of(self.run) != self._stamp:
            return  # It changed again while it was read.
        if model.dataset.task.asker != self.model.dataset.task.asker:
            raise InputError("One of the two recommends, and the other completes facts.")
        model, writes = self._caught_up(model, 0)
        warm_up(model)
        with self._writing:
            self.model = _ready(self._caught_up(model, writes)[0], model)
        self.switches += 1
        gc.collect()  # The old model's arrays may hang on a cycle, and the collector seldom runs.
        self._tell(f"Switched to the new model in {self.run}.")

    def _loaded(self) -> Model:
        """In memory, since someone may write over the files of a model that is being served."""
        model = load(self.run, self._modules, in_memory=True)
        return model if len(model.dataset.train) > MOST_REBUILT else dataclasses.replace(model)

    def _caught_up(self, model: Model, write: int) -> tuple[Model, int]:
        backlog = self.log.since(write)
        new = caught_up(model, backlog)
        for note in dict.fromkeys(_notes(new, model)):
            self._tell(note)
        return new.with_account(()), backlog.writes

    def _take_together(self, bodies: Sequence[Body]) -> bool:
        """One update and one write for all, unless any needs more, or has notes of its own."""
        parts = [read_changes(body, self.model.dataset) for body in bodies]
        if not all(part.only_interactions for part in parts):
            return False
        events = [event for part in parts for event in part.events]
        if len({event[2:] for event in events}) < len(events):
            return False
        changes = self.log.without_repeats(Changes(events, {}))
        model = _changed(self.model, changes)
        if _notes(model, self.model):
            return False
        self._commit(model, changes)
        return True

    def _take_one(self, body: Body) -> Outcome:
        try:
            changes = self.log.without_repeats(read_changes(body, self.model.dataset))
            model = _changed(self.model, changes)
            notes = _notes(model, self.model)
            self._commit(model, changes)
        except Exception as error:  # It is raised in the request, and spoils no other.
            return error
        return notes

    def _commit(self, model: Model, changes: Changes) -> None:
        if changes.events or any(changes.removed.values()):
            model = _ready(model.with_account(()), self.model)
            self.log.append(changes)
            self.model = model


def _changed(model: Model, changes: Changes) -> Model:
    """Removing an id that is gone already is no fault, so that a request can be sent again."""
    for batch in in_batches(changes.events):
        model = model.update(**as_tables(batch))
    removals = {
        f"remove_{kind}s": known
        for kind, ids in changes.removed.items()
        if (known := [id_ for id_ in ids if id_ in model.dataset.vocabulary(kind)])
    }
    return model.update(**removals) if removals else model


def _ready(model: Model, before: Model) -> Model:
    """Builds all that answers need, so that the first of them takes no longer than the next."""
    if model.rankers.sizes != before.rankers.sizes:
        warm_up(model)
    model.rankers.answering.build_shared_parts()
    return model


def _notes(model: Model, before: Model) -> list[str]:
    told = model.dataset.account[len(before.dataset.account) :]
    kept = (note for note in told if any(word in note.lower() for word in _WORTH_TELLING))
    return [note.removeprefix("Update: ") for note in kept]


def _stamp_of(run: str) -> Stamp:
    """Differs once a file of the run's model does. It is empty while there is no model."""
    try:
        files = [(path.name, os.stat(path)) for path in sorted(Path(run, FOLDER).iterdir())]
    except OSError:
        return []
    return [(name, file.st_ino, file.st_size, file.st_mtime_ns) for name, file in files]
