"""Puts each row in train, valid or test, or beside the held-out part that it would give away."""

import dataclasses

import numpy as np

from kg_gcnr_jax.dataset import splits
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges, among, distinct, latest, linking
from kg_gcnr_jax.dataset.numbering import changed
from kg_gcnr_jax.errors import InputError, did_you_mean
from kg_gcnr_jax.reading import events
from kg_gcnr_jax.reading.id_edges import IdEdges, Reading


def with_target(dataset: Dataset, train: IdEdges, reading: Reading) -> Dataset:
    """Settles what is predicted: the target relations, and whether items repeat."""
    if dataset.task.both_ends:
        targets, repeats = _target_relations(dataset, train, reading), False
    else:
        targets, edges = dataset.relations.rows(reading.rules.events[:1]), train.edges(dataset)
        likes = edges[(edges.relations == targets[0]) & train.liked]
        repeats, sentence = events.settle_repeats(likes, reading.rules)
        reading.notes += [sentence] if sentence else []
    task = dataclasses.replace(dataset.task, targets=tuple(targets.tolist()), repeats=repeats)
    return dataclasses.replace(dataset, task=task)


def _target_relations(dataset: Dataset, train: IdEdges, reading: Reading) -> np.ndarray:
    known, asked = train.relations.distinct, reading.options.target
    if reading.options.negative_events or reading.options.repeats == "on":
        raise InputError("data.negative_events and data.repeats need interactions, not facts.")
    names = [asked] if asked in known else [name.strip() for name in asked.split(",")]
    for name in names if asked else ():
        if name not in known:
            near = [other for other in known if name.casefold() in other.casefold()]
            hint = did_you_mean(name, known) or f"It has: {', '.join(sorted(near or known)[:20])}."
            raise InputError(f"{train.name} has no facts of the relation {name}.\n{hint}")
    return np.unique(dataset.relations.rows(names if asked else known))


def split(
    dataset: Dataset, parts: dict[str, IdEdges], background: Edges, reading: Reading
) -> Dataset:
    """The dataset with its parts filled in. `train` also gets what may stay of `background`."""
    dataset = _as_given(dataset, parts, reading)
    targets, way = dataset.is_target(dataset.train), ""
    train, others = dataset.train[targets], dataset.train[~targets]
    valid, test, every_row_stands = dataset.valid, dataset.test, len(targets) == len(parts["train"])
    if "valid" not in parts or (reading.options.target and not len(valid)):
        (train, valid, own), way = splits.cut(train, reading.options, len(parts) == 1)
        dataset = dataclasses.replace(dataset, valid_was_cut=True)
        test += own
    dataset = dataclasses.replace(dataset, train=train, valid=valid, test=test)
    if way == splits.BY_TIME and not every_row_stands:
        dataset = _as_of_each_cutoff(dataset, parts["train"])
        train, valid, test = dataset.train, dataset.valid, dataset.test
    how = f"as given, valid cut from train {way}" if dataset.given_split else way
    if (leaks := among(background, valid, test)).any():
        reading.notes.append(
            f"Dropped {leaks.sum():,} fact(s) of the kg that are also in valid or test."
        )
    rest = others + background[~leaks]
    dataset = dataclasses.replace(dataset, train=distinct(train + rest) if len(rest) else train)
    dataset = _without_giveaways(dataset, way, reading)
    counts = (dataset.is_target(dataset.train).sum(), len(valid), len(test))
    reading.notes.append(
        "Split {}: {:,} train, {:,} valid, {:,} test.".format(how if way else "as given", *counts)
    )
    if not counts[0]:
        raise InputError(
            "Holding out whole pairs leaves no target fact to train on.\n"
            "Give more of them, or set --config.data.valid_share=0."
        )
    if dataset.task.both_ends:
        reading.notes += _linked_share(dataset)
    task = dataclasses.replace(dataset.task, timed=bool(np.isfinite(dataset.train.times).any()))
    return dataclasses.replace(dataset, task=task, dislikes_before_recent=dataset.dislikes)


def _as_given(dataset: Dataset, parts: dict[str, IdEdges], reading: Reading) -> Dataset:
    train, dislikes = parts["train"].verdicts(dataset, reading.notes)
    if not dataset.is_target(train).any():
        raise InputError(
            f"{parts['train'].name} has no likes to train on. Lower --config.data.like_threshold."
        )
    dataset = dataclasses.replace(
        dataset,
        train=train,
        dislikes=dislikes,
        dislikes_before_valid=dislikes,
        given_split=len(parts) > 1,
    )
    if "valid" in parts:
        valid, beside, more = _unseen(parts["valid"], dataset, reading, "train")
        dislikes += more
        dataset = dataclasses.replace(
            dataset, valid=valid, with_valid=beside, dislikes=dislikes[latest(dislikes)]
        )
    if "test" in parts:
        test, beside, low = _unseen(parts["test"], dataset, reading, "train or valid")
        dataset = dataclasses.replace(dataset, test=test, with_test=beside)
        if len(low):
            reading.notes.append(
                f"{parts['test'].name}: left out {len(low):,} row(s) that are not likes."
            )
    return dataclasses.replace(dataset, dislikes_before_test=dataset.dislikes)


def _as_of_each_cutoff(dataset: Dataset, rows: IdEdges) -> Dataset:
    """Cuts the target rows again, so that no later rating or return changes an earlier part."""

    def verdicts(moment: float) -> tuple[Edges, Edges]:
        likes, dislikes = rows.verdicts_before(moment, dataset)
        return likes[dataset.is_target(likes)], dislikes

    names = ["valid"] if dataset.given_split else ["valid", "test"]
    starts = [np.nan]  # The end. A part with no rows starts where the next one does.
    for name in reversed(names):
        starts.insert(0, np.fmin.reduce(getattr(dataset, name).times, initial=starts[0]))
    states = list(map(verdicts, starts))
    parts = {"train": states[0][0]}
    for name, start, (before, closed), (after, _) in zip(
        names, starts, states, states[1:], strict=False
    ):
        new = after[~among(after, before, timed=True)]
        could_be_listed = ~among(new, closed) & (dataset.task.repeats | ~among(new, before))
        scored = could_be_listed & (new.times >= start)
        parts[name], parts[f"dislikes_before_{name}"] = new[scored], closed
        parts[f"with_{name}"] = getattr(dataset, f"with_{name}") + new[~scored]
    return changed(dataset, parts)


def _unseen(part: IdEdges, dataset: Dataset, reading: Reading, where: str) -> tuple[Edges, ...]:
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
