"""DuckDB, with no way to reach a file or the network."""

from collections.abc import Sequence

import pyarrow as pa


def sql(query: str, parameters: Sequence[object] = (), **columns: pa.Array) -> pa.Table:
    """Runs a fixed query over `columns`, the table `cells`. Users' text goes in `parameters`."""
    import duckdb

    offline = {"autoinstall_known_extensions": False, "enable_external_access": False}
    with duckdb.connect(config=dict(offline)) as connection:
        try:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            connection.register("cells", pa.table(columns))
            return connection.sql(query, params=parameters).to_arrow_table()
        except RuntimeError as error:
            if str(error) != "Query interrupted":  # What DuckDB makes of Ctrl-C.
                raise
            raise KeyboardInterrupt from None
