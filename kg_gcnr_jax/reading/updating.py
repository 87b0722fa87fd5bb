"""Later rows, read by a dataset's own rules: updates, removals and outside test files."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from kg_gcnr_jax.content.indexing import reindexed
from kg_gcnr_jax.dataset.dataset import PARTS, Dataset
from kg_gcnr_jax.dataset.edges import Edges, among, last_times
from kg_gcnr_jax.dataset.known import parts_in_graph, recent_changes
from kg_gcnr_jax.dataset.numbering import changed, renumber
from kg_gcnr_jax.dataset.rules import ReadingRules
from kg_gcnr_jax.dataset.task import FACT
from kg_gcnr_jax.dataset.vocabulary import UNKNOWN
from kg_gcnr_jax.errors import InputError, LearnedRows
from kg_gcnr_jax.reading.attributes.content import without_phrases
from kg_gcnr_jax.reading.attributes.facts import forget_items, value_rows
from kg_gcnr_jax.reading.attributes.privacy import forget_user_ids, without_rare_user_values
from kg_gcnr_jax.reading.background import Background
from kg_gcnr_jax.reading.columns.naming import Wanted
from kg_gcnr_jax.reading.facts.tables import read_facts
from kg_gcnr_jax.reading.interactions import returns
from kg_gcnr_jax.reading.rows.context import Reading
from kg_gcnr_jax.reading.rows.id_edges import IdEdges, ids_by_kind
from kg_gcnr_jax.reading.rows.verdicts import NumberedRows
from kg_gcnr_jax.reading.targets import read_later
from kg_gcnr_jax.tables.sources import Source

MOST_RECENT = 1024
_WITH_FACTS = ("train", "valid", "test", "with_valid", "with_test", "added")


def update_dataset(
    dataset: Dataset,
    *,
    interactions: Source = None,
    kg: Source = None,
    links: Source = None,
    items: Source = None,
    users: Source = None,
    entities: Source = None,
    remove_users: Iterable[str] = (),
    remove_items: Iterable[str] = (),
    remove_facts: Source = None,
    options: Mapping[str, Any] | None = None,
) -> Dataset:
    """A new dataset with these rows in `added`, and with no trace of the removed ids.

    `options` are reading options for these tables alone.
    """
    if interactions is not None and dataset.task.asker != "user":
        raise InputError("This model completes facts and has no users. Give new facts as --kg.")
    reading = Reading(dataset.rules.with_options(options or {}), dataset)
    tables = []
    if interactions is not None:
        tables.append(read_later(interactions, "interactions", dataset.task, reading))
    background = Background(dataset, reading)
    given = {"kg": kg, "links": links, "items": items, "users": users, "entities": entities}
    background.read({role: source for role, source in given.items() if source is not None})
    rules = _without_passing_options(reading.rules, dataset.rules) if options else reading.rules
    new = renumber(dataset, rules, background.ids(*tables))
    for table in tables:
        new = _with_interactions(new, table, reading.notes)
    before, new = new, _with_facts(new, background, reading.notes)
    new = dataclasses.replace(new, names=reading.display_names(new))
    is_renewed = new.content is not dataset.content or new.names is not dataset.names
    if is_renewed or background.tables or background.described:
        new = _with_content(new, before, background)
    if remove_facts is not None:
        new = _without_facts(new, remove_facts, reading)
    new = _without(new, remove_items, remove_users, reading.notes)
    new = without_rare_user_values(new, reading.notes)
    new = _with_recent_rows(dataset, new, not background.described and remove_facts is None)
    reading.notes.append(f"Now: {new.describe_size()}.")
    account = (*new.account, *(f"Update: {note}" for note in reading.notes))
    return dataclasses.replace(new, account=account)


def _without_passing_options(new: ReadingRules, old: ReadingRules) -> ReadingRules:
    """The next update is read by the run's own rules again."""
    kept = ("options", "likes", "notations", "position_titles")
    return dataclasses.replace(new, **{name: getattr(old, name) for name in kept})


