-- What reaches a person's eyes: show, histogram bars, the pretty-printer, and the text helpers under them.
local draw = require("sparkl.draw")
local pretty = require("sparkl.pretty")
local t = require("harness")
local text = require("sparkl.text")

--- What a line of Lua prints.
---@param code string
---@return string
local function printed(code)
  local process <close> = assert(io.popen(t.program .. " " .. t.path("job.lua", code)))
  return process:read("a")
end

t.test("controls and malformed bytes become escapes, and good text stays", function()
  t.equal(text.printable("a\0\t\n\27\127é語"), [[a\x00\t\n\x1B\x7Fé語]])
  t.equal(text.printable("\u{9B}\u{202E}\xC3(\xC3\xA9\xA9\xED\xA0\x80"), [[\u{9B}\u{202E}\xC3(é\xA9\xED\xA0\x80]])
  t.equal(text.printableLines("a\r\n\tb"), "a\\r\n\tb")
end)

t.test("any bytes print as a literal that reads back the same", function()
  math.randomseed(1)
  for _ = 1, 2000 do
    local raw = ("."):rep(math.random(0, 8)):gsub(".", function() return string.char(math.random(0, 255)) end)
    local shown = pretty.inline(raw)
    assert(utf8.len(shown) and not shown:find("%c"), shown)
    t.equal(load("return " .. shown)(), raw)
  end
end)

t.test("text is measured and cut in columns", function()
  t.equal({ text.width("abc"), text.width("日本"), text.width("e\u{301}"), text.width("🙂") }, { 3, 4, 1, 2 })
  t.equal({ text.cut("abcd", 4), text.cut("abcde", 4), text.cut("日本語", 4), text.cut("日本語", 5) },
    { "abcd", "abc…", "日…", "日本…" })
  t.equal({ pretty.head("aéb", 2), pretty.head("aéb", 3) }, { "a", "aé" })
end)

t.test("text is laid out to a width", function()
  t.equal(text.wrap("aa bb cc\n\n  dd  ee unbreakable", 8), "aa bb cc\n\n  dd  ee\n  unbreakable")
  t.equal(text.grid({ "a", "b", "long", "c", "d" }, 12), "a  long  d\nb  c")
end)

t.test("quantities", function()
  t.equal({ text.count(999), text.count(999999), text.bytes(1536), text.duration(0.25), text.duration(119.7) },
    { "999", "1.0M", "1.5 KiB", "250 ms", "2 min 0 s" })
end)

t.test("values print as literals, with fields in order", function()
  t.equal(pretty.inline({ 1, 2.0, false, b = sparkl.null, a = {}, ["x y"] = 0.1 + 0.2, [9] = 0 / 0 }),
    '{1, 2.0, false, [9] = nan, a = {}, b = sparkl.null, ["x y"] = 0.30000000000000004}')
  t.equal(pretty.inline(setmetatable({}, { __tostring = function() return "mine" end })), "mine")
  t.equal(pretty.block({ list = { 100, 200, 300, 400, 500 }, n = 1 }, 24),
    "{\n  list = {\n    100, 200, 300, 400,\n    500,\n  },\n  n = 1,\n}")
end)

t.test("large, deep and cyclic values are cut short", function()
  local list, map, deep, cycle = {}, {}, {}, {}
  for i = 1, 10000 do list[i], map["k" .. 100000 + i] = i, list end
  for _ = 1, 10000 do deep = { deep } end
  cycle.self = cycle
  t.contains(pretty.inline(list), "39, 40, … 9960 more}")
  t.contains(pretty.inline(map), "{k100001 = {1, ", "k100002 = ")
  assert(#pretty.inline(map) < 3000)
  t.equal(pretty.inline(deep), "{{{{{{{…}}}}}}}")
  t.equal(pretty.inline(cycle), "{self = <cycle>}")
  t.contains(pretty.inline(("x"):rep(1000000)), '"… (1000000 bytes)')
end)

t.test("a table aligns wide characters, and numbers to the right", function()
  t.equal(draw.table({ { "東京", { n = 5 } }, { "Oslo\n", { n = 1000, tags = { "a" } } } }, true, 80), [[
key        n  tags
──────  ────  ─────
東京       5
Oslo\n  1000  {"a"}]])
end)

t.test("a table that is too wide loses text, and never digits", function()
  t.equal(draw.table({ { a = ("x"):rep(50), b = math.maxinteger } }, false, 36):match("[^\n]*$"),
    "xxxxxxxxxxxxxx…  9223372036854775807")
end)

t.test("show says whether there is more", function()
  t.equal(printed("sc:parallelize({false, true}):show(2)"), "value\n─────\nfalse\ntrue\n")
  t.equal(printed("sc:parallelize({true, false}):show(1)"), "value\n─────\ntrue\n(only the first 1)\n")
  t.equal(printed("sc:emptyRDD():show()"), "(no records)\n")
  t.raises(function() sc:range(1, 3):show(-1) end, "show", "at least 0")
end)

t.test("a histogram has bars in proportion, and edges that differ", function()
  t.equal(printed("sc:parallelize({1, 2, 2, 3, 19}):showHistogram({0, 5, 10, 20})"),
    " 0 –  5  4 " .. ("█"):rep(40) .. "\n 5 – 10  0\n10 – 20  1 " .. ("█"):rep(10) .. "\n")
  t.contains(draw.histogram({ 1.0000001, 1.0000002, 1.0000003 }, { 1, 1000000 }), "1.0000001 – 1.0000002        1 ▏")
end)

t.test("fields are shown in the order of their CSV file, and those that do not fit are counted", function()
  local rows = ("sc:csvFile(%q)"):format(t.path("t.csv", "Title\nz,m,a\n1,2,3\n"))
  t.equal(printed(rows .. ":show()"), "z  m  a\n─  ─  ─\n1  2  3\n")
  local grown = ":repartition(2):map(function(row) row.c, row.b = 4, 5 return row end)"
  t.equal(printed(rows .. grown .. ":checkpoint():show()"):match("[^\n]*"), "z  m  a  b  c")
  t.equal(printed(rows .. ":show(1, 5)"), "z  m\n─  ─\n1  2\n(and 1 more column, which a larger width shows)\n")
end)

t.finish()
