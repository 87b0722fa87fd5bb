"""AnyBURL's side. It needs Java and the jar of version 23-1, and prints JSON.

with_anyburl.py FOLDER JAR SECONDS...: validation MRR of the rules that it has after each time.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

ASKED = 2000  # Validation facts. Applying rules to all of them takes longer than learning.
DEPTH = 100
SPARSE_DEGREE = 8  # Its authors advise rules of five steps for WN18RR, and of three otherwise.


def read_facts(path: Path) -> list[str]:
    """With prefixes, since it takes a name of one letter or a bare number for something else."""
    rows = (line.split("\t") for line in path.read_text().splitlines()[1:])
    return [f"e{head}\tr{relation}\te{tail}\n" for head, relation, tail in rows]


def call(jar: str, program: str, folder: Path, **settings: object) -> None:
    settings |= {"PATH_TRAINING": "train", "WORKER_THREADS": len(os.sched_getaffinity(0))}
    (folder / "settings").write_text("".join(f"{k} = {v}\n" for k, v in settings.items()))
    words = ["java", "-Xmx8g", "-cp", jar, f"de.unima.ki.anyburl.{program}", "settings"]
    subprocess.run(words, cwd=folder, stdout=subprocess.DEVNULL, check=False)  # Learn exits with 1.


def reciprocal_rank(answer: str, listed: str) -> float:
    """A tie takes the mean rank. The list is filtered already."""
    words = listed.split()[1:]
    scores = dict(zip(words[::2], map(float, words[1::2]), strict=True))
    if answer not in scores:
        return 0.0
    above = sum(score > scores[answer] for score in scores.values())
    level = sum(score == scores[answer] for score in scores.values())
    return 1 / (above + (level + 1) / 2)


def mrr(predictions: Path) -> float:
    lines, found = predictions.read_text().splitlines(), []
    for fact, heads, tails in zip(lines[::3], lines[1::3], lines[2::3], strict=True):
        head, _, tail = fact.split()
        found += [reciprocal_rank(head, heads), reciprocal_rank(tail, tails)]
    return sum(found) / len(found)


def curve(data: Path, jar: str, times: list[str], folder: Path) -> list[tuple[float, float]]:
    """The seconds are those of learning alone, which favours AnyBURL."""
    train, valid = (read_facts(data / f"{part}.tsv") for part in ("train", "valid"))
    random.Random(0).shuffle(valid)
    for name, facts in {"train": train, "asked": valid[:ASKED], "rest": valid[ASKED:]}.items():
        (folder / name).write_text("".join(facts))
    entities = {name for fact in train for name in fact.split()[::2]}
    longest = 5 if 2 * len(train) < SPARSE_DEGREE * len(entities) else 3
    learning = {"SNAPSHOTS_AT": ",".join(times), "MAX_LENGTH_CYCLIC": longest}
    call(jar, "Learn", folder, PATH_OUTPUT="rules", **learning)
    points, parts = [], {"PATH_VALID": "rest", "PATH_TEST": "asked", "TOP_K_OUTPUT": DEPTH}
    for spent in times:
        call(jar, "Apply", folder, PATH_RULES=f"rules-{spent}", PATH_OUTPUT=spent, **parts)
        points.append((float(spent), mrr(folder / spent)))
    return points


if __name__ == "__main__":
    data, jar, *times = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps({"curve": curve(Path(data), jar, times, Path(scratch))}))
