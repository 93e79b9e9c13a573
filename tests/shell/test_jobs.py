"""The answers of jobs/, against ones worked out here in plain Python."""

import csv
import math
import os
import random
import re
import shlex
import shutil
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from support import ROOT, ShellTest

JOBS = ROOT / "jobs"
SAMPLES = JOBS / "samples"


class Request(NamedTuple):
    time: datetime
    host: str
    path: str
    status: int
    size: int


def requests_in(folder: Path) -> list[Request]:
    lines = [line.split() for path in sorted(folder.iterdir()) for line in path.read_text().splitlines()]
    return [
        Request(datetime.strptime(f[3] + f[4], "[%d/%b/%Y:%H:%M:%S%z]"), f[0], f[6].split("?")[0], int(f[8]), size)
        for f in lines
        if len(f) >= 10
        for size in [0 if f[9] == "-" else int(f[9])]
    ]


def words_in(path: Path) -> Counter[str]:
    return Counter(re.findall(r"\w+(?:'\w+)*", path.read_text(encoding="utf-8").lower().replace("’", "'")))


def fields_in(path: Path) -> list[list[str]]:
    return [line.replace(",", " ").split() for line in path.read_text().splitlines() if not line.startswith("#")]


def most_first(totals: Counter[str]) -> list[tuple[str, int]]:
    return sorted(totals.items(), key=lambda item: (-item[1], item[0]))


def rows_of(table: str) -> list[list[str]]:
    """The cells of what `show` printed."""
    return [re.split(r"\s{2,}", line.strip()) for line in table.split("─\n")[1].splitlines()]


