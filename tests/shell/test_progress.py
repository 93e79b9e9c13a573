"""Progress bars. The job waits for a file, so each test decides how long it runs."""

import subprocess
import time

from support import PATIENCE, SPARKL, ShellTest, Terminal, wait_until

JOB = """local numbers = sc:range(1, 400000, 1, 4):map(function(x)
  if x == 350000 then io.open("waiting", "w"):close() os.execute("until [ -e go ]; do sleep 0.01; done") end
  return x % 2, x
end):reduceByKey(function(a, b) return a + b end)
print(numbers:count())
"""
LONG_ENOUGH_FOR_A_BAR = 0.8  # seconds


class Progress(ShellTest):
    def setUp(self) -> None:
        super().setUp()
        self.write("job.lua", JOB)

    def show_bar(self, columns: int) -> Terminal:
        terminal = self.terminal("job.lua", columns=columns)
        terminal.wait(lambda: "3/4 tasks" in terminal.text())
        return terminal

    def finish(self, terminal: Terminal) -> None:
        self.write("go", "")
        self.assertEqual((terminal.finish(), terminal.text()), (0, "2"))

    def outlast_the_quiet_time(self) -> None:
        wait_until((self.folder / "waiting").exists)
        time.sleep(LONG_ENOUGH_FOR_A_BAR)

    def test_a_bar_names_its_line_and_leaves_no_trace(self) -> None:
        terminal = self.show_bar(100)
        self.assertRegex(
            terminal.text(), r"^\njob.lua:4 reduceByKey ▕█+.* ▏ *\d+% +3/4 tasks +\S+ records/s +\d+ s left$"
        )
        self.assertIn(b"\x1b[36m", terminal.raw)
        self.finish(terminal)

    def test_what_is_printed_meanwhile_stays(self) -> None:
        self.write("job.lua", "io.write('unfinished') " + JOB.replace('done")', 'done; echo late")'))
        terminal = self.show_bar(100)
        self.write("go", "")
        self.assertEqual((terminal.finish(), terminal.text()), (0, "unfinished\nlate\n2"))

    def test_no_color_and_a_narrow_terminal(self) -> None:
        self.environment["NO_COLOR"] = "1"
        terminal = self.show_bar(40)
        self.assertEqual(len(terminal.text().strip().splitlines()), 1)
        self.finish(terminal)
        self.assertNotRegex(terminal.raw, rb"\x1b\[[0-9;]*m")

    def test_none_when_quiet_or_redirected(self) -> None:
        terminal = self.terminal("--quiet", "job.lua")
        piped = subprocess.Popen(
            [SPARKL, "job.lua"], cwd=self.folder, env=self.environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        self.outlast_the_quiet_time()
        self.finish(terminal)
        self.assertEqual(terminal.raw, b"2\r\n")
        self.assertEqual(piped.communicate(timeout=PATIENCE), (b"2\n", b""))
