"""The race's jobs on PySpark's RDD API: race_pyspark.py JOB DATA SCRATCH CORES."""

import re
import sys
import time
from operator import add

from pyspark import RDD, SparkConf, SparkContext

Point = tuple[float, ...]

job, data, scratch, cores = sys.argv[1:5]
LOG = re.compile(r'^(\S+) \S+ \S+ \[.*?\] "(\S+) (\S+) \S+" (\d+) (\d+)$')


def top(pairs: RDD) -> None:
    for key, value in pairs.takeOrdered(10, lambda p: (-p[1], p[0])):
        print(key, value)


def startup() -> None:
    print(sc.textFile(f"{data}/tiny.txt").count())


def wordcount() -> None:
    top(sc.textFile(f"{data}/text.txt").flatMap(str.split).map(lambda w: (w, 1)).reduceByKey(add))


def logs() -> None:
    matches = sc.textFile(f"{data}/access.log").filter(lambda line: '"GET ' in line).map(LOG.match)
    top(matches.map(lambda m: (m[1], int(m[5]))).reduceByKey(add))


def stations() -> None:
    def parse(line: str) -> tuple[str, float]:
        name, degrees = line.split(";")
        return name, float(degrees)

    stats = sc.textFile(f"{data}/stations.txt").map(parse).aggregateByKey(
        (1e308, -1e308, 0, 0),
        lambda s, t: (min(s[0], t), max(s[1], t), s[2] + t, s[3] + 1),
        lambda a, b: (min(a[0], b[0]), max(a[1], b[1]), a[2] + b[2], a[3] + b[3]))
    for name, (low, high, total, count) in sorted(stats.collect()):
        print(name, low, total / count, high)


def sort() -> None:
    sc.textFile(f"{data}/records.txt").sortBy(lambda line: line[:23]).saveAsTextFile(f"{scratch}/sorted")


def join() -> None:
    def rows(name: str) -> RDD:
        return sc.textFile(f"{data}/{name}").map(lambda line: line.split(","))

    customers = rows("customers.csv").map(lambda f: (int(f[0]), f[2]))
    orders = rows("orders.csv").map(lambda f: (int(f[1]), int(f[2])))
    top(orders.join(customers).map(lambda p: (p[1][1], p[1][0])).reduceByKey(add))


def pagerank() -> None:
    links = sc.textFile(f"{data}/links.txt").map(lambda line: tuple(map(int, line.split())))
    links = links.groupByKey().mapValues(list).cache()
    parts = links.getNumPartitions()
    ranks = links.mapValues(lambda _: 1.0)
    for step in range(1, 11):
        shares = links.join(ranks, parts).values().flatMap(lambda p: [(t, p[1] / len(p[0])) for t in p[0]])
        ranks = shares.reduceByKey(add, parts).mapValues(lambda total: 0.15 + 0.85 * total)
        if step % 5 == 0:
            ranks.checkpoint()
            ranks.count()
    top(ranks)


def kmeans() -> None:
    from math import dist

    points = sc.textFile(f"{data}/points.txt").map(lambda line: tuple(map(float, line.split()))).cache()
    centres = points.take(10)
    for _ in range(10):
        def assign(point: Point, centres: tuple[Point, ...] = tuple(centres)) -> tuple[int, Point]:
            distances = [dist(point, centre) for centre in centres]
            return distances.index(min(distances)), point + (1,)

        for index, sums in points.map(assign).reduceByKey(lambda a, b: tuple(map(add, a, b))).collect():
            centres[index] = tuple(total / sums[8] for total in sums[:8])
    for centre in centres:
        print(*centre)


def pi() -> None:
    def inside(i: int) -> bool:
        x, y = i * 2654435761 % 4294967296 / 4294967296, i * 1779033703 % 4294967296 / 4294967296
        return x * x + y * y <= 1

    print(sc.range(1, int(open(f"{data}/samples.txt").read()) + 1).filter(inside).count())


def checkpoint() -> None:
    hits = sc.textFile(f"{data}/access.log").map(LOG.match).map(
        lambda m: {"host": m[1], "path": m[3], "status": int(m[4]), "size": int(m[5])})
    hits.checkpoint()
    print(hits.count())
    print(hits.filter(lambda hit: hit["status"] == 500).count())
    top(hits.map(lambda hit: (hit["path"], hit["size"])).reduceByKey(add))


sc = SparkContext(f"local[{cores}]", "race", conf=SparkConf().setAll([
    ("spark.ui.enabled", "false"), ("spark.ui.showConsoleProgress", "false"),
    ("spark.driver.host", "127.0.0.1"), ("spark.driver.memory", "8g"), ("spark.python.worker.memory", "4g"),
    ("spark.checkpoint.compress", "true"), ("spark.local.dir", f"{scratch}/local")]))
sc.setLogLevel("ERROR")
sc.setCheckpointDir(f"{scratch}/checkpoints")
sc.parallelize(range(int(cores)), int(cores)).count()  # starts the Python workers before the clock
start = time.perf_counter()
globals()[job]()
print("race-seconds", time.perf_counter() - start, file=sys.stderr)
