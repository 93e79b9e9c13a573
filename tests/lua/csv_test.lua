local t = require("harness")

local function rows(text, options) return sc:csvFile(t.path("t.csv", text), options):collect() end

--- The cells of a column of a type.
local function column(kind, cells, options)
  options = options or {}
  options.types = { x = kind }
  local separator = options.separator or ","
  local text = ('id%sx\n0%s"%s"\n'):format(separator, separator, table.concat(cells, ('"\n0%s"'):format(separator)))
  return sc:csvFile(t.path("t.csv", text), options):map(function(row) return row.x end):collect()
end

t.test("quotes, line ends and empty cells", function()
  t.equal(rows('a,b\n"x,""y""","1\r\n2"\n,""\n5" disk, "q" \n'),
    { { a = 'x,"y"', b = "1\r\n2" }, { a = "", b = "" }, { a = '5" disk', b = "q" } })
  t.equal(rows(""), {})
  t.equal(rows("\n\n"), {})
  t.equal(rows("a,b"), {})
end)

t.test("a header that comes again is not taken for a row", function()
  local file = "id,name\r\n1,Ann\r\n"
  for _, joined in ipairs({ file:rep(2), ("\xEF\xBB\xBF" .. file):rep(2) }) do
    for _, splitSize in ipairs({ 5, 1000 }) do
      t.raises(function() rows(joined, { splitSize = splitSize }) end, "t.csv:3", "repeats the header")
      t.equal(#rows(joined, { splitSize = splitSize, onError = "skip" }), 2)
    end
  end
  t.equal(rows("a,b\na,b\n", { header = true }), { { a = "a", b = "b" } })
  t.equal(rows("word\nword\n"), { { word = "word" } })
end)

t.test("the ways that people save a table give the same rows", function()
  for _, text in ipairs({
    "id,name\n1,Ann\n2,Bo\n",
    "\xEF\xBB\xBFid;name\r\n1;Ann\r\n2;Bo",
    "id\tname\r1\tAnn\r2\tBo\r",
    "id|name\n\n1|Ann\n|\n  \n2|Bo\n\n",
    "sep=;\nid;name\n1;Ann\n2;Bo\n",
    ' id ," name"\n1,Ann\n2,Bo\n',
    'id, name\n1, Ann\n2,"Bo"\n',
    "id, name\n1,Ann\n2,Bo\n",
    'id, name\n1, Ann\n2, "Bo"\n',
    "id,name,,\n1,Ann,,\n2,Bo\n",
    "id,name\n1,Ann,\n2,Bo,\n",
    ",id,name\n,1,Ann\n,2,Bo\n",
    "Staff\nid,name\n1,Ann\n2,Bo\n",
    "Staff;\nAs of today;\n;\nid;name\n1;Ann\n2;Bo\n",
    "Staff, all sites\nid;name\n1;Ann\n2;Bo\n",
    "Staff, all sites\n\nid,name\n1,Ann\n2,Bo\n",
    "# made by a,b,c\nid,name\n1,Ann\n2,Bo\n",
  }) do
    t.equal(rows(text), { { id = "1", name = "Ann" }, { id = "2", name = "Bo" } }, text)
  end
end)

t.test("comments are skipped on request, whatever they hold", function()
  local text = '# a;"b\n#\n\nid\tname\n#1\t"x\n"#2"\t"Bo\n#b"\n3\t#c\n# end'
  t.equal(rows(text, { comment = "#" }), { { id = "#2", name = "Bo\n#b" }, { id = "3", name = "#c" } })
  t.raises(function() rows("# Readings\n#\na\t1\nb\t2\n", { header = false }) end, "t.csv:3", 'comment = "#"')
  t.equal(rows("#\n1\n2\n"), { { ["#"] = "1" }, { ["#"] = "2" } })
  t.raises(function() rows("a", { comment = "//" }) end, "one visible ASCII character")
end)

t.test("columns can be given names", function()
  local options = { header = false, columns = { "n", "char" }, types = { n = "integer" } }
  t.equal(rows("65;A\n66;B\n", options), { { n = 65, char = "A" }, { n = 66, char = "B" } })
  t.raises(function() rows("65;A;x\n", options) end, "t.csv:1", "2 names", "3 columns")
  t.raises(function() rows("65\n", options) end, "2 names")
  options.header = true
  t.equal(rows("Code point,\n65,A\n", options), { { n = 65, char = "A" } })
  options.header = nil
  t.raises(function() rows("65;A\n", options) end, "header = false")
end)

t.test("a header is not mistaken for a title", function()
  t.equal(rows(",name\n0,Ann\n1,Bo\n"), { { column1 = "0", name = "Ann" }, { column1 = "1", name = "Bo" } })
  t.equal(rows("name\nAnn\nLee; Bo\nCy\n"), { { name = "Ann" }, { name = "Lee; Bo" }, { name = "Cy" } })
  t.raises(function() rows("a,b\nx,y,z\nu,v,w\n") end, "t.csv:2", "3 fields")
  t.raises(function() rows("name\nLee, Bo\nKim, Al\nNg, Jo\n") end, "t.csv:2", "`skip`")
  t.equal(rows("Staff\nid, name\n1, Ann\n"), { { id = "1", name = "Ann" } })
  t.raises(function() rows("price\n1,5\n2,5\n") end, "t.csv:2", "2 fields")
end)

t.test("options say what cannot be found", function()
  t.raises(function() rows("a,b;c\n1,2;3\n") end, "t.csv", "separator")
  t.equal(rows("a,b;c\n1,2;3\n", { separator = ";" }), { { ["a,b"] = "1,2", c = "3" } })
  t.equal(rows("x,y\na,b\n1,2\n", { skip = 1 }), { { a = "1", b = "2" } })
  t.equal(rows("a,1\nb,\n", { header = false, types = { [2] = "integer" } }), { { "a", 1 }, { "b" } })
  t.raises(function() rows("a", { separator = "::" }) end, "one ASCII character")
  t.raises(function() rows("a", { seperator = ";" }) end, "separator")
end)

t.test("repeated names lose nothing, and each file has its own header", function()
  t.equal(rows("a,a,b,a\n1,2,3,4\n"), { { a = "1", a_2 = "2", b = "3", a_3 = "4" } })
  t.equal(sc:csvFile({ t.path("a", "x,y\n1,2\n"), t.path("b", "y;x\n3;4\n") }):collect(),
    { { x = "1", y = "2" }, { x = "4", y = "3" } })
end)

t.test("a header longer than the head that is read first", function()
  local names = {}
  for i = 1, 30000 do names[i] = "measure_" .. i end
  local text = table.concat(names, ";") .. "\n" .. ("1;"):rep(29999) .. "2\n"
  t.equal(sc:csvFile(t.path("wide.csv", text), 2):map(function(row) return row.measure_30000 end):collect(), { "2" })
end)

t.test("a bad row is an error with its line, or is skipped and counted", function()
  local text = 'a,b\n"1\n",2\n3\n"4"x,5\n6,7\n8,"9'
  t.raises(function() rows(text) end, "t.csv:4", "1 field,", "has 2")
  t.raises(function() rows('a,b\n1,2\n"4"x,5\n') end, "t.csv:3", "closing quote")
  t.equal(rows(text, { onError = "skip" }), { { a = "1\n", b = "2" }, { a = "6", b = "7" } })
  local script = ("sc:csvFile(%q, {onError = 'skip'}):count()"):format(t.path("t.csv", text))
  t.contains(t.shell(("%s -e %s 2>&1"):format(t.program, t.quote(script))), "skipped 3 bad records")
end)

t.test("first does not read as far as a bad row", function()
  t.equal(sc:csvFile(t.path("t.csv", "a,b\n1,2\n3,4\n5\n")):first(), { a = "1", b = "2" })
end)

t.test("a quote that is never closed cannot be skipped", function()
  t.raises(function() rows('a,b\n1,"2\n3,4\n5,6\n', { onError = "skip" }) end, "t.csv:2", "never closed")
  t.raises(function() rows('a,b\n1,"2\n' .. ("3,4\n"):rep(1100000), { splitSize = 1 << 30 }) end, "t.csv:2", "limit")
end)

t.test("a cut inside a long quoted cell that looks like rows", function()
  local cell = ("1,2\n"):rep(50000)
  t.equal(rows(('a,b\nx,"%s"\ny,z\n'):format(cell), { splitSize = 30000 }),
    { { a = "x", b = cell }, { a = "y", b = "z" } })
end)

t.test("numbers", function()
  t.equal(column("number", { "7", " -0.25 ", "+1e3", ".5", "1.234", "1,234,567.5", "(2)", "9007199254740993" }),
    { 7, -0.25, 1e3, 0.5, 1.234, 1234567.5, -2, 9007199254740993 })
  t.equal(column("number", { "2,5", "1.234,50", "1\u{a0}234", "1,234", "1.234" }), { 2.5, 1234.5, 1234, 1.234, 1234 })
  t.equal(column("number", { "2.5", "1,234", "12,34,567" }), { 2.5, 1234, 1234567 })
  t.equal(column("integer", { "007", "3.0", "1'000" }), { 7, 3, 1000 })
  for _, cell in ipairs({ "abc", "1.2.3", "12 34", "--1", "1e", "$5", "0x10", "." }) do
    t.raises(function() column("number", { cell }) end, "t.csv:2", 'column "x"', cell, "not a number")
  end
  t.raises(function() column("integer", { "1.5" }) end, "not an integer")
  t.raises(function() column("integer", { "9223372036854775808" }) end, "exactly")
end)

t.test("an ambiguous number names the option that settles it", function()
  t.raises(function() column("number", { "1", "1,234" }, { onError = "skip" }) end,
    "t.csv:3", '"x"', "1,234", "decimal")
  t.raises(function() column("number", { "1.234" }, { separator = ";" }) end, "decimal")
  t.raises(function() column("number", { "1.5", "1,5", "1.234" }) end, "t.csv:4", "decimal")
  t.raises(function() rows('a,b\n"1,5",1.200\n', { types = { "number", "number" } }) end, '"b"', "decimal")
  t.equal(column("number", { "1,234" }, { decimal = "," }), { 1.234 })
  t.equal(column("number", { "1,234" }, { decimal = "." }), { 1234 })
  t.raises(function() column("number", { "1,5" }, { decimal = "." }) end, "not a number")
end)

t.test("booleans, empty cells and unknown columns", function()
  t.equal(column("boolean", { "TRUE", "no", "1", "f" }), { true, false, true, false })
  t.raises(function() column("boolean", { "maybe" }) end, "maybe")
  t.equal(rows("a,b\n,x\n", { types = { a = "number" } }), { { b = "x" } })
  t.equal(rows("a,b\nNA,NA\n", { types = { a = "number" }, missing = { "NA" } }), { { b = "NA" } })
  t.raises(function() rows("a,b\n1,2\n", { types = { c = "number" } }) end, '"c"', '"a", "b"')
end)

t.test("dates", function()
  for _, cell in ipairs({ "2026-04-25", "2026/4/25", "20260425", "25/04/2026", "4/25/26", "25.4.2026", "25-Apr-26",
    "April 25th, 2026", "Sat, 25 Apr 2026", "2026-04-25 00:00:00" }) do
    t.equal(column("date", { cell }), { "2026-04-25" }, cell)
  end
  t.equal(column("date", { "4/25/2026 2:05 PM", "2026-04-25T00:00:00", "2026-04-25T01:02:03.50+0100" }),
    { "2026-04-25T14:05:00", "2026-04-25T00:00:00", "2026-04-25T01:02:03.50+01:00" })
  for _, cell in ipairs({ "2026-02-29", "31/31/2026", "46000", "2026-04-25 25:00", "soon" }) do
    t.raises(function() column("date", { cell }) end, cell, "not a date")
  end
end)

t.test("an ambiguous date follows its column, or names the option", function()
  t.raises(function() column("date", { "04/04/2026", "03/04/2026" }) end, "t.csv:3", '"x"', "03/04/2026", "dateOrder")
  t.equal(column("date", { "03/04/2026", "25/04/2026" }), { "2026-04-03", "2026-04-25" })
  t.equal(column("date", { "03/04/2026", "2026-01-02" }, { dateOrder = "MDY" }), { "2026-03-04", "2026-01-02" })
  t.raises(function() column("date", { "25/04/2026" }, { dateOrder = "MDY" }) end, "another order")
  t.raises(function() column("date", { "25/04/2026", "04/25/2026", "03/04/2026" }) end, "t.csv:4", "dateOrder")
end)

t.test("a first row that may be data is not taken for the header unasked", function()
  local function read(text, options) return sc:csvFile(t.path("t.csv", text), options):collect() end
  for _, text in ipairs({ "1,2\n3,4\n", "ann,30\nbo,40\n", "2026-04-03;a\n2026-04-04;b\n", "0.5\n0.7\n",
    "Ann,ann@example.org\nBo,bo@example.com\n", "https://example.org/a\nhttp://example.org/b\n" }) do
    t.raises(function() read(text, { onError = "skip" }) end, "t.csv:1", "header = false")
    t.equal({ #read(text, { header = false }), #read(text, { header = true }) }, { 2, 1 })
  end
  for _, header in ipairs({ "2020,2021,name", "place,1/22/20,1/23/20", ",0,1", '"1",b,c' }) do
    t.equal(#read(header .. "\n1,2,3\n"), 1, header)
  end
  for _, text in ipairs({ -- a name may well recur in its own column, or in the header
    "name,type\nname,type alias\ntype,type\n", "Email,Post,Post\nEmail,,Post\nEmail,Post,\n",
    "from,ann@example.org\nann@example.org,no\nbo@example.org,yes\n", "p@0.50,r@k\np@0.75,r@k\na,b\n",
  }) do
    t.equal(#read(text), 2, text)
  end
  local saved, out = { { ["1"] = "a", ["b\0"] = "c", ["a@example.org"] = "b@example.org" } }, t.path("out")
  sc:parallelize(saved):saveAsCsvFile(out)
  t.equal(sc:csvFile(out):collect(), saved)
end)

t.test("a file that is not text is refused", function()
  for _, text in ipairs({ "a\0,\0b\0\n\0001\0,\0002\0", "PAR1\21\0\nabc\0PAR1" }) do
    t.raises(function() sc:csvFile(t.path("t.csv", text)):collect() end, "t.csv:1", "UTF-16", "Parquet")
  end
end)

t.finish()