class Jobs(ShellTest):
    def job(self, name: str, *arguments: str | Path) -> str:
        return self.execute(JOBS / "run", name, *arguments).stdout

    def test_each_job_is_listed_and_its_usage_has_an_example_that_runs(self) -> None:
        (self.folder / "jobs").symlink_to(JOBS)
        listing = self.job("--help")
        for script in JOBS.glob("*.lua"):
            with self.subTest(script.stem):
                self.assertRegex(listing, rf"\n  {script.stem} +[A-Z]")
                example = self.job(script.stem, "--help").splitlines()[-1].split(": ")[1]
                self.assertNotEqual(self.execute(*shlex.split(example)).stdout, "")

    def test_mistakes_get_the_usage(self) -> None:
        for arguments in (["absent"], ["sort"], ["sort", "x", "--feild"], ["pi", "--darts", "0.5"], ["pi", "x"]):
            with self.subTest(arguments):
                self.assertIn("Usage: ", self.execute(JOBS / "run", *arguments, status=2).stderr)

    def test_options_before_the_name_are_the_interpreters(self) -> None:
        estimates = {self.job("--seed", seed, "pi", "--darts", "1e5") for seed in "112"}
        self.assertEqual(len(estimates), 2)

    def test_wordcount(self) -> None:
        expected = most_first(sum(map(words_in, (SAMPLES / "essays").iterdir()), Counter()))
        top = rows_of(self.job("wordcount", SAMPLES / "essays", "--top", "7"))
        self.assertEqual([(word, int(count)) for count, word in top], expected[:7])
        self.job("wordcount", SAMPLES / "essays", "--output", "all.txt")
        self.assertEqual((self.folder / "all.txt").read_text(), "".join(f"{word}\t{n}\n" for word, n in expected))

    def test_wordcount_of_a_dictionary_equals_that_of_coreutils(self) -> None:
        amount = "cat" if os.environ.get("SPARKL_LONG") == "1" else "head -n 50000"
        pipeline = f"""export LC_ALL=C; zcat /usr/share/dictd/gcide.dict.dz | {amount} | tr -d '\\200-\\377' >text
            tr A-Z a-z <text | tr -cs "a-z0-9'" '\\n' | sed "s/^'*//; s/'*$//; /^$/d" | sort | uniq -c |
            sort -s -k1,1nr | awk '{{ print $2 "\\t" $1 }}'"""
        expected = self.execute("sh", "-c", pipeline).stdout
        self.assertGreater(len(expected), 100000)
        self.assertTrue(self.job("wordcount", "text", "--output", "-") == expected)

    def test_weblog(self) -> None:
        requests = requests_in(SAMPLES / "logs")
        expected = [
            Counter(str(request.status) for request in requests),
            Counter(request.path for request in requests),
            Counter(request.path for request in requests if request.status >= 400),
            sum((Counter({request.host: request.size}) for request in requests), Counter()),
            Counter(f"{request.time:%Y-%m-%d %H}:00" for request in requests),
        ]
        heading, *tables = self.job("weblog", SAMPLES / "logs").split("\n\n")
        self.assertEqual(heading, f"{len(requests)} requests; 1 other lines")
        for table, totals in zip(tables, expected, strict=True):
            self.assertEqual([(key, int(total)) for key, total in rows_of(table)], most_first(totals)[:5])

    def test_sessions(self) -> None:
        visits: list[list[Request]] = []
        latest: dict[str, list[Request]] = {}
        for request in sorted(requests_in(SAMPLES / "logs")):
            if request.host not in latest or (request.time - latest[request.host][-1].time).total_seconds() > 300:
                visits.append([])
                latest[request.host] = visits[-1]
            latest[request.host].append(request)
        expected = [
            f"{v[0].host},{v[0].time:%Y-%m-%dT%H:%M:%SZ},{(v[-1].time - v[0].time).seconds},"
            f"{len(v)},{v[0].path},{v[-1].path}"
            for v in visits
        ]
        self.assertEqual(self.job("sessions", SAMPLES / "logs", "--gap", "5").splitlines()[1:], expected)

    def test_tfidf(self) -> None:
        documents = {path: words_in(path) for path in sorted((SAMPLES / "essays").iterdir())}
        spread = Counter(word for words in documents.values() for word in words)
        expected = []
        for path, words in documents.items():
            scores = [(n / words.total() * math.log(len(documents) / spread[word]), word) for word, n in words.items()]
            expected += [f"{path}\t{word}\t{score:.4f}" for score, word in sorted(scores, reverse=True)[:3]]
        self.assertEqual(self.job("tfidf", SAMPLES / "essays").splitlines(), expected)

    def test_sort(self) -> None:
        path = self.write("lines", "b;10 x\na;9\nB;9\n\nc;-1.5  w\n")
        self.assertEqual(self.job("sort", path), "\nB;9\na;9\nb;10 x\nc;-1.5  w\n")
        self.assertEqual(self.job("sort", path, "--field", "2", "--reverse"), "b;10 x\nc;-1.5  w\na;9\nB;9\n\n")
        path = self.write("lines", "b;10\na;9\nB;9\nname\nc;-1.5\n")
        self.assertEqual(
            self.job("sort", path, "--separator", ";", "--field", "2", "--numeric"), "name\nc;-1.5\na;9\nB;9\nb;10\n"
        )

    def test_joinreport(self) -> None:
        files = (SAMPLES / "orders.csv", SAMPLES / "customers.csv")
        self.assertEqual(
            self.job("joinreport", *files, "customer", "country", "amount").splitlines(),
            ["group,rows,total", "Sweden,4,124.1", "Japan,2,48.25", "Nigeria,2,42.7", "(unmatched),1,25"],
        )
        for columns in (
            ("client", "country", "amount"),
            ("customer", "client", "amount"),
            ("customer", "country", "client"),
        ):
            self.assertIn("client", self.execute(JOBS / "run", "joinreport", *files, *columns, status=1).stderr)

    def test_pagerank(self) -> None:
        edges = fields_in(SAMPLES / "links.txt")
        degrees = Counter(source for source, _ in edges)
        ranks = dict.fromkeys((node for edge in edges for node in edge), 0.0)
        ranks = dict.fromkeys(ranks, 1 / len(ranks))
        for _ in range(6):
            dead = sum(rank for node, rank in ranks.items() if not degrees[node])
            ranks = {
                node: (0.15 + 0.85 * dead) / len(ranks)
                + 0.85 * sum(ranks[a] / degrees[a] for a, b in edges if b == node)
                for node in ranks
            }
        self.job("pagerank", SAMPLES / "links.txt", "--rounds", "4")
        resumed = self.execute(JOBS / "run", "pagerank", SAMPLES / "links.txt", "--rounds", "6", "--top", "99")
        self.assertIn("first 4 rounds", resumed.stderr)
        self.assertEqual(dict(rows_of(resumed.stdout)), {node: f"{rank:.6f}" for node, rank in ranks.items()})

    def test_nightly_reads_only_new_and_changed_files(self) -> None:
        logs = self.folder / "our logs"
        shutil.copytree(SAMPLES / "logs", logs)
        line = '192.0.2.1 - - [03/Mar/2024:10:00:00 +0000] "GET / HTTP/1.1" 500 7\n'
        for changed, reused in [("access-02.log", ""), ("access-03.log", "12"), ("access-01.log", "23")]:
            with (logs / changed).open("a") as log:
                log.write(line)
            result = self.execute(JOBS / "run", "nightly", "our logs")
            self.assertEqual("".join(sorted(re.findall(r"access-0(\d).*: reusing", result.stderr))), reused)
            days: dict[str, list[int]] = {}
            for request in sorted(requests_in(logs)):
                count, errors, size = days.get(str(request.time.date()), [0, 0, 0])
                days[str(request.time.date())] = [count + 1, errors + (request.status >= 400), size + request.size]
            rows = list(csv.reader(result.stdout.splitlines()))[1:]
            self.assertEqual(rows, [[day, *map(str, sums)] for day, sums in days.items()])

    def test_components(self) -> None:
        self.assertEqual(
            rows_of(self.job("components", SAMPLES / "links.txt")), [["about", "7"], ["faq", "3"], ["orphan", "1"]]
        )
        draw = random.Random(1)
        edges = [(str(draw.randrange(300)), str(draw.randrange(300))) for _ in range(170)]
        edges += [(f"chain{i}", f"chain{i + 1}") for i in range(200)]
        members = {node: {node} for edge in edges for node in edge}
        for a, b in edges:
            merged = members[a] | members[b]
            members.update(dict.fromkeys(merged, merged))
        self.job("components", self.write("edges", "".join(f"{a},{b}\n" for a, b in edges)), "--output", "labels")
        self.assertEqual(fields_in(self.folder / "labels"), [[node, min(members[node])] for node in sorted(members)])

    def test_kmeans(self) -> None:
        points = [(float(x), float(y)) for x, y in fields_in(SAMPLES / "points.txt")]
        clusters = [[p for p in points if math.dist(p, middle) < 4] for middle in ((0, 0), (10, 2), (4, 9))]
        expected = [
            [" ".join(f"{sum(axis) / len(c):.6g}" for axis in zip(*c, strict=True)), str(len(c))] for c in clusters
        ]
        self.assertEqual(rows_of(self.job("kmeans", SAMPLES / "points.txt")), expected)

    def test_logistic_finds_where_the_likelihood_is_flat(self) -> None:
        *weights, _ = [float(line.split()[-1]) for line in self.job("logistic", SAMPLES / "exams.txt").splitlines()]
        examples = [(float(label), [1.0, *map(float, rest)]) for label, *rest in fields_in(SAMPLES / "exams.txt")]
        misses = [1 / (1 + math.exp(-sum(w * x for w, x in zip(weights, xs, strict=True)))) - y for y, xs in examples]
        for i in range(3):
            slope = sum(miss * xs[i] for miss, (_, xs) in zip(misses, examples, strict=True))
            self.assertLess(abs(slope) / sum(xs[i] for _, xs in examples), 0.002)

    def test_pi(self) -> None:
        self.assertAlmostEqual(float(self.job("pi", "--darts", "1e6").split()[-1]), math.pi, delta=0.008)
