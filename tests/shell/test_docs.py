"""Runs the examples of README.md and docs/*.md, and expects what they show. A block's language says how:

lua      runs in a folder of its own. Each `expression --> value` is a check, and comments at its end are its output.
         One that starts with `-- name.lua` is saved instead, for a later `console` block to run.
console  is a shell's transcript.
text     is typed into the page's REPL, on a terminal, if it starts with the prompt; any other is a diagram.
c        is taken word for word from a host in bindings/embed/examples, which tests/embed runs.
sh       runs if it starts a job. Commands that build, install, test or measure need only exist.
"""

import os
import re
import shutil
import tempfile
from pathlib import Path

from support import PROMPT, ROOT, SPARKL, ShellTest, Terminal

CONTINUATION = "   ...>"


class Docs(ShellTest):
    def setUp(self) -> None:
        super().setUp()
        self.environment["PATH"] = str(Path(SPARKL).parent) + os.pathsep + os.environ["PATH"]

    def enter_new_folder(self) -> None:
        """It looks like the top of the checkout."""
        self.folder = Path(tempfile.mkdtemp(dir=self.scratch.parent))
        (self.folder / "build").symlink_to(Path(SPARKL).parent)
        for name in ("jobs", "README.md"):
            (self.folder / name).symlink_to(ROOT / name)

    def run_lua(self, block: str) -> None:
        page_folder = self.folder
        self.enter_new_folder()
        try:
            printed = self.sparkl(ROOT / "tests/lua/example.lua", stdin=block).stdout
        finally:
            self.folder = page_folder
        if shown := re.search(r"(^-- .*\n)+\Z", block, re.MULTILINE):
            self.assertEqual(printed, re.sub(r"(?m)^-- ", "", shown[0]))

    def follow_console(self, block: str) -> None:
        self.assertTrue(block.startswith("$ "))
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            self.assertEqual(self.execute("sh", "-c", f"exec 2>&1; {command}; true").stdout, shown, command)

    def follow_repl(self, terminal: Terminal, block: str) -> None:
        for step in block.split(PROMPT + " ")[1:]:
            first, *rest = step.splitlines()
            more = [line.removeprefix(CONTINUATION + " ") for line in rest if line.startswith(CONTINUATION)]
            *unfinished, last = first, *more
            for line in unfinished:
                terminal.enter(line, CONTINUATION)
            self.assertEqual(terminal.enter(last), "\n".join(rest[len(more) :]), first)

    def find_in_a_host(self, block: str) -> None:
        hosts = [path.read_text() for path in (ROOT / "bindings/embed/examples").glob("*.c")]
        self.assertTrue(any(block in host for host in hosts), block)

    def try_commands(self, block: str) -> None:
        for line in block.replace("\\\n", " ").splitlines():
            words = [word for word in line.split("#")[0].split() if not re.match(r"\w+=", word)]
            if not words or words[0] == "export":
                continue
            if words[0] in ("jobs/run", "build/sparkl") and "://" not in line:
                self.execute("sh", "-c", line)
            else:
                self.assertTrue(is_program(words[0]), line)

    def follow(self, page: str) -> None:
        self.enter_new_folder()
        terminal = None
        for found in re.finditer(r"^```(\w*)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
            language, block = found.groups()
            with self.subTest(block.splitlines()[0]):
                if saved := re.match(r"-- (\w+\.lua)\n", block):
                    self.assertRegex(page[found.end() :], rf"\n\$ .*\b{saved[1]}")
                    self.write(saved[1], block)
                elif block.startswith(PROMPT):
                    terminal = terminal or self.repl("--master", "local[2]", "--quiet", columns=110)
                    self.follow_repl(terminal, block)
                elif language not in ("text", ""):
                    ways = {
                        "lua": self.run_lua,
                        "console": self.follow_console,
                        "c": self.find_in_a_host,
                        "sh": self.try_commands,
                    }
                    ways[language](block)

    def test_the_examples(self) -> None:
        for path in pages():
            with self.subTest(path.name):
                self.follow(path.read_text(encoding="utf-8"))

    def test_a_wrong_example_fails(self) -> None:
        self.run_lua("local n = 3\nsc:range(1, n)\n  :count() --> 3\nprint(n)\n-- 3\n")
        for way, block in [
            (self.run_lua, "sc:range(1, 3)\n  :count() --> 4\n"),
            (self.run_lua, "print(3)\n-- 4\n"),
            (self.follow_console, "$ sparkl -e 'print(3)'\n4\n"),
            (self.find_in_a_host, "sparkl_absent(sc);\n"),
            (self.try_commands, "tests/absent\n"),
        ]:
            with self.assertRaises(AssertionError, msg=block):
                way(block)

    def test_the_links(self) -> None:
        for path in pages():
            prose = re.sub(r"(?s)```.*?```|`.*?`", "", path.read_text(encoding="utf-8"))
            for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
                with self.subTest(f"{path.name}: {name}#{anchor}"):
                    target = path.parent / (name or path.name)
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))


def is_program(name: str) -> bool:
    return name in ("sparkl", "build/sparkl") or bool(shutil.which(name)) or (ROOT / name).is_file()


def pages() -> list[Path]:
    return [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page: Path) -> list[str]:
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
