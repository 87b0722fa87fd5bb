"""Small data with a known structure, and a config that learns it in seconds."""

import numpy as np

SMALL = {
    "pretrain": {"steps": 60, "batch_size": 128},
    "embedding": {"width": 16, "triples": 4, "steps": 10, "batch_size": 64},
    "paths": {"width": 16, "layers": 3, "nodes": 64, "edges": 256, "steps": 150},
    "checks": {"per_phase": 2},
}
GENRES = ("Comedy", "Drama", "Horror", "Western")
JOBS = ("baker", "doctor", "pilot", "tailor")  # Each likes the genre at its place.


def film_tables(seed=0):
    """Film `f{n}` is of genre n % 4, and user `u{n}` has job n % 4 and likes only that genre."""
    rng, films, users = np.random.default_rng(seed), range(120), range(200)
    likes = [(u, 4 * f + u % 4) for u in users for f in rng.choice(30, 8, replace=False)]
    return {
        "interactions": {"user": [f"u{u}" for u, _ in likes], "item": [f"f{f}" for _, f in likes]},
        "items": {
            "item": [f"f{f}" for f in films],
            "title": [f"Film {f}" for f in films],
            "genre": [GENRES[f % 4] for f in films],
        },
        "users": {"user": [f"u{u}" for u in users], "job": [JOBS[u % 4] for u in users]},
    }


def shop_rows(days=range(30), seed=0):
    """Each of 60 customers buys three staples of their own aisle again and again, and a few more.

    Product `p{n}` is in aisle n % 4. A purchase follows a view, and some views lead to nothing.
    """
    rng, rows = np.random.default_rng(seed), []
    for day in days:
        for customer in rng.choice(60, 30, replace=False).tolist():
            moment = 1_700_000_000 + 86_400 * day + 60 * customer
            shelf = (customer // 4 + rng.integers(3)) if rng.random() < 0.7 else rng.integers(30)
            product = f"p{4 * shelf + customer % 4}"
            rows.append((f"c{customer}", product, "view", moment))
            rows.append((f"c{customer}", product, "purchase", moment + 30))
            rows.append((f"c{customer}", f"p{rng.integers(120)}", "view", moment + 40))
    return rows


def as_events(rows):
    names = ("user", "item", "event", "timestamp")
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=False))


def language_facts(seed=0):
    """Everyone speaks the language of the country of the town where they live."""
    rng = np.random.default_rng(seed)
    facts = [(f"town{t}", "in", f"country{t % 10}") for t in range(40)]
    facts += [(f"country{c}", "language", f"language{c}") for c in range(10)]
    for person, town in enumerate(rng.integers(40, size=300)):
        facts.append((f"person{person}", "lives_in", f"town{town}"))
        facts.append((f"person{person}", "speaks", f"language{town % 10}"))
    return facts


def as_table(facts):
    return dict(zip(("head", "relation", "tail"), map(list, zip(*facts, strict=True)), strict=True))


def fact_tables():
    """The languages of the first 30 people are test, and those of the next 30 valid."""
    facts = language_facts()
    speaks = [fact for fact in facts if fact[1] == "speaks"]
    train = [fact for fact in facts if fact not in speaks[:60]]
    return {
        "train": as_table(train),
        "valid": as_table(speaks[30:60]),
        "test": as_table(speaks[:30]),
    }


def launch_tables():
    """Customer `c{n}` buys in group n % 4. In the last days, `c0` to `c139` buy their launch."""
    rng, rows = np.random.default_rng(0), []
    for customer in range(200):
        for shelf in rng.choice(30, 8, replace=False):
            rows.append((f"c{customer}", f"p{4 * shelf + customer % 4}", rng.integers(97 * 86_400)))
    launches = [(f"c{n}", f"launch{n % 4}", 97 * 86_400 + 1000 * n) for n in range(140)]
    return [
        {"user": users, "item": items, "timestamp": 1_700_000_000 + np.array(times)}
        for users, items, times in (
            zip(*part, strict=True) for part in (rows + launches, rows, launches)
        )
    ]
