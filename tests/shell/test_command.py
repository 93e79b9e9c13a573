"""The command line, exit statuses, error messages and signals."""

import re
import signal
import subprocess
import time

from support import PATIENCE, ROOT, SPARKL, ShellTest, wait_until

USE_SCRATCH = "kept = sc:range(1, 10):checkpoint() kept:count() "
TOUCH_THEN_SPIN = "io.open('running', 'w'):close() while true do end"


class Running(ShellTest):
    def test_a_script_gets_its_arguments_even_if_they_look_like_options(self) -> None:
        self.write("job.lua", "print(arg[-1], arg[0], #arg, ...)")
        self.assertEqual(self.sparkl("--quiet", "job.lua", "--seed", "-").stdout, "--quiet\tjob.lua\t2\t--seed\t-\n")

    def test_lines_run_in_order_and_take_arguments(self) -> None:
        self.assertEqual(self.sparkl("-e", "x = 2", "-e", "print(x, arg[1])", "--", "-file").stdout, "2\t-file\n")

    def test_libraries_are_not_loaded_from_the_current_folder(self) -> None:
        self.write("liblz4.so.1", "not a library")
        self.assertEqual(self.sparkl("-e", "print(1)").stdout, "1\n")

    def test_a_script_can_come_from_standard_input(self) -> None:
        self.assertEqual(self.sparkl("-", "a", stdin="print(...)").stdout, "a\n")

    def test_a_hash_bang_script_finds_modules_beside_it_on_workers(self) -> None:
        self.write("tools/twice.lua", "return { of = function(x) return 2 * x end }")
        script = self.write("tools/job", f"#!{SPARKL}\nprint(sc:range(1, 3):map(require('twice').of):sum())")
        script.chmod(0o755)
        self.assertEqual(self.execute(script).stdout, "12\n")

    def test_options_reach_the_engine_in_both_spellings(self) -> None:
        partitions = "print(sc:range(1, 100):getNumPartitions())"
        self.assertEqual(self.sparkl("--master", "local[3]", "-e", partitions).stdout, "3\n")
        self.assertEqual(self.sparkl("--conf=sparkl.default.parallelism=7", "-e", partitions).stdout, "7\n")
        draws = [self.sparkl(f"--seed={seed}", "-e", "print(math.random(0))").stdout for seed in (1, 1, 2)]
        self.assertEqual(draws[0], draws[1])
        self.assertNotEqual(draws[0], draws[2])

    def test_notes_go_to_standard_error_unless_quiet(self) -> None:
        job = ("--checkpoint-dir", "kept", "-e", "print(sc:range(1, 4):checkpoint('numbers'):count())")
        self.assertNotIn("reusing", self.sparkl(*job).stderr)
        reused = self.sparkl(*job)
        self.assertEqual(reused.stdout, "4\n")
        self.assertIn("'numbers': reusing", reused.stderr)
        self.assertEqual(self.sparkl("--quiet", *job).stderr, "")
        self.assertNotIn("reusing", self.sparkl("--fresh", *job).stderr)
        self.assertIn("numbers", self.sparkl("--checkpoint-dir", "kept", "checkpoints", "list").stdout)

    def test_help_manual_and_docs_have_every_option(self) -> None:
        options = set(re.findall(r'\{"(--[a-z-]+)"', (ROOT / "bindings/shell/command.c").read_text()))
        manual = self.execute("man", "--warnings", "-l", ROOT / "docs/sparkl.1")
        self.assertEqual(manual.stderr, "")
        self.assertIn("--memory", options)
        for text in (self.sparkl("--help").stdout, manual.stdout, (ROOT / "docs/shell.md").read_text()):
            self.assertEqual(options - set(re.findall(r"--[a-z-]+", text)), set())
        self.assertRegex(self.sparkl("--version").stdout, r"^sparkl \d+\.\d+\.\d+\n$")


class Failing(ShellTest):
    def test_bad_usage_is_one_line_and_status_2(self) -> None:
        for arguments, fragment in [
            (["--memroy", "1g"], "did you mean --memory?"),
            (["-x"], "unknown option -x"),
            (["--memory"], "--memory needs a value"),
            (["--report", "-e", "x = 1"], "--report needs a value"),
            (["--memory", "lots"], "lots"),
            (["--fresh=no"], "--fresh takes no value"),
            (["--jit", "maybe"], "maybe"),
            (["--conf", "x"], "key=value"),
            (["--conf", "sparkl.nothing=1"], "sparkl.nothing"),
            (["--conf", "sparkl.bufer.size=1"], "did you mean sparkl.buffer.size?"),
            (["--report", "no/folder.html", "-e", "print(1)"], "no/folder.html"),
        ]:
            with self.subTest(arguments):
                result = self.sparkl(*arguments, status=2)
                self.assertEqual((result.stdout, result.stderr.count("\n")), ("", 1))
                self.assertIn(fragment, result.stderr)

    def test_a_script_that_cannot_start(self) -> None:
        self.assertIn("cannot open absent.lua", self.sparkl("absent.lua", status=1).stderr)
        self.write("job.lua", "print(1)\nx = = 2")
        self.assertEqual(self.sparkl("job.lua", status=1).stderr, "sparkl: job.lua:2: unexpected symbol near '='\n")

    def test_a_traceback_has_the_users_lines_only(self) -> None:
        self.write("job.lua", "local function size(path)\n  return (sc:textFile(path)\n:count())\nend\nsize('absent')")
        lines = self.sparkl("job.lua", status=1).stderr.splitlines()
        self.assertRegex(lines[0], r"^sparkl: job.lua:3: .*absent")
        self.assertEqual(lines[1:], ["  called from job.lua:5"])

    def test_odd_errors_are_still_readable(self) -> None:
        for code, message in [
            ("error({code = 7})", "{code = 7}"),
            ("error('\\27[2J', 0)", "\\x1B[2J"),
            ("local function f() return 1 + f() end f()", "stack overflow"),
            ("sparkl.spilt('a', ',')", "did you mean sparkl.split?"),
            ("sc:parallelize({' a'}):map(function(s) return s:trim() end):count()", "did you mean sparkl.trim?"),
            ("x = 1 != 2", "`~=`"),
            ("for x in sc:range(1, 2):collect() do end", "ipairs(t)"),
            ("sc:range(1, 2):collect():show()", "an action's result is a plain value"),
            ("sc:range(1, 2):mapPartitions(function(items) return {#items} end):count()", "as an iterator"),
            ("r = sc:range(1, 2):map(function(x) return f(x) end) f = tostring r:count()", "before defining"),
            ("tonumbr('1')", "did you mean tonumber?"),
            ("sc:range(1, 3):cuont()", 'did you mean "count"?'),
        ]:
            with self.subTest(code):
                stderr = self.sparkl("-e", code, status=1).stderr
                self.assertIn(message, stderr)
                self.assertLessEqual(stderr.count("\n"), 3)

    def test_output_that_cannot_be_written_is_a_failure(self) -> None:
        for code in ("io.write('x')", "print('x')"):
            result = self.execute("sh", "-c", '"$SPARKL" -e "$0" >/dev/full', code, status=1)
            self.assertIn("cannot write to standard output", result.stderr)


