"""PySpark's half of tests/bench/operations, which mirrors ../operations.lua.

A table is a tuple, Python's cheapest record. Where PySpark lacks an operation, this is the usual way to write it.
"""

import csv
import heapq
import inspect
import itertools
import json
import math
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from operator import add, itemgetter
from typing import Any

from pyspark import RDD, AccumulatorParam, SparkConf, SparkContext, StorageLevel

Function = Callable[..., Any]

cores, scratch, seed = int(os.environ["CORES"]), os.environ["SCRATCH"], int(os.environ["SEED"])
PARTS, FEW = 2 * cores, 100
PADDING = "abcdefghij" * 6
GZIP = "org.apache.hadoop.io.compress.GzipCodec"
PATHS = (f"{scratch}/{number}" for number in itertools.count())


def same(x: object) -> object:
    return x


def one(_: object) -> int:
    return 1


def text_shape(make: Function) -> dict[str, Function]:
    return {"record": make, "key": make, "w": lambda text: len(text) + ord(text[-1]), "rank": same}


SHAPES: dict[str, dict[str, Function]] = {
    "integer": {"record": same, "key": same, "w": same, "rank": same},
    "short": text_shape(lambda k: f"k{k}"),
    "long": text_shape(lambda k: f"https://example.org/catalogue/{PADDING}/{k}"),
    "table": {"record": lambda k: (k, f"k{k}", k % 1009 / 8), "key": lambda k: (k % 1000, k // 1000),
              "w": itemgetter(0), "rank": itemgetter(1)},
}


def scramble(i: int) -> int:
    return (i + seed) * 48271 % 2147483647 * (i % 65521 + 16807) % 2147483647


SPREADS: dict[str, Function] = {
    "few": lambda i, n: scramble(i) % FEW,
    "many": lambda i, n: scramble(i) % n,
    "skewed": lambda i, n: scramble(i) % n >> i % 20,
}


def positions(count: int) -> RDD:
    return sc.range(1, count + 1, 1, PARTS)


def generate(count: int, f: Function) -> RDD:
    rdd = positions(count).map(f).cache()
    rdd.count()
    return rdd


def saved(save: Function, *options: str) -> str:
    path = next(PATHS)
    save(path, *options)
    return path


def as_csv(rows: RDD) -> RDD:
    return rows.map(lambda row: f"{row[0]},{row[1]},{row[2]}")


INPUTS: dict[str, Function] = {
    "values": lambda n, record, spread: generate(n, lambda i: record(spread(i, n))),
    **dict.fromkeys(["repeats", "numbers", "rows", "words"], lambda values: values),
    "keyed": lambda n, key, record, spread: generate(n, lambda i: (key(spread(i, n)), record(i))),
    "named": lambda keyed: keyed,
    "others": lambda span, record: generate(span // 2, lambda i: record(3 * i)),
    "dimension": lambda span, key: generate(span // 2, lambda i: (key(3 * i), i)),
    "side": lambda n, record: generate(math.isqrt(n), record),
    "items": lambda n, record: [record(i) for i in range(1, n + 1)],
    "tenth": lambda n, record: [record(i) for i in range(1, n // 10 + 1)],
    "dictionary": lambda n, key, record: {key(i): record(i) for i in range(1, n // 10 + 1)},
    "text": lambda values: saved(values.saveAsTextFile),
    "gzip": lambda values: saved(values.saveAsTextFile, GZIP),
    "csv_text": lambda rows: saved(as_csv(rows).saveAsTextFile),
    "json_text": lambda values: saved(values.map(json.dumps).saveAsTextFile),
    "objects": lambda values: saved(values.saveAsPickleFile),
    "fixed": lambda numbers: saved(numbers.map(lambda x: f"{x:015}").saveAsTextFile),
}


def total(rdd: RDD, w: Function) -> object:
    return rdd.map(w).sum()


def total_of_values(rdd: RDD, w: Function) -> object:
    return rdd.map(lambda pair: w(pair[1])).sum()


def total_of_keys(rdd: RDD, w: Function) -> object:
    return rdd.map(lambda pair: w(pair[0])).sum()


def matches(rdd: RDD, w: Function) -> object:
    return total_of_values(rdd, lambda both: (0 if both[0] is None else w(both[0])) + (both[1] or 0))


def descents(ranks: RDD) -> object:
    def count(items: Iterator[Any]) -> list[int]:
        found, seen, last = 0, 0, None
        for rank in items:
            if last is not None and rank < last:
                found += 1
            last, seen = rank, seen + 1
        return [seen + (found << 32)]

    return ranks.mapPartitions(count).sum()


def later(items: Iterable[Any], w: Function) -> Function:
    return lambda: sum(map(w, items))


def heavier(w: Function) -> Function:
    return lambda a, b: a if w(a) >= w(b) else b


def is_near(count: object, expected: float) -> bool:
    return isinstance(count, int) and abs(count - expected) < 6 * math.sqrt(expected)


def lines(path: str) -> Function:
    return lambda: sc.textFile(path).count()


def first_of_key(key: object) -> object:
    return key[0] if type(key) is tuple else key


def extended(items: list[Any], more: Iterable[Any]) -> list[Any]:
    items += more
    return items


def top_by_key(keyed: RDD, rank: Function | None, w: Function) -> object:
    return total_of_values(keyed.groupByKey(), lambda group: w(heapq.nlargest(3, group, rank)[-1]))


def percentiles(numbers: RDD, n: int) -> float:
    places = [percent * (n - 1) / 100 for percent in (50, 95)]
    wanted = {rank for place in places for rank in (math.floor(place), math.ceil(place))}
    at = {rank: x for x, rank in numbers.sortBy(same).zipWithIndex().filter(lambda p: p[1] in wanted).collect()}
    return float(sum(at[math.floor(p)] + (at[math.ceil(p)] - at[math.floor(p)]) * (p % 1) for p in places))


def accumulated(action: Function, amount: Function, merge: Function | None = None) -> object:
    methods = {"zero": staticmethod(same), "addInPlace": merge}
    result = sc.accumulator(0, type("Merge", (AccumulatorParam,), methods)() if merge else None)
    action(lambda x: result.add(amount(x)))
    return result.value


def twice(rdd: RDD, w: Function) -> object:
    answer = add(total(rdd, w), total(rdd, w))
    rdd.unpersist()
    return answer


def checkpointed(rdd: RDD) -> RDD:
    rdd.checkpoint()
    return rdd


def by_position(n: int, find: Function) -> object:
    return total(positions(n), lambda i: find(scramble(i) % (n // 10) + 1))


def with_broadcast(n: int, value: object, find: Function) -> object:
    shared = sc.broadcast(value)
    return by_position(n, lambda i: find(shared.value, i))


OPERATIONS: dict[str, Function] = {
    "range": lambda n: total(positions(n), same),
    "parallelize": lambda items, w: total(sc.parallelize(items, PARTS), w),
    "textFile": lambda text: total(sc.textFile(text), one),
    "textFile_gzip": lambda gzip: total(sc.textFile(gzip), one),
    "wholeTextFiles": lambda fixed: total_of_values(sc.wholeTextFiles(fixed), len),
    "binaryRecords": lambda fixed: total(sc.binaryRecords(fixed, 16), len),
    "csvFile": lambda csv_text: total(sc.textFile(csv_text).mapPartitions(lambda texts: csv.reader(texts)),
                                      lambda row: len(row[1])),
    "jsonFile": lambda json_text, w: total(sc.textFile(json_text).map(json.loads), w),
    "objectFile": lambda objects, w: total(sc.pickleFile(objects), w),
    "source": lambda n, record, w: total(positions(PARTS).flatMap(lambda _: map(record, range(1, n // PARTS + 1))), w),

    "map": lambda values, w: total(values.map(lambda x: (x, 1)), lambda t: w(t[0])),
    "mapToPair": lambda values, w: total_of_keys(values.map(lambda x: (x, 1)), w),
    **dict.fromkeys(["filter", "filterMap"], lambda values, w: total(values.filter(lambda x: w(x) % 2 == 0), w)),
    "flatMap": lambda values, w: total(values.flatMap(lambda x: (x, x)), w),
    "flatMapToPair": lambda values, w: total_of_keys(values.flatMap(lambda x: [(x, 1)]), w),
    "keyBy": lambda values, w: total_of_keys(values.keyBy(w), same),
    "mapValues": lambda keyed, w: total_of_values(keyed.mapValues(w), same),
    "flatMapValues": lambda keyed, w: total_of_values(keyed.flatMapValues(lambda x: (x, x)), w),
    "keys": lambda keyed: total(keyed.keys(), one),
    "values": lambda keyed, w: total(keyed.values(), w),
    "glom": lambda values: total(values.glom(), len),
    "pipe": lambda values: total(values.pipe("cat"), one),
    "mapPartitions": lambda values, w: values.mapPartitions(lambda items: [sum(map(w, items))]).sum(),
    "mapPartitionsWithIndex": lambda values, w: total(values.mapPartitionsWithIndex(lambda _, items: items), w),
    "mapPartitionsToPair": lambda words: total_of_values(words.mapPartitions(lambda all: Counter(all).items()), same),
    "union": lambda values, w: total(values.union(values), w),
    "coalesce": lambda values, w: total(values.coalesce(cores), w),
    "cartesian": lambda side, w: total(side.cartesian(side), lambda p: w(p[0]) ^ w(p[1])),
    **dict.fromkeys(["zip", "zipPartitions"], lambda values, w: total(values.zip(values), lambda p: w(p[0]) + w(p[1]))),
    "zipWithIndex": lambda values, w: total(values.zipWithIndex(), lambda p: w(p[0]) ^ p[1] + 1),
    "zipWithUniqueId": lambda values, w: total(values.zipWithUniqueId(), lambda p: w(p[0]) + p[1] + 1),
    "sample": lambda values, n: is_near(total(values.sample(False, 0.5), one), n / 2),
    "sample_replacing": lambda values, n: is_near(total(values.sample(True, 0.5), one), n / 2),
    "randomSplit": lambda values, w: sum(part.map(w).sum() for part in values.randomSplit([3, 1])),
    "sampleByKey": lambda values, n, w: is_near(
        total(values.keyBy(lambda x: w(x) % 2).sampleByKey(False, {0: 0.5, 1: 0.5}), one), n / 2),

    "repartition": lambda values, w: total(values.repartition(PARTS + 1), w),
    "partitionBy": lambda keyed, w: total_of_values(keyed.partitionBy(PARTS), w),
    "partitionBy_function": lambda keyed, w: total_of_values(
        keyed.partitionBy(PARTS, lambda key: ord(key[-1]) if type(key) is str else first_of_key(key)), w),
    "reduceByKey": lambda keyed, w: total_of_values(keyed.reduceByKey(heavier(w)), w),
    "foldByKey": lambda keyed, w: total_of_values(keyed.mapValues(w).foldByKey(0, max), same),
    "aggregateByKey": lambda keyed, w: total_of_values(
        keyed.aggregateByKey((0, 0), lambda s, x: (s[0] + w(x), s[1] + 1), lambda a, b: (a[0] + b[0], a[1] + b[1])),
        lambda state: state[0] // state[1]),
    "combineByKey": lambda keyed: total_of_values(
        keyed.combineByKey(lambda x: [x], lambda items, x: extended(items, (x,)), extended), lambda g: len(g) ** 2),
    "groupByKey": lambda keyed, w: total_of_values(keyed.groupByKey(), lambda group: sum(map(w, group)) // len(group)),
    "groupByKey_stream": lambda keyed, w: total_of_values(keyed.groupByKey(), lambda group: sum(map(w, group))),
    "groupBy": lambda repeats, rank: total_of_values(repeats.groupBy(rank), lambda group: len(group) ** 2),
    "cogroup": lambda keyed, dimension: total_of_values(keyed.cogroup(dimension),
                                                        lambda groups: len(groups[0]) * (len(groups[1]) + 1)),
    "join": lambda keyed, dimension, w: matches(keyed.join(dimension), w),
    "leftOuterJoin": lambda keyed, dimension, w: matches(keyed.leftOuterJoin(dimension), w),
    "rightOuterJoin": lambda keyed, dimension, w: matches(keyed.rightOuterJoin(dimension), w),
    "fullOuterJoin": lambda keyed, dimension, w: matches(keyed.fullOuterJoin(dimension), w),
    "subtractByKey": lambda keyed, dimension, w: total_of_values(keyed.subtractByKey(dimension), w),
    "distinct": lambda repeats, w: total(repeats.distinct(), w),
    "distinctBy": lambda repeats, rank, w: total_of_values(repeats.keyBy(rank).reduceByKey(lambda a, _: a), w),
    "intersection": lambda repeats, others, w: total(repeats.intersection(others), w),
    "subtract": lambda repeats, others, w: total(repeats.subtract(others), w),
    "topByKey": lambda keyed, w: top_by_key(keyed, None, w),
    "topByKey_ranked": lambda keyed, w: top_by_key(keyed, w, w),
    "countApproxDistinctByKey": lambda keyed: total_of_values(keyed.distinct().mapValues(one).reduceByKey(add), same),
    "sortByKey": lambda keyed: descents(keyed.sortByKey().keys().map(first_of_key)),
    "sortBy": lambda repeats, rank: descents(repeats.sortBy(rank).map(rank)),
    "repartitionAndSortWithinPartitions": lambda keyed: descents(
        keyed.repartitionAndSortWithinPartitions(PARTS).keys().map(first_of_key)),

    "count": lambda values: values.count(),
    "first": lambda values, w: w(values.first()),
    "isEmpty": lambda values, w: values.filter(lambda x: w(x) < 0).isEmpty(),
    "take": lambda values, n, w: later(values.take(n // 2), w),
    "takeSample": lambda values, n: len(values.takeSample(False, n // 10)),
    "collect": lambda values, w: later(values.collect(), w),
    "collect_pairs": lambda keyed, w: later(keyed.collect(), lambda pair: w(pair[1])),
    "collectAsMap": lambda named, w: later(named.collectAsMap().values(), w),
    "toLocalIterator": lambda values, w: sum(map(w, values.toLocalIterator())),
    "countByKey": lambda named: later(named.countByKey().values(), lambda count: count * count),
    "countByValue": lambda words: later(words.countByValue().values(), lambda count: count * count),
    "reduceByKeyLocally": lambda named, w: later(named.reduceByKeyLocally(heavier(w)).values(), w),
    "countApproxDistinct": lambda values, n: abs(values.countApproxDistinct(0.02) / n - 0.63) < 0.1,
    "lookup": lambda keyed, key, w: later(keyed.lookup(key(1)), w),
    "min": lambda values, w: w(values.min()),
    "max": lambda values, w: w(values.max(w)),
    "top": lambda values, w: later(values.top(10, w), w),
    "takeOrdered": lambda values, n, w: later(values.takeOrdered(n // 10), w),
    "takeOrdered_ranked": lambda values, n, rank, w: later(values.takeOrdered(n // 10, rank), w),
    "reduce": lambda values, w: w(values.reduce(heavier(w))),
    "treeReduce": lambda values, w: w(values.treeReduce(heavier(w))),
    "fold": lambda numbers: numbers.fold(0, add),
    "aggregate": lambda values, w: values.aggregate(0, lambda state, x: state + w(x), add),
    "treeAggregate": lambda values, w: values.treeAggregate(0, lambda state, x: state + w(x), add),
    "sum": lambda numbers: numbers.sum(),
    "stats": lambda numbers: numbers.stats().stdev(),
    "histogram": lambda numbers: numbers.histogram(20)[1][6],
    "percentiles": percentiles,
    "runJob": lambda values, w: sum(sc.runJob(values, lambda items: [sum(map(w, items))])),
    "foreach": lambda values, w: accumulated(values.foreach, w),
    "foreachPartition": lambda values, w: accumulated(values.foreachPartition, lambda items: sum(map(w, items))),
    "accumulator_merging": lambda values, w: accumulated(values.foreach, w, max),

    "saveAsTextFile": lambda values: lines(saved(values.saveAsTextFile)),
    "saveAsTextFile_gzip": lambda values: lines(saved(values.saveAsTextFile, GZIP)),
    "saveAsCsvFile": lambda rows: lines(saved(as_csv(rows).saveAsTextFile)),
    "saveAsJsonFile": lambda values: lines(saved(values.map(json.dumps).saveAsTextFile)),
    "saveAsObjectFile": lambda values, w: lambda path=saved(values.saveAsPickleFile): total(sc.pickleFile(path), w),
    "cache": lambda values, w: twice(values.map(same).cache(), w),
    "persist_disk": lambda values, w: twice(values.map(same).persist(StorageLevel.DISK_ONLY), w),
    "checkpoint": lambda values, w: twice(checkpointed(values.map(same)), w),

    "captured_list": lambda n, tenth, w: by_position(n, lambda i: w(tenth[i - 1])),
    "captured_map": lambda n, dictionary, key, w: by_position(n, lambda i: w(dictionary[key(i)])),
    "broadcast_list": lambda n, tenth, w: with_broadcast(n, tenth, lambda value, i: w(value[i - 1])),
    "broadcast_map": lambda n, dictionary, key, w: with_broadcast(n, dictionary, lambda value, i: w(value[key(i)])),

    "interpreted_map": lambda values, w: total(values, lambda x: w(x)),
}
OPERATIONS.update({f"interpreted_{name}": OPERATIONS[name] for name in ("flatMap", "mapPartitions", "reduceByKey")})


class Requests:
    def __init__(self) -> None:
        self.made: dict[str, Any] = {}
        self.dataset: tuple[str, ...] = ()

    def arguments_of(self, f: Function) -> list[Any]:
        names = inspect.signature(f).parameters
        for name in names:
            if name not in self.made:
                self.made[name] = INPUTS[name](*self.arguments_of(INPUTS[name]))
        return [self.made[name] for name in names]

    def prepare(self, name: str, shape: str, spread: str, size: str) -> None:
        if self.dataset != (shape, spread, size):
            for value in self.made.values():
                if isinstance(value, RDD):
                    value.unpersist()
            self.dataset, n = (shape, spread, size), int(size)
            self.made = {"n": n, "spread": SPREADS[spread], "span": FEW if spread == "few" else n, **SHAPES[shape]}
        self.operation = OPERATIONS[name]
        self.arguments = self.arguments_of(self.operation)

    def run(self) -> None:
        self.result = self.operation(*self.arguments)

    def answer(self) -> str:
        result, self.result = self.result, None
        return str(result() if callable(result) else result).lower()


sc: SparkContext = SparkContext(f"local[{cores}]", "operations", conf=SparkConf().setAll([
    ("spark.ui.enabled", "false"), ("spark.ui.showConsoleProgress", "false"), ("spark.log.level", "ERROR"),
    ("spark.driver.host", "127.0.0.1"), ("spark.driver.memory", "8g"), ("spark.driver.maxResultSize", "0"),
    ("spark.python.worker.memory", "4g"), ("spark.local.dir", f"{scratch}/local")]))
sc.setCheckpointDir(f"{scratch}/checkpoints")
generate(PARTS, lambda i: (i, i)).groupByKey().count()  # starts the Python workers before any clock
requests = Requests()
for line in sys.stdin:
    request, *words = line.split()
    print(getattr(requests, request)(*words), flush=True)
