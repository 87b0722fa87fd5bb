"""The time and peak memory of reading large files, and of refusing those past a limit.

python benchmarks/reading.py --workdir FOLDER [--rows 10000000] [--cases pairs,ratings]

Each file is read by a process of its own, and the memory is all of that process's.
"""

import gzip
import json
import subprocess
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from absl import app, flags

_WORKDIR = flags.DEFINE_string("workdir", None, "For the files.", required=True)
_ROWS = flags.DEFINE_integer("rows", 10_000_000, "Of each large file.")
_CASES = flags.DEFINE_list("cases", [], "Which to run; by default all.")

MEMORY_CAP = 2 * 2**30  # For the files past a limit.
_READ = """
import json, resource, sys, time
if int(sys.argv[2]):
    resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv[2]),) * 2)
started = time.monotonic()
import kg_gcnr_jax as kg
try:
    outcome = kg.read(interactions=sys.argv[1]).describe_size()
except kg.InputError as error:
    outcome = str(error).splitlines()[0].removeprefix(sys.argv[1])
# getrusage would count the memory of the process that started this one.
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
print(json.dumps([time.monotonic() - started, time.process_time(), 1024 * int(peak), outcome]))
"""


def log(rows: int) -> dict[str, np.ndarray]:
    """A user for every 20 rows, an item for every 33, and two years of times."""
    rng = np.random.default_rng(0)
    return {
        "user": (rng.random(rows) ** 1.5 * (rows // 20)).astype(int),
        "item": (rng.random(rows) ** 3 * (rows // 33)).astype(int),
        "rating": rng.choice([1, 2, 3, 4, 5], rows, p=[0.05, 0.1, 0.25, 0.35, 0.25]),
        "timestamp": np.sort(rng.integers(1_640_000_000, 1_703_000_000, rows)),
    }


def pairs(rows: int) -> pa.Table:
    return pa.table(log(rows)).select(["user", "item"])


def ratings(rows: int) -> pa.Table:
    return pa.table(log(rows))


def orders(rows: int) -> pa.Table:
    """Order lines with names and written times, in which every 50th undoes the one before."""
    columns, quantities = log(rows), np.random.default_rng(1).geometric(0.6, rows)
    for column in (columns["user"], columns["item"]):
        column[1::50] = column[:-1:50]
    quantities[1::50] = -1
    items = pa.array(columns["item"]).cast(pa.string())
    return pa.table(
        {
            "CustomerID": columns["user"],
            "StockCode": pc.binary_join_element_wise("SKU", items, "-"),
            "Description": pc.binary_join_element_wise("Product number", items, " "),
            "Quantity": quantities,
            "InvoiceDate": pa.array(columns["timestamp"], pa.timestamp("s")),
        }
    )


def as_csv(table: Callable[[int], pa.Table]) -> Callable[[Path], None]:
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    return lambda path: pyarrow.csv.write_csv(table(_ROWS.value), path, options)


def write_json_lines(path: Path) -> None:
    with path.open("w") as file:
        for batch in ratings(_ROWS.value).to_batches(100_000):
            file.writelines(json.dumps(row) + "\n" for row in batch.to_pylist())


def write_too_much(path: Path) -> None:
    """3 GiB of rows, packed."""
    block = b"1,2\n" * 2**22
    if path.suffix == ".gz":
        path.write_bytes(gzip.compress(block) * 192)
        return
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("rows.csv", "w", force_zip64=True) as member,
    ):
        member.writelines([block] * 192)


def write_wide(path: Path) -> None:
    titles = ["user", "item", *(f"c{n}" for n in range(12_000))]
    rows = [titles, *([str(row)] * len(titles) for row in range(200))]
    path.write_text("".join(",".join(row) + "\n" for row in rows))


LARGE = {
    "pairs.csv": as_csv(pairs),
    "ratings.csv": as_csv(ratings),
    "orders.csv": as_csv(orders),
    "parquet.parquet": lambda path: pyarrow.parquet.write_table(ratings(_ROWS.value), path),
    "lines.jsonl": write_json_lines,
}
PAST_A_LIMIT = {"gzip.csv.gz": write_too_much, "zip.zip": write_too_much, "wide.csv": write_wide}


def measure(path: Path, cap: int) -> str:
    call = [sys.executable, "-c", _READ, str(path), str(cap)]
    seconds, cpu_seconds, peak, outcome = json.loads(subprocess.check_output(call))
    size = path.stat().st_size
    return (
        f"{path.name}: {size / 1e6:,.0f} MB; {seconds:.1f} s ({cpu_seconds:.1f} s of CPU); "
        f"{peak / 1e6:,.0f} MB at the peak, {peak / size:.1f} times the file; {outcome.strip()}"
    )


def main(_: list[str]) -> None:
    folder = Path(_WORKDIR.value, str(_ROWS.value))
    folder.mkdir(parents=True, exist_ok=True)
    for name, write in (LARGE | PAST_A_LIMIT).items():
        if _CASES.value and name.partition(".")[0] not in _CASES.value:
            continue
        if not (folder / name).exists():
            write(folder / name)
        print(measure(folder / name, MEMORY_CAP if name in PAST_A_LIMIT else 0), flush=True)


if __name__ == "__main__":
    app.run(main)
