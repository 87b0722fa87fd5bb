"""Later rows, read by a dataset's own rules: updates, removals and outside test files."""

import copy
import dataclasses
from collections.abc import Iterable

import numpy as np

from kg_gcnr_jax.dataset.dataset import PARTS, Dataset
from kg_gcnr_jax.dataset.edges import Edges, among, last_times
from kg_gcnr_jax.dataset.known import parts_in_graph, recent_changes
from kg_gcnr_jax.dataset.numbering import changed, renumber
from kg_gcnr_jax.dataset.task import FACT
from kg_gcnr_jax.dataset.vocabulary import Vocabulary
from kg_gcnr_jax.errors import InputError, LearnedRows, did_you_mean
from kg_gcnr_jax.reading import id_edges
from kg_gcnr_jax.reading.attributes.facts import forget_items, value_rows
from kg_gcnr_jax.reading.attributes.privacy import forget_user_ids, without_rare_user_values
from kg_gcnr_jax.reading.background import Background
from kg_gcnr_jax.reading.id_edges import IdEdges, Reading
from kg_gcnr_jax.tables.table import Source

MOST_RECENT = 1024


def update_dataset(
    dataset: Dataset,
    *,
    interactions: Source = None,
    kg: Source = None,
    links: Source = None,
    items: Source = None,
    users: Source = None,
    remove_users: Iterable[str] = (),
    remove_items: Iterable[str] = (),
) -> Dataset:
    """A new dataset with these rows in `added`, and with no trace of the removed ids."""
    if interactions is not None and dataset.task.asker != "user":
        raise InputError("This model completes facts and has no users. Give new facts as --kg.")
    reading = Reading(copy.deepcopy(dataset.rules))
    background = Background(dataset, reading)
    if interactions is not None:
        background.targets.append(_target_rows(interactions, "interactions", background))
    given = {"kg": kg, "links": links, "items": items, "users": users}
    background.read({role: source for role, source in given.items() if source is not None})
    new = renumber(dataset, reading.rules, background.ids())
    for table in background.targets:
        new = _with_interactions(new, table, reading.notes)
    new = _with_facts(new, background, reading.notes)
    new = dataclasses.replace(new, names=background.display_names(new))
    new = _without(new, remove_items, remove_users, reading.notes)
    new = without_rare_user_values(new, reading.notes)
    new = _with_recent_rows(dataset, new, only_additions=not background.described)
    reading.notes.append(f"Now: {new.describe_size()}.")
    return dataclasses.replace(
        new, account=(*new.account, *(f"Update: {n}" for n in reading.notes))
    )


def _with_recent_rows(old: Dataset, new: Dataset, only_additions: bool) -> Dataset:
    """New rows are recent if they are few and move no node. Otherwise all rows settle."""
    if only_additions and new.items is old.items and new.entities is old.entities:
        new = dataclasses.replace(new, num_recent=old.num_recent + len(new.added) - len(old.added))
        if len(recent_changes(new)) <= MOST_RECENT:
            return new
    return dataclasses.replace(new, num_recent=0, dislikes_before_recent=new.dislikes)


def read_held_out(dataset: Dataset, source: Source | IdEdges) -> tuple[Dataset, Edges, Edges]:
    """The dataset with a test file's new ids, the file's likes or facts, and its zero labels."""
    reading = Reading(copy.deepcopy(dataset.rules))
    background = Background(dataset, reading)
    table = source if isinstance(source, IdEdges) else _target_rows(source, "test", background)
    new = renumber(dataset, reading.rules, id_edges.ids_by_kind([table]))
    likes, dislikes = table.verdicts(new, reading.notes)
    # With no target named, a relation that training never saw stays, and counts as a miss.
    unseen = (likes.relations >= len(dataset.relations)) & (not reading.options.target)
    if others := np.sum(~(scored := new.is_target(likes) | unseen)):
        reading.notes.append(f"Left out {others:,} row(s) of {table.name} that are not the target.")
    if not len(likes := likes[scored]):
        raise InputError(f"{table.name} has no likes or facts to score. Give a file with some.")
    if new.task.repeats and np.isnan(likes.times).all():
        raise InputError(
            f"{table.name} has no timestamps, so a repeat cannot be told from a training row.\n"
            "Give it the timestamp column that the training rows had."
        )
    if (seen := among(likes, new.train, new.valid, new.added, timed=new.task.repeats)).any():
        first = likes[seen]
        pair = ", ".join(new.node(int(ends[0]))[1] for ends in (first.heads, first.tails))
        raise LearnedRows(
            f"The model was trained or tuned on {seen.sum():,} of the {len(likes):,} rows of "
            f"{table.name}, such as ({pair}), so its score would be too high.\n"
            "Remove those rows, or leave out --test to score the run's own held-out part."
        )
    # Someone chose to watch what they gave few stars, so that is no example of a random pair.
    labelled = any(rule.threshold < 1 for rule in reading.rules.likes.values())
    new = dataclasses.replace(new, account=(*new.account, *reading.notes))
    return new, likes, dislikes if labelled else Edges.of()


