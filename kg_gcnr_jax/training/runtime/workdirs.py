"""A run's work directory: one job at a time, and one run for good."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import filelock
import numpy as np
from ml_collections import ConfigDict

from kg_gcnr_jax.buckets import Location, is_bucket, path_of
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.files import atomic_path, damage_of, writing_to
from kg_gcnr_jax.inference.saving import require_free
from kg_gcnr_jax.training.runtime import hosts, identity
from kg_gcnr_jax.training.runtime.checkpoints import Checkpoints, Snapshot
from kg_gcnr_jax.training.runtime.logs import Log, logging_to
from kg_gcnr_jax.training.runtime.migrations import (
    FIRST_FORMAT,
    as_begun_in_format_1,
    began_in_format_1,
    checkpoint_from_format_1,
)

DESCRIPTION, CHECKPOINTS, LOCK = "run.json", "checkpoints", ".lock"
MOST_NAMED = 6  # Differences, in a refusal.


class Workdir(NamedTuple):
    log: Log = lambda record: None
    checkpoints: Checkpoints | None = None
    saved: Snapshot | None = None  # The checkpoint to go on from.


def config_to_go_on_with(workdir: Location | None, config: ConfigDict) -> ConfigDict:
    if workdir is None or not (path := path_of(workdir) / DESCRIPTION).exists():
        return config
    with damage_of(str(path)):
        description = json.loads(path.read_bytes())
        return as_begun_in_format_1(config, description)


@contextlib.contextmanager
def opened(workdir: Location | None, run: identity.RunIdentity) -> Iterator[Workdir]:
    if workdir is None:
        yield Workdir()
        return
    require_free(workdir)
    description, folder = identity.describe(run), path_of(workdir)
    with writing_to(workdir), contextlib.ExitStack() as stack:
        if hosts.is_first():
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(_locked(workdir))
            require_free(workdir)  # The job that had the lock may have just finished.
        _require_hosts_alike(description, (folder / CHECKPOINTS).exists())
        checkpoints = Checkpoints(folder / CHECKPOINTS, description)
        stack.callback(checkpoints.close)
        if saved := checkpoints.latest():
            way_out = (
                "Go on with the same data and config, name another folder, or delete that one."
            )
            _require_same(
                saved.metadata["run"], run, f"{workdir} holds another, unfinished run", way_out
            )
            if saved.metadata["format_version"] == 1:
                saved = checkpoint_from_format_1(saved, run.dataset)
        if not hosts.is_first():
            yield Workdir(checkpoints=checkpoints, saved=saved)
            return
        _write_description(workdir, description)
        yield Workdir(stack.enter_context(logging_to(workdir)), checkpoints, saved)
        checkpoints.remove()


def _locked(workdir: Location) -> contextlib.AbstractContextManager[Any]:
    """The system frees the lock however its job ends. A bucket has no locks."""
    if is_bucket(workdir):
        return contextlib.nullcontext()
    try:
        return filelock.FileLock(path_of(workdir) / LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"Another job is training in {workdir}.\nWait for it, or name another folder."
        ) from None


def _require_hosts_alike(description: dict[str, Any], resumes: bool) -> None:
    own = identity.digest([identity.essence(description), resumes]).encode()
    if len(np.unique(hosts.gather(np.frombuffer(own, np.uint8)), axis=0)) > 1:
        raise InputError(
            "The hosts differ in their data, their config or their checkpoints.\n"
            "Give each the same command and files, and a work directory that all can see."
        )


def require_same_finished(workdir: Location, run: identity.RunIdentity) -> None:
    """Refuses a finished model that this run would not have trained."""
    path, way_out = path_of(workdir) / DESCRIPTION, "Name another folder, or delete that one."
    if not path.exists():
        raise InputError(
            f"{workdir} holds a finished model that train did not put there.\n{way_out}"
        )
    with damage_of(str(path)):
        _require_same(
            json.loads(path.read_bytes()), run, f"{workdir} holds another, finished run", way_out
        )


def _require_same(
    before: dict[str, Any], run: identity.RunIdentity, fault: str, way_out: str
) -> None:
    if changes := identity.differences(before, run):
        named = "".join(f"\n  {change}" for change in changes[:MOST_NAMED])
        raise InputError(f"{fault}:{named}\n{way_out}")


def _write_description(workdir: Location, description: dict[str, Any]) -> None:
    path = path_of(workdir) / DESCRIPTION
    if path.exists() and began_in_format_1(json.loads(path.read_bytes())):
        description = description | {FIRST_FORMAT: 1}
    with contextlib.nullcontext(path) if is_bucket(workdir) else atomic_path(path) as partial:
        partial.write_text(json.dumps(description, indent=1), encoding="utf-8")
