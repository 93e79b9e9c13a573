"""The page that --report writes: its content, and what Chromium makes of it."""

import html
import re

from support import ShellTest

HOSTILE = '</title></pre></text><script>document.title="owned"</script><img src=x onerror=alert(1)>'
JOB = f"""local numbers = sc:textFile("numbers", 4):map(tonumber):setName([[{HOSTILE}]]):cache()
local sums = numbers:map(function(x) return x % 3, x end):reduceByKey(function(a, b) return a + b end, 2)
for _ = 1, 3 do sums:count() end
numbers:filter(function(x) return os.getenv("HOME") and x end):checkpoint():count()
"""


def text_of(markup: str) -> str:
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def element(page: str, name: str) -> str:
    found = re.search(rf'<(\w+)[^>]* id="{name}".*?</\1>', page, re.DOTALL)
    assert found, f"the page has no #{name}"
    return found[0]


def stages_of(page: str) -> list[dict[str, str]]:
    head, *rows = (
        [text_of(cell) for cell in re.findall(r"<t[dh].*?</t[dh]>", row)]
        for row in element(page, "stages").split("<tr>")[1:]
    )
    return [dict(zip(head, row[:2] + row[3:], strict=True)) for row in rows]


class Report(ShellTest):
    def report(self, code: str, *options: str, status: int = 0) -> str:
        self.write("numbers", "".join(f"{n}\n" for n in range(100, 400)))
        self.write("job.lua", code)
        self.sparkl("--master", "local[2]", "--report", "out.html", *options, "job.lua", HOSTILE, status=status)
        return (self.folder / "out.html").read_text(encoding="utf-8")

    def test_chromium_shows_a_failed_job_and_keeps_users_text_as_text(self) -> None:
        self.report(JOB + "sums:map(function(_, n) error(arg[1]) end):count()", status=1)
        browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
        page = self.execute(
            *browser, "--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom", self.folder / "out.html"
        ).stdout
        self.assertNotRegex(page, r"<(script|img|link|iframe)\b")
        self.assertIn(f"job.lua {HOSTILE} failed", text_of(page))
        self.assertIn(HOSTILE, text_of(element(page, "failure")))
        self.assertRegex(element(page, "timeline"), r"worker 2")
        self.assertIn('class="task failed"', element(page, "timeline"))
        self.assertIn('class="edge"', page)

    def test_stages_are_added_up_by_line(self) -> None:
        page = self.report(JOB, "--jit", "always")
        shuffle, count, checkpoint = stages_of(page)
        self.assertEqual(
            [shuffle[name] for name in ("Stage", "Runs", "Tasks", "Records", "In", "Cache")],
            ["1 reduceByKey job.lua:2", "1", "4", "300", "1.2 KiB", "0/4"],
        )
        self.assertEqual([count[name] for name in ("Stage", "Runs", "Tasks")], ["2 count job.lua:3", "3", "6"])
        self.assertEqual([checkpoint[name] for name in ("Cache", "Checkpoint")], ["4/4", "4 written"])
        self.assertRegex(checkpoint["Local"], r"^\d+%$")
        self.assertEqual(element(page, "timeline").count("<rect"), 14)
        functions = text_of(element(page, "functions"))
        self.assertIn("map job.lua:2 compiles", functions)
        self.assertRegex(functions, r"filter job.lua:4 interpreted: .*os\b")

    def test_a_finding_names_the_function_that_does_not_compile(self) -> None:
        page = self.report("sc:range(1, 2):map(function(x) return os.execute('sleep 0.2') and x end):count()")
        self.assertRegex(text_of(element(page, "findings")), r"in the interpreter\. map job.lua:1 .*os\.execute")

    def test_it_is_written_without_a_job_and_after_os_exit(self) -> None:
        self.assertIn("exit status 3", text_of(element(self.report("os.exit(3)", status=3), "failure")))

    def test_it_does_not_overwrite_the_script(self) -> None:
        script = self.write("job.lua", "print(1)")
        self.sparkl("--report", "job.lua", status=2)
        self.assertEqual(script.read_text(), "print(1)")
