"""WordCount and a sort in Polars and DuckDB, from a local file to a local file.

Usage: peers.py QUERY INPUT OUTPUT. Prints the query's duration in seconds, excluding Python's
start-up and imports. Words are split at spaces only, which is less work than Hadoop's five
separators and gives the same words on the benchmark inputs.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Literal

import duckdb
import polars as pl

LINES = """read_csv($source, columns = {'line': 'VARCHAR'}, delim = chr(1), quote = '',
                    escape = '', header = false, auto_detect = false)"""


def count_in_polars(engine: Literal["streaming", "in-memory"], source: str, target: str) -> None:
    lines = pl.scan_csv(
        source, has_header=False, separator="\x01", quote_char=None, schema={"word": pl.String}
    )
    words = lines.select(pl.col("word").str.split(" ").explode())
    counts = words.group_by("word").len().sort("word")
    counts.sink_csv(
        target, separator="\t", include_header=False, quote_style="never", engine=engine
    )


def copy_in_duckdb(query: str, delimiter: str, source: str, target: str) -> None:
    duckdb.execute(
        f"COPY ({query}) TO $target (DELIMITER '{delimiter}', HEADER false, QUOTE '')",
        {"source": source, "target": target},
    )


def count_in_duckdb(source: str, target: str) -> None:
    words = f"SELECT unnest(string_split(line, ' ')) AS word FROM {LINES}"
    query = f"SELECT word, count(*) FROM ({words}) GROUP BY word ORDER BY word"
    copy_in_duckdb(query, "\t", source, target)


def sort_in_duckdb(source: str, target: str) -> None:
    duckdb.execute("SET memory_limit = '1GiB'; SET temp_directory = 'spills'")
    copy_in_duckdb(f"SELECT line FROM {LINES} ORDER BY line", "\x01", source, target)


QUERIES: dict[str, Callable[[str, str], None]] = {
    "polars-streaming": partial(count_in_polars, "streaming"),
    "polars-in-memory": partial(count_in_polars, "in-memory"),
    "duckdb": count_in_duckdb,
    "duckdb-sort": sort_in_duckdb,
}

if __name__ == "__main__":
    name, source, target = sys.argv[1:]
    started = time.perf_counter()
    QUERIES[name](source, target)
    print(time.perf_counter() - started)
