"""Puts each row in train, valid or test, or beside the held-out part that it would give away."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np

from kg_gcnr_jax.dataset import splits
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges, among, distinct, latest, linking, merged
from kg_gcnr_jax.dataset.numbering import changed
from kg_gcnr_jax.errors import InputError, did_you_mean
from kg_gcnr_jax.reading.interactions.events import settle_repeats
from kg_gcnr_jax.reading.rows.context import Reading
from kg_gcnr_jax.reading.rows.id_edges import IdEdges
from kg_gcnr_jax.reading.rows.verdicts import NumberedRows

_DISLIKES = ("dislikes", "dislikes_before_valid", "dislikes_before_test")


def with_targets(dataset: Dataset, train: IdEdges, reading: Reading) -> Dataset:
    """Settles which relations are predicted."""
    events = reading.rules.events
    names = events[:1] if events else _target_relations(train, reading)
    return _with_task(dataset, targets=tuple(np.unique(dataset.relations.rows(names)).tolist()))


def with_repeats(dataset: Dataset, train: NumberedRows, reading: Reading) -> Dataset:
    """Settles whether answers repeat."""
    likes = train.select(dataset.is_target(train.edges) & train.liked).edges
    return _with_task(dataset, repeats=settle_repeats(likes, reading))


def _with_task(dataset: Dataset, **changes: Any) -> Dataset:
    return dataclasses.replace(dataset, task=dataclasses.replace(dataset.task, **changes))


def _target_relations(train: IdEdges, reading: Reading) -> list[str]:
    of_true_facts = np.unique(train.relations.codes[train.column(train.liked)])
    known = [train.relations.distinct[code] for code in of_true_facts]
    asked = reading.options.target
    if reading.options.negative_events:
        raise InputError("data.negative_events needs interactions, not facts.")
    names = [asked] if asked in known else [name.strip() for name in asked.split(",")]
    for name in names if asked else ():
        if name not in known:
            near = [other for other in known if name.casefold() in other.casefold()]
            hint = did_you_mean(name, known) or f"It has: {', '.join(sorted(near or known)[:20])}."
            raise InputError(f"{train.name} has no facts of the relation {name}.\n{hint}")
    return names if asked else known


def split(
    dataset: Dataset,
    parts: dict[str, NumberedRows],
    background: Edges,
    denied: Edges,
    reading: Reading,
) -> Dataset:
    """The dataset with its parts filled in. `train` also gets what may stay of `background`.

    `denied` are the facts that the background denies.
    """
    if len(denied):
        parts = {name: rows.select(~among(rows.edges, denied)) for name, rows in parts.items()}
    dataset, others = _as_given(dataset, parts, reading)
    way = ""
    if "valid" not in parts or (reading.options.target and not len(dataset.valid)):
        every_row_stands = len(dataset.train) + len(others) == len(parts["train"])
        dataset, way = _with_parts_cut(dataset, reading)
        if way == splits.BY_TIME and not every_row_stands:
            dataset = _as_of_each_cutoff(dataset, parts["train"])
    dataset = _with_background(dataset, others, background, reading.notes)
    dataset = _without_giveaways(dataset, way, reading)
    reading.notes.extend(_describe_split(dataset, way))
    dataset = changed(dataset, {name: getattr(dataset, name) + denied for name in _DISLIKES})
    dataset = _with_task(dataset, timed=bool(np.isfinite(dataset.train.times).any()))
    return dataclasses.replace(dataset, dislikes_before_recent=dataset.dislikes)


def _as_given(
    dataset: Dataset, parts: dict[str, NumberedRows], reading: Reading
) -> tuple[Dataset, Edges]:
    """Each table in its own part; and apart from them, the rows of train that are no targets."""
    train, dislikes = parts["train"].verdicts(dataset, reading.notes)
    if not (is_target := dataset.is_target(train)).any():
        raise InputError(_nothing_to_learn(parts["train"], dataset))
    dataset = dataclasses.replace(
        dataset,
        train=train,
        dislikes=dislikes,
        dislikes_before_valid=dislikes,
        given_split=len(parts) > 1,
        order_lines=parts["train"].order_lines,
    )
    if "valid" in parts:
        dataset = _with_given_valid(dataset, parts["valid"], reading)
    dataset = dataclasses.replace(dataset, dislikes_before_test=dataset.dislikes)
    if "test" in parts:
        dataset = _with_given_test(dataset, parts["test"], reading)
    if dataset.task.both_ends:
        dataset = dataclasses.replace(dataset, dislikes=_denied_in_any(parts.values(), dataset))
    targets = train if is_target.all() else train[is_target]
    return dataclasses.replace(dataset, train=targets), train[~is_target]


def _with_given_valid(dataset: Dataset, rows: NumberedRows, reading: Reading) -> Dataset:
    valid, beside, dislikes = _unseen(rows, dataset, reading, "train")
    dislikes = dataset.dislikes + dislikes
    return changed(
        dataset, {"valid": valid, "with_valid": beside, "dislikes": dislikes[latest(dislikes)]}
    )


def _with_given_test(dataset: Dataset, rows: NumberedRows, reading: Reading) -> Dataset:
    test, beside, dislikes = _unseen(rows, dataset, reading, "train or valid")
    if len(dislikes) and not dataset.task.both_ends:
        reading.notes.append(f"{rows.name}: left out {len(dislikes):,} row(s) that are not likes.")
    return dataclasses.replace(dataset, test=test, with_test=beside)


def _denied_in_any(parts: Iterable[NumberedRows], dataset: Dataset) -> Edges:
    """Whichever part denies a fact, users never get it as an answer."""
    denying = (rows for rows in parts if not rows.liked.all())
    return distinct(sum((rows.verdicts(dataset, [])[1] for rows in denying), Edges.of()))


def _nothing_to_learn(train: NumberedRows, dataset: Dataset) -> str:
    if dataset.task.both_ends:
        return f"{train.name} has no true facts to train on. Check its label column."
    if train.returned_at is not None:
        return f"{train.name} has no purchases that were not returned. Check its quantities."
    return f"{train.name} has no likes to train on. Lower --config.data.like_threshold."


def _with_parts_cut(dataset: Dataset, reading: Reading) -> tuple[Dataset, str]:
    """Cuts valid from train, and test too if no part was given. Also tells how."""
    (train, valid, test), way = splits.cut(dataset.train, reading.options, not dataset.given_split)
    parts = {"train": train, "valid": valid, "test": dataset.test + test}
    return changed(dataset, parts | {"valid_was_cut": True}), way


def _with_background(
    dataset: Dataset, others: Edges, background: Edges, notes: list[str]
) -> Dataset:
    if (leaks := among(background, dataset.valid, dataset.test)).any():
        notes.append(f"Dropped {leaks.sum():,} fact(s) of the kg that are also in valid or test.")
    if dataset.task.both_ends:
        leaks |= among(background, dataset.dislikes_before_valid)
    if not len(rest := others + background[~leaks]):
        return dataset
    return dataclasses.replace(dataset, train=distinct(dataset.train + rest))


def _describe_split(dataset: Dataset, way: str) -> list[str]:
    if not (num_train := np.count_nonzero(dataset.is_target(dataset.train))):
        raise InputError(
            "Holding out whole pairs leaves no target fact to train on.\n"
            "Give more of them, or set --config.data.valid_share=0."
        )
    how = way
    if dataset.given_split:
        how = f"as given, valid cut from train {way}" if way else "as given"
    sizes = f"{num_train:,} train, {len(dataset.valid):,} valid, {len(dataset.test):,} test"
    return [f"Split {how}: {sizes}.", *(_linked_share(dataset) if dataset.task.both_ends else [])]


def _as_of_each_cutoff(dataset: Dataset, rows: NumberedRows) -> Dataset:
    """Cuts the target rows again, so that no later rating or return changes an earlier part."""
    names = ["valid"] if dataset.given_split else ["valid", "test"]
    starts = [np.nan]  # The end. A part with no rows starts where the next one does.
    for name in reversed(names):
        starts.insert(0, np.fmin.reduce(getattr(dataset, name).times, initial=starts[0]))
    # Only the pairs that change after the first cut can have been put in the wrong part.
    changing = rows.edges[rows.changes_from(starts[0])]
    rows = rows.select(among(rows.edges, changing))
    train, dislikes = (
        edges[~among(edges, changing)] for edges in (dataset.train, dataset.dislikes_before_valid)
    )
    states = [rows.target_verdicts_before(moment, dataset) for moment in starts]
    parts = {"train": merged(train, states[0][0])}
    for number, name in enumerate(names):
        start, (before, closed), (after, _) = starts[number], states[number], states[number + 1]
        new = after[~among(after, before, timed=True)]
        could_be_listed = ~among(new, closed) & (dataset.task.repeats | ~among(new, before))
        scored = could_be_listed & (new.times >= start)
        parts[name], parts[f"dislikes_before_{name}"] = new[scored], merged(dislikes, closed)
        parts[f"with_{name}"] = getattr(dataset, f"with_{name}") + new[~scored]
    return changed(dataset, parts)


def _unseen(
    part: NumberedRows, dataset: Dataset, reading: Reading, where: str
) -> tuple[Edges, ...]:
    """A held-out part's targets, other rows and dislikes, without what an earlier part has."""
    likes, dislikes = part.verdicts(dataset, reading.notes)
    likes, others = likes[dataset.is_target(likes)], likes[~dataset.is_target(likes)]
    earlier, count = (dataset.train, dataset.valid), len(likes) + len(dislikes)
    likes = likes[
        ~among(likes, *earlier, timed=dataset.task.repeats) & ~among(likes, dataset.dislikes)
    ]
    dislikes = dislikes[~among(dislikes, *earlier, dataset.dislikes)]
    if seen := count - len(likes) - len(dislikes):
        reading.notes.append(
            f"Warning: dropped {seen:,} row(s) of {part.name} that are also in {where}."
        )
    if len(others):
        reading.notes.append(f"{part.name}: {len(others):,} row(s) are not of the target.")
    return likes, others[~among(others, dataset.train, timed=True)], dislikes


