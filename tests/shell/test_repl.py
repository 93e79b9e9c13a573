"""The REPL: what it evaluates, over a pipe; how it edits and is interrupted, on a pseudo-terminal."""

import signal

from support import PROMPT, ShellTest, Terminal

UP, LEFT, CTRL_C, CTRL_D, CTRL_R, CTRL_U = "\x1bOA", "\x1bOD", "\x03", "\x04", "\x12", "\x15"
CONTINUATION = "   ...>"


class Piped(ShellTest):
    def check(self, typed: str, printed: str) -> None:
        result = self.sparkl(stdin=typed)
        self.assertEqual((result.stdout, result.stderr), (printed, ""))

    def test_expressions_print_and_statements_do_not(self) -> None:
        self.check("x = 2\nx + 1, nil, 'a'\n\n-- note\nprint(x) -- note\nreturn x;\n_ * 5", '3\tnil\t"a"\n2\n2\n10\n')

    def test_a_statement_can_span_lines(self) -> None:
        self.check("for i = 1, 2 do\n  print(i)\nend\n1 +\n2\n{1,\n2}\n#[[\nab\n]]", "1\n2\n3\n{1, 2}\n3\n")

    def test_locals_behave_as_in_one_file(self) -> None:
        self.check(
            "local n = 1 local function get() return n end\nn = 2\nget()\nlocal n = 9\nget(), n, _G.n", "2\n2\t9\tnil\n"
        )
        self.check("local limit <const> = 3\ndo local inner = 1 end\nlimit, inner", "3\tnil\n")
        self.check("local string, table = 1, 2\nsc:range(string, table):collect()", "{1, 2}\n")

    def test_globals_named_like_the_library_do_no_harm(self) -> None:
        self.check("type, table, string, pairs, print, load, require = 1\nsc:range(1, 2):collect()", "{1, 2}\n")

    def test_a_session_can_have_more_locals_than_a_function(self) -> None:
        self.check("".join(f"local v{i} = {i}\n" for i in range(300)) + "v0 + v299", "299\n")

    def test_locals_travel_to_workers(self) -> None:
        self.check("local k = 10\nlocal function f(x) return k * x end\nsc:range(1, 3):map(f):sum()", "60\n")

    def test_a_colon_goes_on_with_the_chain_and_runs_nothing_twice(self) -> None:
        twice = ":map(function(x) return 2 * x end)"
        self.check(f"local r = sc:range(1, 2)\nr = r{twice}\n  -- again\n  {twice}\nr:collect()", "{4, 8}\n")
        self.check("'ab'\n:rep(2)\n:upper()", '"ab"\n"abab"\n"ABAB"\n')

    def test_the_links_of_a_chain_whose_start_failed_change_no_other(self) -> None:
        lines = "local a = sc:range(1, 2)\n:mpa(tostring)\n:map(tostring)\nlocal b = a:mpa()\n:glom()\na:collect()"
        self.assertEqual(self.sparkl(stdin=lines, status=1).stdout, '{"1", "2"}\n')

    def test_an_rdd_prints_without_running(self) -> None:
        printed = self.sparkl(stdin="sc:range(1, 3):map(function() error('ran') end)\nsc:lastJob()").stdout
        self.assertRegex(printed, r"^.*RDD.*map.*\nnil\n$")

    def test_errors_name_their_line_and_set_the_status(self) -> None:
        result = self.sparkl(stdin="x = 1\nerror('no')\nx = = 1\nx\nif x then", status=1)
        self.assertEqual(result.stdout, "1\n")
        self.assertEqual([line[:8] for line in result.stderr.splitlines()], ["stdin:2:", "stdin:3:", "stdin:5:"])

    def test_a_long_session_still_numbers_its_lines(self) -> None:
        result = self.sparkl(stdin="x = 1\n" * 2004 + "error('no')", status=1)
        self.assertEqual(result.stderr, "stdin+2000:5: no\n")

    def test_a_long_statement_ends_where_lua_ends_it(self) -> None:
        for item in (
            '"{\\"(", -- do {',
            "[==[ ]] ( \n]==], --[[ {\n ]]",
            "function() if x then repeat until y end end,",
            "'a\\\n(',",
            "ifs or 1,",
        ):
            self.check("t = {\n" + f"{item}\n" * 100 + "}\n#t\n7", "100\n7\n")

    def test_commands_need_no_parentheses(self) -> None:
        self.check("1\nexit\n2", "1\n")
        self.check("local quit = 5\nquit", "5\n")
        self.assertEqual(self.sparkl(stdin="help").stdout, self.sparkl(stdin="help()").stdout)

    def test_a_script_leaves_its_globals_to_the_session(self) -> None:
        self.write("job.lua", "numbers = sc:range(1, 5)")
        self.assertEqual(self.sparkl("-i", "job.lua", stdin="numbers:count()").stdout, "5\n")

    def test_help(self) -> None:
        join = self.sparkl(stdin="help(sc:range(1, 2).join)").stdout
        self.assertRegex(join, r"(?s)^rdd:join\(other.*-->")
        self.assertEqual(self.sparkl(stdin="help('join')").stdout, join)
        self.assertIn("sparkl.split(", self.sparkl(stdin="help(sparkl.split)").stdout)
        self.assertIn("reduceByKey", self.sparkl(stdin="help('reducebykye')").stdout)
        self.assertRegex(self.sparkl(stdin="help()").stdout, r"(?s)textFile.*reduceByKey|reduceByKey.*textFile")