def _with_recent_rows(old: Dataset, new: Dataset, only_additions: bool) -> Dataset:
    """New rows are recent if they are few and move no node. Otherwise all rows settle."""
    if only_additions and new.items is old.items and new.entities is old.entities:
        new = dataclasses.replace(new, num_recent=old.num_recent + len(new.added) - len(old.added))
        if len(recent_changes(new)) <= MOST_RECENT:
            return new
    return dataclasses.replace(new, num_recent=0, dislikes_before_recent=new.dislikes)


def read_held_out(dataset: Dataset, source: Source | IdEdges) -> tuple[Dataset, Edges, Edges]:
    """The dataset with a test file's new ids, the file's likes or facts, and its zero labels."""
    reading = Reading(dataset.rules.copy(), dataset)
    table = (
        source if isinstance(source, IdEdges) else read_later(source, "test", dataset.task, reading)
    )
    new = renumber(dataset, reading.rules, ids_by_kind([table]))
    likes, dislikes = returns.numbered(table, new, reading.notes).verdicts(new, reading.notes)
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
    _check_unseen(likes, new, table.name)
    # Someone chose to watch what they gave few stars, so that is no example of a random pair.
    labelled = any(rule.threshold < 1 for rule in reading.rules.likes.values())
    new = dataclasses.replace(new, account=(*new.account, *reading.notes))
    return new, likes.expanded(), dislikes.expanded() if labelled else Edges.of()


def _check_unseen(likes: Edges, dataset: Dataset, name: str) -> None:
    learned = (dataset.train, dataset.valid, dataset.added, dataset.withdrawn)
    seen = among(likes, *learned, timed=dataset.task.repeats)
    if seen.any():
        first = likes[seen]
        pair = ", ".join(dataset.node(int(ends[0]))[1] for ends in (first.heads, first.tails))
        raise LearnedRows(
            f"The model was trained or tuned on {seen.sum():,} of the {len(likes):,} rows of "
            f"{name}, such as ({pair}), so its score would be too high.\n"
            "Remove those rows, or leave out --test to score the run's own held-out part."
        )


def _known(dataset: Dataset) -> dict[str, Edges]:
    """The parts that answers come from."""
    return {part: getattr(dataset, part) for part in parts_in_graph(dataset, "answers")}


def _with_interactions(dataset: Dataset, table: IdEdges, notes: list[str]) -> Dataset:
    pairs = table.edges(dataset)
    known = sum((edges[among(edges, pairs)] for edges in _known(dataset).values()), Edges.of())
    stored = dataset.order_lines
    if table.quantities is None and not len(stored.edges):
        return _with_verdicts(dataset, returns.numbered(table, dataset, notes), known, notes)
    if table.quantities is None:
        table = dataclasses.replace(table, quantities=np.ones(len(table), np.float32))
    rows = returns.numbered(table, dataset, notes, returns.earlier_lines(dataset, pairs, known))
    order_lines = stored.select(~among(stored.edges, pairs)).followed_by(rows.order_lines)
    return _with_verdicts(dataclasses.replace(dataset, order_lines=order_lines), rows, known, notes)


def _with_verdicts(
    dataset: Dataset, table: NumberedRows, known: Edges, notes: list[str]
) -> Dataset:
    """Of two rows for one pair the later counts, and where no time tells, the new one."""
    likes, dislikes = table.verdicts(dataset, notes)
    stored = dataset.dislikes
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
    (facts, denied), known = background.edges(dataset), _known(dataset)
    fresh = facts[~among(facts, *known.values(), timed=dataset.task.asks_by_moment)]
    parts = {
        part: edges[~_redescribed(dataset, edges, background) | among(edges, facts)]
        for part, edges in known.items()
    }
    replaced = sum(map(len, known.values())) - sum(map(len, parts.values()))
    notes.append(f"Added {len(fresh):,} new fact(s), and removed {replaced:,} old attribute(s).")
    denied = denied[denied.relations < len(background.old.relations)]  # No other can be an answer.
    dislikes = dataset.dislikes[~among(dataset.dislikes, facts, denied)] + denied
    return changed(dataset, parts | {"added": parts["added"] + fresh, "dislikes": dislikes})


