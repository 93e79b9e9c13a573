"""DuckDB's side of the readers' benchmark: files_duckdb.py csv|json DATA CORES, or make DATA SCALE."""

import sys
import time

import duckdb

job, data, number = sys.argv[1:4]


def orders(count: float) -> str:
    return f"""
        SELECT i id, DATE '2025-01-01' + (hash(i, 1) % 365)::INT AS day,
               'customer' || hash(i * 7 + 2) % 500000 customer,
               'city' || hash(i * 7 + 3) % 400 city, 1 + hash(i * 7 + 4) % 20 quantity,
               (hash(i * 7 + 5) % 100000) / 100 price,
               ['', 'gift', 'call first, then leave', 'says "urgent"'][1 + (hash(i * 7 + 6) % 4)::INT] note
        FROM range({int(count * float(number))}) t(i)"""


if job == "make":  # about 300 MB of each at scale 1
    duckdb.sql(f"COPY ({orders(2_350_000)}) TO '{data}/orders.jsonl' (FORMAT json)")
    duckdb.sql(f"COPY ({orders(4_800_000)}) TO '{data}/orders.csv'")
    duckdb.sql(f"COPY ({orders(4_800_000)}) TO '{data}/orders.csv.gz'")
else:
    duckdb.sql(f"SET threads = {number}; SET enable_progress_bar = false")
    start = time.perf_counter()
    file = f"{data}/orders.{'csv' if job == 'csv' else 'jsonl'}"
    rows = duckdb.sql(f"SELECT city, sum(quantity * price) FROM '{file}' GROUP BY 1 ORDER BY 1").fetchall()
    print(time.perf_counter() - start, file=sys.stderr)
    for row in rows:
        print(*row)
