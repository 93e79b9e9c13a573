"""Runs the interpreter for the tests: with pipes, or on a pseudo-terminal whose screen can be read."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import tempfile
import termios
import time
import unittest
from collections.abc import Callable
from pathlib import Path

import pyte

ROOT = Path(__file__).resolve().parents[2]
SPARKL = str(Path(os.environ.get("SPARKL", ROOT / "build" / "sparkl")).resolve())
PATIENCE = 120  # seconds; only a hang comes near it
PROMPT = "sparkl>"


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError("waited in vain")
        time.sleep(0.005)


def take_terminal() -> None:
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class Terminal:
    """A process on a pseudo-terminal. `raw` has every byte that it wrote; `text()` is what a person would see."""

    def __init__(self, command: list[str], folder: Path, environment: dict[str, str], columns: int) -> None:
        rows = 200
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        self.screen = pyte.Screen(columns, rows)
        self.stream = pyte.ByteStream(self.screen)
        self.raw = b""
        self.process = subprocess.Popen(
            command,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            cwd=folder,
            env=environment,
            start_new_session=True,
            preexec_fn=take_terminal,
        )
        os.close(slave)

    def line(self, row: int) -> str:
        cells = self.screen.buffer[row]
        return "".join(cells[column].data for column in range(self.screen.columns)).rstrip()

    def text(self, first_row: int = 0) -> str:
        return "\n".join(self.line(row) for row in range(first_row, max(self.screen.buffer, default=0) + 1)).rstrip()

    def current_line(self) -> str:
        return self.line(self.screen.cursor.y)

    def read(self, timeout: float) -> bool:
        """Takes what has been written; false once the process has let go of the terminal."""
        if not select.select([self.master], [], [], timeout)[0]:
            return True
        try:
            data = os.read(self.master, 65536)
        except OSError:
            return False
        self.raw += data
        self.stream.feed(data)
        return True

    def wait(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if not self.read(0.01) or time.monotonic() > deadline:
                raise AssertionError(f"waited in vain at:\n{self.text()}")

    def is_editing(self) -> bool:
        return not termios.tcgetattr(self.master)[3] & termios.ICANON

    def wait_for_prompt(self, below_row: int = -1, prompt: str = PROMPT) -> None:
        self.wait(lambda: self.screen.cursor.y > below_row and self.current_line() == prompt and self.is_editing())

    def type(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def enter(self, keys: str, prompt: str = PROMPT) -> str:
        """Types the keys and Return, and gives what is printed before the next prompt."""
        last_typed_row: int = self.screen.cursor.y + keys.count("\r")
        self.type(keys + "\r")
        self.wait_for_prompt(last_typed_row, prompt)
        return "\n".join(self.line(row) for row in range(last_typed_row + 1, self.screen.cursor.y))

    def finish(self) -> int:
        wait_until(lambda: not self.read(0.01))
        return self.process.wait(PATIENCE)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.master)


class ShellTest(unittest.TestCase):
    """Each test has a folder of its own, which is also its home, with `scratch` in it."""

    maxDiff = None

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.scratch = self.folder / "scratch"
        self.scratch.mkdir()
        self.environment = {
            name: text for name, text in os.environ.items() if name not in ("NO_COLOR", "SPARKL_HISTORY")
        }
        self.environment |= {"HOME": str(self.folder), "TMPDIR": str(self.scratch), "TERM": "xterm", "SPARKL": SPARKL}

    def write(self, name: str, content: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")
        return path

    def execute(self, *command: str | Path, stdin: str = "", status: int = 0) -> subprocess.CompletedProcess[str]:
        result = subprocess.run(
            command,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            cwd=self.folder,
            env=self.environment,
            timeout=PATIENCE,
            check=False,
        )
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result

    def sparkl(self, *arguments: str | Path, stdin: str = "", status: int = 0) -> subprocess.CompletedProcess[str]:
        return self.execute(SPARKL, *arguments, stdin=stdin, status=status)

    def terminal(self, *arguments: str, columns: int = 160) -> Terminal:
        terminal = Terminal([SPARKL, *arguments], self.folder, self.environment, columns)
        self.addCleanup(terminal.close)
        return terminal

    def repl(self, *arguments: str, columns: int = 160) -> Terminal:
        terminal = self.terminal(*arguments, columns=columns)
        terminal.wait_for_prompt()
        return terminal