def _with_content(dataset: Dataset, before: Dataset, background: Background) -> Dataset:
    """`before` has the new numbering, and none of the new facts, names or words."""
    now, then = background.content.placed(dataset, before.names, background.described)
    dataset, before = changed(dataset, {"content": now}), changed(before, {"content": then})
    content = reindexed(dataset, before, moved=before.items is not background.old.items).content
    if background.described and content.unlisted is not None:
        unlisted = content.unlisted & ~background.lists(dataset)
        content = dataclasses.replace(content, unlisted=unlisted)
    return changed(dataset, {"content": content.without_unused_words()})


def _redescribed(dataset: Dataset, edges: Edges, background: Background) -> np.ndarray:
    """Which edges are attributes that the new row of an item or user replaces."""
    found = np.zeros(len(edges), bool)
    for ids, columns in background.described:
        is_value = np.isin(edges.tails, value_rows(dataset, columns))
        found |= is_value & np.isin(edges.heads, ids.rows(dataset))
    return found


def _without_facts(dataset: Dataset, source: Source, reading: Reading) -> Dataset:
    """Every occurrence goes. Unlike a denied fact, a removed one can still be an answer."""
    tables = reading.loader.load(source, Wanted("remove_facts", FACT))
    table = read_facts(tables, reading, may_have_times=False).rows
    given = table.edges(dataset)
    facts = given[(np.stack(given.columns[:3]) != UNKNOWN).all(0)]
    facts = facts[~dataset.is_event(facts)]
    parts = {part: getattr(dataset, part) for part in _WITH_FACTS}
    count = int(among(facts, *parts.values()).sum())
    reading.notes.append(f"Removed {count:,} fact(s).")
    if unknown := len(given) - count:
        reading.notes.append(f"Warning: {unknown:,} fact(s) to remove were not in the graph.")
    learned = dataset.train + dataset.valid
    parts = {part: edges[~among(edges, facts)] for part, edges in parts.items()}
    if not dataset.is_target(parts["train"]).any():
        raise InputError("That would remove every fact that the model learned from. Keep some.")
    withdrawn = dataset.withdrawn + learned[among(learned, facts)]
    return changed(dataset, parts | {"withdrawn": withdrawn})


def _without(
    dataset: Dataset, items: Iterable[str], users: Iterable[str], notes: list[str]
) -> Dataset:
    items, users = _removable(items, dataset, "item"), _removable(users, dataset, "user")
    if not items and not users:
        return dataset
    rules = dataset.rules
    forget_items(rules, items, rules.attributes["item"])
    rules.links = {entity: item for entity, item in rules.links.items() if item not in items}
    values = forget_user_ids(dataset, users)
    new = renumber(dataset, rules, {}, {"item": items, "user": users, "entity": values})
    # A number in a text is taken for a user's id only if a whole cell was.
    phrases = {id_ for id_ in users if not id_.isdecimal()} | {v.partition("=")[2] for v in values}
    new = changed(new, {"content": without_phrases(new.content, phrases).without_unused_words()})
    lost = sum(len(getattr(dataset, part)) - len(getattr(new, part)) for part in PARTS)
    notes.append(
        f"Removed {len(users):,} user(s), {len(items):,} item(s) and their {lost:,} row(s)."
    )
    return new


def _removable(ids: Iterable[str], dataset: Dataset, kind: str) -> set[str]:
    known, ignores_case = dataset.vocabulary(kind), dataset.rules.options.id_case == "ignore"
    wanted = {
        known.spelling(str(id_), ignores_case) for id_ in ([ids] if isinstance(ids, str) else ids)
    }
    for id_ in sorted(id_ for id_ in wanted if id_ not in known):
        raise InputError(f"There is no {kind} {id_} to remove. {known.hint(id_)}".strip())
    if wanted and len(wanted) == len(known):
        raise InputError(f"That would remove every {kind}. Keep one, or delete the model.")
    return wanted