def _target_rows(source: Source, label: str, background: Background) -> IdEdges:
    roles = FACT if background.old.task.both_ends else id_edges.INTERACTION
    return background.target_rows(background.reading.table(source, label, roles))


def _known(dataset: Dataset) -> dict[str, Edges]:
    """The parts that answers come from."""
    return {part: getattr(dataset, part) for part in parts_in_graph(dataset, "answers")}


def _with_interactions(dataset: Dataset, table: IdEdges, notes: list[str]) -> Dataset:
    """Of two rows for one pair the later counts, and where no time tells, the new one."""
    likes, dislikes = table.verdicts(dataset, notes)
    known, stored = sum(_known(dataset).values(), Edges.of()), dataset.dislikes
    known = known[among(known, likes, dislikes)]
    recurs, held = dataset.task.repeats | ~dataset.is_target(likes), among(likes, known)
    is_newer = likes.times > last_times(likes, known)
    fresh = np.where(recurs, ~among(likes, known, timed=True), ~held | is_newer)
    old_likes = likes.times < last_times(likes, stored)
    old_dislikes = dislikes.times < last_times(dislikes, known + stored)
    dislikes, reversed_ = dislikes[~old_dislikes], among(stored, likes[~old_likes])
    notes.append(
        f"{table.name}: added {fresh.sum():,} like(s); {np.sum(~fresh):,} were known. "
        f"{np.sum(among(dislikes, known) & ~among(dislikes, stored)):,} like(s) became dislikes, "
        f"and {reversed_.sum():,} the reverse."
    )
    if older := old_likes.sum() + old_dislikes.sum():
        notes.append(f"{table.name}: {older:,} row(s) give way to a later row of the same pair.")
    kept = stored[~reversed_ & ~among(stored, dislikes)]
    return changed(dataset, {"added": dataset.added + likes[fresh], "dislikes": kept + dislikes})


def _with_facts(dataset: Dataset, background: Background, notes: list[str]) -> Dataset:
    if not background.tables and not background.described:
        return dataset
    facts, known = background.edges(dataset), _known(dataset)
    fresh = facts[~among(facts, *known.values())]
    parts = {
        part: edges[~_redescribed(dataset, edges, background) | among(edges, facts)]
        for part, edges in known.items()
    }
    replaced = sum(map(len, known.values())) - sum(map(len, parts.values()))
    notes.append(f"Added {len(fresh):,} new fact(s), and removed {replaced:,} old attribute(s).")
    return changed(dataset, parts | {"added": parts["added"] + fresh})


def _redescribed(dataset: Dataset, edges: Edges, background: Background) -> np.ndarray:
    """Which edges are attributes of an item or user that has a new row."""
    found = np.zeros(len(edges), bool)
    for ids in background.described:
        is_value = np.isin(edges.tails, value_rows(dataset, ids.kind))
        found |= is_value & np.isin(edges.heads, ids.rows(dataset))
    return found


def _without(
    dataset: Dataset, items: Iterable[str], users: Iterable[str], notes: list[str]
) -> Dataset:
    items, users = (
        _removable(items, dataset.items, "item"),
        _removable(users, dataset.users, "user"),
    )
    if not items and not users:
        return dataset
    rules = dataset.rules
    forget_items(rules, items)
    rules.links = {entity: item for entity, item in rules.links.items() if item not in items}
    values = forget_user_ids(dataset, users)
    new = renumber(dataset, rules, {}, {"item": items, "user": users, "entity": values})
    lost = sum(len(getattr(dataset, part)) - len(getattr(new, part)) for part in PARTS)
    notes.append(
        f"Removed {len(users):,} user(s), {len(items):,} item(s) and their {lost:,} row(s)."
    )
    return new


def _removable(ids: Iterable[str], known: Vocabulary, kind: str) -> set[str]:
    wanted = {ids} if isinstance(ids, str) else set(map(str, ids))
    for id_ in sorted(wanted.difference(known)):
        raise InputError(f"There is no {kind} {id_} to remove. {did_you_mean(id_, known)}".strip())
    if wanted and len(wanted) == len(known):
        raise InputError(f"That would remove every {kind}. Keep one, or delete the model.")
    return wanted
