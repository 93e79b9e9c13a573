"""The race's jobs that plain SQL can say, on DuckDB: race_duckdb.py JOB DATA SCRATCH CORES."""

import os
import sys
import time

import duckdb

job, data, scratch, cores = sys.argv[1:5]
LOG = r"""'^(\S+) \S+ \S+ \[.*?\] "(\S+) (\S+) \S+" (\d+) (\d+)$', ['host', 'verb', 'path', 'status', 'size']"""
TOP = "GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10"


def table(file: str, separator: str = "\x01", **columns: str) -> str:
    columns = columns or {"line": "VARCHAR"}
    options = f"delim='{separator}', quote='', header=false, auto_detect=false, columns={columns}"
    return f"read_csv('{data}/{file}', {options})"


QUERIES = {
    "wordcount": f"""SELECT word, count(*)
                     FROM (SELECT unnest(string_split(line, ' ')) word FROM {table('text.txt')}) {TOP}""",
    "logs": f"""SELECT m.host, sum(m.size::BIGINT) FROM (SELECT regexp_extract(line, {LOG}) m
                FROM {table('access.log')} WHERE contains(line, '"GET ')) {TOP}""",
    "stations": f"""SELECT name, min(t), avg(t), max(t)
                    FROM {table('stations.txt', ';', name='VARCHAR', t='DOUBLE')} GROUP BY 1 ORDER BY 1""",
    "sort": f"""COPY (FROM {table('records.txt')} ORDER BY line[:23])
                TO '{scratch}/sorted/part-00000' (HEADER false, QUOTE '')""",
    "join": f"""SELECT country, sum(cents)
                FROM {table('orders.csv', ',', id='BIGINT', customer='BIGINT', cents='BIGINT')} o
                JOIN {table('customers.csv', ',', id='BIGINT', name='VARCHAR', country='VARCHAR')} c
                ON o.customer = c.id {TOP}""",
    "pi": f"""SELECT count(*)
              FROM (SELECT i * 2654435761 % 4294967296 / 4294967296 x, i * 1779033703 % 4294967296 / 4294967296 y
                    FROM range(1, {int(open(f'{data}/samples.txt').read()) + 1}) t(i))
              WHERE x * x + y * y <= 1""",
}

os.makedirs(f"{scratch}/sorted", exist_ok=True)
db = duckdb.connect(config={"threads": cores})
db.execute("SET enable_progress_bar = false")
for _ in range(2):
    start = time.perf_counter()
    rows = db.execute(QUERIES[job]).fetchall()
    print("race-seconds", time.perf_counter() - start, file=sys.stderr)
if job != "sort":
    for row in rows:
        print(*row)
