"""A run's records, as JSON lines and as TensorBoard scalars."""

import contextlib
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from kg_gcnr_jax.buckets import Location, copy_files, is_bucket, path_of, scratch_folder
from kg_gcnr_jax.training.runtime.monitor import Record

METRICS = "metrics.jsonl"
EVENTS = "tensorboard"

Log = Callable[[Record], None]


def logging_to(workdir: Location) -> contextlib.AbstractContextManager[Log]:
    """Yields a function that adds one record to the logs."""
    return (_to_bucket if is_bucket(workdir) else _to_folder)(path_of(workdir))


@contextlib.contextmanager
def _to_folder(folder: Path) -> Iterator[Log]:
    with (
        (folder / METRICS).open("a", encoding="utf-8", buffering=1) as lines,
        _scalars_to(folder / EVENTS) as log_scalars,
    ):

        def log(record: Record) -> None:
            print(json.dumps(record), file=lines)
            log_scalars(record)

        yield log


@contextlib.contextmanager
def _to_bucket(bucket: Path) -> Iterator[Log]:
    with scratch_folder() as scratch:
        if (bucket / METRICS).exists():
            (scratch / METRICS).write_bytes((bucket / METRICS).read_bytes())
        with _to_folder(scratch) as log_here:

            def log(record: Record) -> None:
                log_here(record)
                copy_files(scratch, bucket)
                copy_files(scratch / EVENTS, bucket / EVENTS)

            yield log


@contextlib.contextmanager
def _scalars_to(folder: Path) -> Iterator[Log]:
    """Yields a function that writes a check's figures for TensorBoard, as `phase/name`."""
    # Not the usual writer: its thread would hide a full disk, and it takes `gs:` for a bucket.
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    folder.mkdir(exist_ok=True)
    with (folder / f"events.out.tfevents.{time.time_ns()}").open("wb") as file:

        def write(**fields: object) -> None:
            RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())
            file.flush()

        def log(record: Record) -> None:
            if "phase" in record and "step" in record:
                write(step=record["step"], summary={"value": _scalars(record)})

        write(file_version="brain.Event:2")
        yield log


def _scalars(record: Record) -> list[dict[str, object]]:
    return [
        {"tag": f"{record['phase']}/{name}", "simple_value": value}
        for name, value in record.items()
        if isinstance(value, float)
    ]