def _without_giveaways(dataset: Dataset, way: str, reading: Reading) -> Dataset:
    """Moves a held-out purchase's views, or a held-out fact's twins, out of the graph with it."""
    is_target = dataset.is_target(dataset.train)
    cut = {"test": bool(way) and not dataset.given_split, "valid": bool(way)}
    if dataset.rules.events:
        names = list(cut) if len(dataset.rules.events) > 1 else []
    else:  # With no background, facts are held out at random, as they go missing in life.
        aimed = reading.options.target or not is_target.all()
        names = [name for name in cut if cut[name] and aimed]
    parts = {name: getattr(dataset, name) for name in ("train", "with_valid", "with_test")}
    for name in names:
        one_cutoff, before = cut[name] and way == splits.BY_TIME, len(parts[f"with_{name}"])
        for source in ("train", "with_valid") if name == "test" else ("train",):
            edges = parts[source]
            gone = splits.giving_away(edges, getattr(dataset, name), one_cutoff)
            if dataset.rules.events:
                gone &= dataset.is_event(edges) & ~dataset.is_target(edges)
            parts[source] = edges[~gone]
            parts[f"with_{name}"] += edges[gone]
        if count := len(parts[f"with_{name}"]) - before:
            reading.notes.append(
                f"Held out with {name}: {count:,} other row(s) that join its pairs"
                + (" or come after its start." if one_cutoff else ".")
            )
    return dataclasses.replace(dataset, **parts)


def _linked_share(dataset: Dataset) -> list[str]:
    name = "test" if len(dataset.test) else "valid"
    held_out = getattr(dataset, name)
    if not len(held_out):
        return []
    share = linking(held_out, dataset.train).mean()
    return [f"{share:.1%} of the {name} pairs are already linked in train, by some relation."]
