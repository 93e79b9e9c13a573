"""What the benchmarks share: their input files, timing a process, and comparing answers."""

import argparse
import hashlib
import math
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"
HOME = Path(os.environ.get("RACE_HOME", Path.home() / ".cache/sparkl-race"))
JOBS = "startup wordcount logs stations sort join pagerank kmeans pi checkpoint".split()
PYTHON = HOME / "env/bin/python"

Command = Sequence[str | Path]


class Run(NamedTuple):
    seconds: float
    mebibytes: float
    answer: list[str]
    log: str


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sparkl", type=program_and_flags, default=[str(BUILD / "sparkl")],
                        help="the interpreter to time, with any flags")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--runs", type=int, default=3)
    return parser


def program_and_flags(text: str) -> list[str]:
    """Jobs run in a scratch folder, so a relative path would not do."""
    program, *flags = shlex.split(text)
    return [os.path.abspath(program) if "/" in program else program, *flags]


def install_peers() -> None:
    if not PYTHON.exists():
        HOME.mkdir(parents=True, exist_ok=True)
        subprocess.run(["micromamba", "create", "-y", "-q", "-p", HOME / "env", "-c", "conda-forge",
                        "python=3.12", "pyspark=4.1", "python-duckdb", "numpy"], check=True, stdout=sys.stderr)


def prepare_spark() -> None:
    install_peers()
    spark = next(HOME.glob("env/lib/python3.12/site-packages/pyspark"))
    os.environ.update(SPARK_HOME=str(spark), SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=str(PYTHON))


def build_spark_peer() -> Path:
    source, jar = HERE / "peers/Race.java", HOME / "peer.jar"
    if not jar.exists() or jar.stat().st_mtime < source.stat().st_mtime:
        subprocess.run(["javac", "-nowarn", "-cp", f"{os.environ['SPARK_HOME']}/jars/*", "-d", HOME / "peer", source],
                       check=True)
        subprocess.run(["jar", "cf", jar, "-C", HOME / "peer", "."], check=True)
    return jar


def input_folder(scale: float, seed: int) -> Path:
    data = HOME / f"data-{scale:g}-{seed}"
    if not (data / "tiny.txt").exists():
        install_peers()
        subprocess.run([PYTHON, HERE / "make_data.py", data, str(scale), str(seed)], check=True)
    return data


def sorted_digest(scratch: str) -> list[str]:
    """The answer of a job that saves to `sorted`; empty for any other."""
    parts = sorted(Path(scratch).glob("sorted/part-*"))
    digest = hashlib.md5()
    for part in parts:
        with part.open("rb") as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
    return [digest.hexdigest()] if parts else []


def run_once(command: Callable[[str], Command]) -> Run:
    """Times the whole of the process that `command` gives for a new scratch folder. Raises if it fails."""
    with tempfile.TemporaryDirectory(dir=HOME) as scratch, \
            tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        child = subprocess.Popen(command(scratch), stdout=out, stderr=err, cwd=scratch)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        out.seek(0)
        err.seek(0)
        if status:
            raise ChildProcessError(f"{err.read()[-2000:]}failed: {shlex.join(map(str, command(scratch)))}")
        return Run(seconds, usage.ru_maxrss / 1024, sorted_digest(scratch) or out.read().split(), err.read())


def run_in_turns(jobs: Sequence[tuple[Command, Path]], data: Path, runs: int) -> list[Run]:
    """The median time and the greatest memory of each interpreter with its script. They take turns, so that the
    machine's changes of speed hit them alike."""
    def once(sparkl: Command, script: Path) -> Run:
        return run_once(lambda scratch: [*sparkl, script, data, scratch])

    rounds = [[once(*job) for job in jobs] for _ in range(runs)]
    return [done[-1]._replace(seconds=statistics.median(run.seconds for run in done),
                              mebibytes=max(run.mebibytes for run in done)) for done in zip(*rounds)]


def run_script(sparkl: Command, script: Path, data: Path, runs: int = 1) -> Run:
    return run_in_turns([(sparkl, script)], data, runs)[0]


def same_word(a: str, b: str) -> bool:
    if a == b or (a.isdigit() and b.isdigit()):
        return a == b
    try:
        return math.isclose(float(a), float(b), rel_tol=1e-6, abs_tol=1e-9)
    except ValueError:
        return False


def same_answer(a: list[str], b: list[str]) -> bool:
    """Sums of floats may differ in their last digits, since engines add in different orders."""
    return len(a) == len(b) > 0 and all(map(same_word, a, b))
