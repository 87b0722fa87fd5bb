"""How large a table may be. Input past a limit is refused before it fills the memory."""

from kg_gcnr_jax.errors import InputError

MAX_ROWS = 100_000_000
MAX_COLUMNS = 4_000
MAX_LINE = 2**24  # Characters in one line of text, or in one quoted cell.


def check_size(size: int, name: object, max_gigabytes: float) -> None:
    if size > max_gigabytes * 2**30:
        raise InputError(
            f"{name} is over {max_gigabytes:g} GiB unpacked, and reading takes up to five times "
            "that in memory.\nIf you have enough, raise --config.data.max_gigabytes."
        )


def check_rows(count: int, name: object) -> None:
    if count > MAX_ROWS:
        raise InputError(
            f"{name} has more than {MAX_ROWS:,} rows, which is the limit. Give a part of it."
        )


def check_columns(count: int, name: object) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{name} has more than {MAX_COLUMNS:,} columns, which is the limit.\n"
            "Give it one row for each record, with only the columns that matter."
        )
