"""Follows docs/tutorial.md, and expects what it shows.

A `lua` block that starts with `-- name.lua` is saved under that name. A `console` block is a shell's transcript,
and a `text` block is typed into one REPL on a terminal.
"""

import os
import re
from pathlib import Path

from support import PROMPT, ROOT, SPARKL, ShellTest, Terminal


class Tutorial(ShellTest):
    def follow_console(self, block: str) -> None:
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE):
            printed = self.execute("sh", "-c", f"exec 2>&1; {command}").stdout
            self.assertEqual(printed, shown, command)

    def follow_repl(self, terminal: Terminal, block: str) -> None:
        for step in block.split(PROMPT + " ")[1:]:
            first, *rest = step.splitlines()
            more = [line.removeprefix("   ...> ") for line in rest if line.startswith("   ...> ")]
            *unfinished, last = first, *more
            for line in unfinished:
                terminal.enter(line, "   ...>")
            self.assertEqual(terminal.enter(last), "\n".join(rest[len(more) :]), first)

    def test_the_transcript(self) -> None:
        (self.folder / "jobs").symlink_to(ROOT / "jobs")
        self.environment["PATH"] = str(Path(SPARKL).parent) + os.pathsep + os.environ["PATH"]
        terminal = self.repl("--master", "local[2]", "--quiet", columns=110)
        blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(encoding="utf-8"), re.DOTALL)
        self.assertLessEqual({"lua", "console", "text"}, {kind for kind, _ in blocks})
        for kind, block in blocks:
            if kind == "lua":
                self.write(block.splitlines()[0].removeprefix("-- "), block)
            elif kind == "console":
                self.follow_console(block)
            elif kind == "text":
                self.follow_repl(terminal, block)