class OnATerminal(ShellTest):
    def test_a_session(self) -> None:
        terminal = self.repl()
        self.assertEqual(terminal.enter("local function square(x)", CONTINUATION), "")
        self.assertEqual(terminal.enter("return x * x end"), "")
        self.assertIn("nil value", terminal.enter("square()"))
        self.assertEqual(terminal.enter("sc:range(1, 3):map(square):collect()"), "{1, 4, 9}")
        terminal.type(CTRL_D)
        self.assertEqual(terminal.finish(), 0)
        self.assertFalse(terminal.is_editing())

    def test_a_pasted_block_with_tabs(self) -> None:
        block = "local r = sc:range(1, 4)\r\t:filter(function(x)\r\t\treturn\tx > 2\r\tend)\rr:collect()"
        terminal = self.repl()
        terminal.type(block + "\r")
        terminal.wait(lambda: "{3, 4}" in terminal.text())

    def test_a_paste_larger_than_the_terminals_buffer(self) -> None:
        terminal = self.repl()
        terminal.type("total = 0\r" + "".join(f"total = total + {n} -- {'.' * 50}\r" for n in range(101)) + "-total\r")
        terminal.wait(lambda: b"-5050" in terminal.raw)

    def test_sigterm_at_the_prompt_restores_the_terminal(self) -> None:
        terminal = self.repl()
        terminal.enter("kept = sc:range(1, 3):checkpoint() kept:count()")
        terminal.process.send_signal(signal.SIGTERM)
        self.assertEqual((terminal.finish(), terminal.is_editing(), list(self.scratch.iterdir())), (143, False, []))

    def test_editing_moves_by_characters_in_any_locale(self) -> None:
        self.environment["LC_ALL"] = "C"
        self.assertEqual(self.repl().enter(f"'日本é'{LEFT * 3}x"), '"日x本é"')

    def test_history_lasts_between_runs_and_can_be_searched(self) -> None:
        first = self.repl()
        first.enter("'café' ..", CONTINUATION)
        first.enter("'s'")
        first.enter("6 * 7")
        second = self.repl()
        self.assertEqual(second.enter(UP), "42")
        second.type(CTRL_R + "caf\r")
        second.wait(lambda: '"cafés"' in second.text())

    def complete(self, terminal: Terminal, typed: str, expected: str) -> None:
        terminal.type(typed + "\t")
        terminal.wait(lambda: terminal.current_line() == f"{PROMPT} {expected}")
        terminal.type(CTRL_U)
        terminal.wait_for_prompt()

    def test_completion(self) -> None:
        self.write("data/räksmörgås [1].txt", "")
        terminal = self.repl()
        terminal.enter("local numbers, config = sc:range(1, 3), { limits = { upper = 1 } }")
        self.complete(terminal, "x = numb", "x = numbers")
        self.complete(terminal, "numbers:reduceB", "numbers:reduceByKey")
        self.complete(terminal, "sc:textFile('x'):flatMapT", "sc:textFile('x'):flatMapToPair")
        self.complete(terminal, "sc:paral", "sc:parallelize")
        self.complete(terminal, "1 ..config.limits.u", "1 ..config.limits.upper")
        self.complete(terminal, "f('a', \"da", "f('a', \"data/")
        self.complete(terminal, "'data/räksmörgås [", "'data/räksmörgås [1].txt")
        terminal.type("numbers:saveAs\t")
        terminal.wait(lambda: "saveAsCsvFile" in terminal.text() and "saveAsTextFile" in terminal.text())

    def test_control_characters_in_data_are_escaped(self) -> None:
        terminal = self.repl()
        terminal.enter(r"evil = '\27]0;title\7\u{9b}2J'")
        for code in ("evil", "{[evil] = evil}", "evil .. '\\nx'", "sc:parallelize({evil}):show()", "error(evil)"):
            self.assertIn(r"\x1B]0;title\x07\u{9B}2J", terminal.enter(code))
        self.assertIn("title", terminal.enter("sc:parallelize({evil}):map(function(s) error(s) end):count()"))
        self.assertNotIn(b"\x1b]", terminal.raw)

    def test_show_fits_the_terminal(self) -> None:
        shown = self.repl(columns=60).enter("sc:parallelize({('語'):rep(99)}):show()")
        self.assertEqual(shown.splitlines()[2], "語" * 29 + "…")

    def test_ctrl_c_is_not_lost_between_two_keys(self) -> None:
        terminal = self.repl()
        for _ in range(10):
            row = terminal.screen.cursor.y
            terminal.type("x" * 60)
            terminal.wait(lambda: "x" in terminal.current_line())
            terminal.process.send_signal(signal.SIGINT)
            terminal.wait(lambda row=row: terminal.screen.cursor.y > row and terminal.is_editing())
            terminal.enter(CTRL_U)
        self.assertEqual(terminal.enter("1 + 1"), "2")

    def test_ctrl_c_drops_the_statement_being_typed(self) -> None:
        terminal = self.repl()
        terminal.enter("if true then", CONTINUATION)
        terminal.type("x = 1")
        terminal.wait(lambda: terminal.current_line().endswith("x = 1"))
        terminal.type(CTRL_C)
        terminal.wait_for_prompt()
        self.assertEqual(terminal.enter("x"), "nil")

    def test_ctrl_c_stops_endless_loops_and_keeps_the_cache(self) -> None:
        for jit in ("off", "always"):
            with self.subTest(jit):
                terminal = self.repl("--jit", jit)
                terminal.enter("local kept = sc:range(1, 4):map(function(x) io.write('computed') return x end):cache()")
                self.assertIn("computed", terminal.enter("kept:count()"))
                self.interrupt(
                    terminal, "kept:map(function(x) while x > 0 do x = x | 1 end return x end):sum()", "tasks"
                )
                self.interrupt(terminal, "print(('spin'):upper()) while true do end", "SPIN")
                self.assertEqual(terminal.enter("kept:sum()"), "10")

    def interrupt(self, terminal: Terminal, code: str, sign_of_running: str) -> None:
        row = terminal.screen.cursor.y
        terminal.type(code + "\r")
        terminal.wait(lambda: sign_of_running in terminal.text(row + 1))
        terminal.type(CTRL_C)
        terminal.wait_for_prompt(row)
        self.assertIn("interrupted", terminal.text(row + 1))
        self.assertNotIn("tasks", terminal.text(row + 1))