class Leaving(ShellTest):
    def test_every_way_out_removes_scratch(self) -> None:
        listing = USE_SCRATCH + "os.execute('ls scratch') "
        for ending, status in [("", 0), ("error('x')", 1), ("os.exit(7)", 7), ("os.exit(false, true)", 1)]:
            with self.subTest(ending):
                self.assertNotEqual(self.sparkl("-e", listing + ending, status=status).stdout, "")
                self.assertEqual(list(self.scratch.iterdir()), [])

    def test_signals_leave_no_scratch_and_no_output(self) -> None:
        save = (
            f"sc:range(1, 4):map(function(x) if x == 4 then {TOUCH_THEN_SPIN} end return x end):saveAsTextFile('out')"
        )
        for number, code in [
            (signal.SIGINT, save),
            (signal.SIGTERM, save),
            (signal.SIGHUP, TOUCH_THEN_SPIN),
            (signal.SIGINT, f"while true do pcall(function() {TOUCH_THEN_SPIN} end) end"),
            (signal.SIGINT, f"coroutine.wrap(function() {TOUCH_THEN_SPIN} end)()"),
        ]:
            with self.subTest(signal=number, code=code):
                self.assertEqual(self.interrupt(USE_SCRATCH + code, number), (128 + number, b"sparkl: interrupted\n"))
                self.assertEqual(list(self.folder.rglob("*")), [self.scratch])

    def test_a_second_signal_kills_what_is_stuck_in_one_call(self) -> None:
        # One call of gsub makes the file at its first match, and then looks for a second for ever.
        stuck = "string.gsub('<touch running; exit 1>' .. ('a'):rep(1e4), ('a-'):rep(20) .. '<(.*)>', os.execute)"
        for code in (stuck, f"sc:range(1, 1):foreach(function() {stuck} end)"):
            with self.subTest(code):
                process = self.start(USE_SCRATCH + code)
                deadline = time.monotonic() + PATIENCE
                while process.poll() is None and time.monotonic() < deadline:
                    process.send_signal(signal.SIGINT)
                    time.sleep(0.1)
                self.assertEqual(process.returncode, -signal.SIGINT)
                self.assertNotEqual(list(self.scratch.iterdir()), [])
                self.sparkl("-e", USE_SCRATCH)
                self.assertEqual(list(self.scratch.iterdir()), [])

    def test_two_quick_signals_still_clean_up(self) -> None:
        process = self.start(USE_SCRATCH + TOUCH_THEN_SPIN)
        process.send_signal(signal.SIGINT)
        process.send_signal(signal.SIGTERM)
        self.assertIn(process.wait(PATIENCE), (128 + signal.SIGINT, 128 + signal.SIGTERM))
        self.assertEqual(list(self.scratch.iterdir()), [])

    def start(self, code: str) -> "subprocess.Popen[bytes]":
        """Runs the code until it makes the file `running`."""
        command = [SPARKL, "-e", code]
        process = self.enterContext(
            subprocess.Popen(command, cwd=self.folder, env=self.environment, stderr=subprocess.PIPE)
        )
        self.addCleanup(process.kill)
        wait_until((self.folder / "running").exists)
        (self.folder / "running").unlink()
        return process

    def interrupt(self, code: str, number: int) -> tuple[int, bytes]:
        process = self.start(code)
        process.send_signal(number)
        stderr = process.communicate(timeout=PATIENCE)[1]
        return process.returncode, stderr

    def test_a_closed_pipe_ends_the_job_quietly(self) -> None:
        for code in ("while true do print(1) end", "sc:range(1, 1e6):saveAsTextFile('-')"):
            with self.subTest(code):
                result = self.execute("sh", "-c", '"$SPARKL" -e "$0" | head -n 1', USE_SCRATCH + code)
                self.assertEqual((result.stdout, result.stderr), ("1\n", ""))
                self.assertEqual(list(self.scratch.iterdir()), [])
