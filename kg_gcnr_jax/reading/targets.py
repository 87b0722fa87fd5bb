"""The tables of what is predicted: interactions, or facts."""

from kg_gcnr_jax.dataset.task import COMPLETING, FACT, RECOMMENDING, Task
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading.columns.naming import Wanted
from kg_gcnr_jax.reading.columns.role_table import RoleTable
from kg_gcnr_jax.reading.contents import holds_facts
from kg_gcnr_jax.reading.facts import tables as facts
from kg_gcnr_jax.reading.interactions import tables as interactions
from kg_gcnr_jax.reading.rows.context import Reading
from kg_gcnr_jax.reading.rows.id_edges import IdEdges
from kg_gcnr_jax.tables.sources import Source

_ROLES = {COMPLETING: facts.TIMED_ROLES, RECOMMENDING: interactions.ROLES}


def read_first(source: Source, role: str, reading: Reading) -> tuple[Task, facts.Facts]:
    """The rows to train on, and the task that they set. `role` is interactions, train or kg."""
    task = _told_task(role, reading.options.holds)
    either = (*interactions.ROLES, *FACT)
    wanted = Wanted(role, _ROLES[task] if task else either, is_target=True)
    tables = reading.loader.open(source, wanted)
    if task is None:
        first = reading.loader.find_roles(tables[0], wanted)
        task = COMPLETING if holds_facts(first) else RECOMMENDING
    wanted = wanted._replace(roles=_ROLES[task], is_first=True)
    with_roles = [reading.loader.find_roles(table, wanted) for table in tables]
    return task, _read(with_roles, task, reading)


def read_later(source: Source, label: str, task: Task, reading: Reading) -> IdEdges:
    """The rows of a valid or test table, or of an update, read as those of the first were."""
    roles = _ROLES[COMPLETING if task.both_ends else RECOMMENDING]
    tables = reading.loader.load(source, Wanted(label, roles, is_target=True))
    return _read(tables, task, reading).rows


def _read(tables: list[RoleTable], task: Task, reading: Reading) -> facts.Facts:
    if task.both_ends:
        return facts.read_facts(tables, reading, may_have_times=True)
    return facts.Facts(interactions.read_interactions(tables, reading), None)


def _told_task(role: str, holds: str) -> Task | None:
    by_role = {"interactions": RECOMMENDING, "kg": COMPLETING}.get(role)
    by_option = {"": None, "facts": COMPLETING}.get(holds, RECOMMENDING)
    if by_role and by_option and by_role != by_option:
        raise InputError(
            f"data.holds is {holds}, but the table is given as {role}. Give it as --train."
        )
    return by_role or by_option
