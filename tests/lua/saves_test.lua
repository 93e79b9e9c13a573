local t = require("harness")

local function list(folder) return (t.shell("LC_ALL=C ls -A " .. t.quote(folder)):gsub("\n", " ")) end

local function parent(path) return path:match("(.*)/") end

local function saved(method, rdd, options)
  local path = t.path("out")
  options = options or {}
  options.single = true
  rdd[method](rdd, path, options)
  return t.read(path)
end

local function csv(records, options) return saved("saveAsCsvFile", sc:parallelize(records, 3), options) end

local function script(code, after) return t.shell(("%s -e %s %s"):format(t.program, t.quote(code), after or "")) end

t.test("a folder has a part for each partition, and nothing is left beside it", function()
  local out = t.path("new/out")
  sc:range(1, 4, 1, 2):saveAsTextFile(out .. "/", { compression = "gzip" })
  t.equal(list(out), "_SUCCESS part-00000.gz part-00001.gz ")
  t.equal(list(parent(out)), "out ")
  t.equal(sc:textFile(out):collect(), { "1", "2", "3", "4" })
end)

t.test("text has pairs, tables and the shortest floats", function()
  local records = { "a", 1, 1.0, 0.1 + 0.2, 1e15, 1e300, -1 / 0, false, { 1, "\xE9" }, { x = 0 / 0 } }
  t.equal(saved("saveAsTextFile", sc:parallelize(records, 3)),
    'a\n1\n1.0\n0.30000000000000004\n1000000000000000.0\n1e+300\n-inf\nfalse\n[1,"\xE9"]\n{"x":nan}\n')
  local paired = sc:parallelize({ { "k", { 1 } } }):toPairs()
  t.equal(saved("saveAsTextFile", paired), "k\t[1]\n")
  t.equal(saved("saveAsJsonFile", paired), '["k",[1]]\n')
  t.equal(saved("saveAsCsvFile", paired, { columns = { "key", "value" } }), "key,value\nk,[1]\n")
end)

t.test("an empty RDD reads back as no records", function()
  for _, options in ipairs({ {}, { single = true }, { single = true, compression = "xz" } }) do
    local out = t.path("out")
    sc:emptyRDD():saveAsCsvFile(out, options)
    t.equal(sc:csvFile(out):collect(), {})
  end
end)

t.test("one file keeps the order of large and small parts", function()
  local sizes = { 2, 3 << 20, 0, 5, 2 << 20 }
  local rdd = sc:range(1, 5, 1, 5):filterMap(function(i) return sizes[i] > 0 and tostring(i):rep(sizes[i]) end)
  assert(saved("saveAsTextFile", rdd) == table.concat(rdd:collect(), "\n") .. "\n")
end)

t.test("an existing path is refused before anything is computed", function()
  local traced, calls = t.traced()
  local out = t.path("out", "mine")
  t.raises(function() sc:parallelize({ { a = 1 } }):map(traced):saveAsCsvFile(out) end, out, "overwrite")
  t.equal({ calls(), t.read(out) }, { 0, "mine" })
end)

t.test("a failed save leaves nothing, and a failed overwrite loses nothing", function()
  local failing = sc:range(1, 9, 1, 3):map(function(x) return assert(x < 9, "late") end)
  for _, single in ipairs({ false, true }) do
    local out = t.path("out")
    t.raises(function() failing:saveAsTextFile(out, { single = single }) end, "late")
    t.equal(list(parent(out)), "")
    sc:range(1, 2):saveAsTextFile(out, { single = single })
    t.raises(function() failing:saveAsTextFile(out, { single = single, overwrite = true }) end, "late")
    t.equal({ list(parent(out)), sc:textFile(out):collect() }, { "out ", { "1", "2" } })
  end
end)

t.test("overwrite replaces an output, even the job's own input, and keeps it private", function()
  local out = t.path("out")
  sc:range(1, 3, 1, 3):saveAsTextFile(out)
  t.shell("chmod 700 " .. t.quote(out))
  sc:textFile(out):map(function(line) return line .. "!" end):saveAsTextFile(out, { overwrite = true })
  t.equal({ list(out), t.read(out .. "/part-00000") }, { "_SUCCESS part-00000 ", "1!\n2!\n3!\n" })
  t.equal(t.shell("stat -c %a " .. t.quote(out)), "700\n")
  sc:range(7, 7):saveAsTextFile(out, { overwrite = true, single = true })
  t.equal({ list(parent(out)), t.read(out), (t.shell("stat -c %a " .. t.quote(out))) }, { "out ", "7\n", "600\n" })
end)

t.test("overwrite refuses a folder that holds anything else", function()
  local notes = t.path("notes.txt", "mine")
  t.raises(function() sc:range(1, 2):saveAsTextFile(parent(notes), { overwrite = true }) end, "notes.txt")
  local out = t.path("out")
  sc:range(1, 2):saveAsTextFile(out)
  os.rename(notes, out .. "/part-00000.notes")
  t.raises(function() sc:range(1, 2):saveAsTextFile(out, { overwrite = true }) end, "part-00000.notes")
  t.equal(t.read(out .. "/part-00000.notes"), "mine")
end)

t.test("a retried task writes its part again", function()
  t.withContext({ maxFailures = 2 }, function(sc)
    local out = t.path("out")
    sc:range(1, 100000, 1, 1):map(function(x)
      return assert(x < 100000 or sparkl.task().attempt > 1) and x
    end):saveAsTextFile(out)
    t.equal(sc:textFile(out):count(), 100000)
  end)
end)

t.test("standard output keeps its order with print, and a closed pipe is quiet", function()
  t.equal(script('print("a") sc:range(1, 3, 1, 3):saveAsTextFile("-") print("b")'), "a\n1\n2\n3\nb\n")
  local errors = t.path("errors")
  t.equal(script('sc:range(1, 1e10, 1, 1e5):saveAsTextFile("-")', "2>" .. t.quote(errors) .. " | head -1"), "1\n")
  t.equal(t.read(errors), "")
end)

t.test("a mistyped CSV column is an error that leaves nothing, and a rare one is not", function()
  local records = { { id = 1, amount = 5 }, {}, { id = 2 }, { id = 3, note = "late", amount = 6 } }
  for _, single in ipairs({ true, false }) do
    local out = t.path("out")
    local function save(names) sc:parallelize(records, 5):saveAsCsvFile(out, { columns = names, single = single }) end
    t.raises(function() save({ "id", "amuont" }) end, 'column "amuont"', 'did you mean "amount"')
    t.raises(function() save({ "ID", "amount" }) end, 'did you mean "id"')
    t.raises(function() save({ "key", "total" }) end, '"key", "total"', '"amount"')
    t.equal(list(parent(out)), "")
  end
  t.equal(csv(records, { columns = { "id", "note" } }), 'id,note\n1,\n,""\n2,\n3,late\n')
  t.equal(csv({ { id = 1 } }, { columns = { "id", "ids" } }), "id,ids\n1,\n")
  t.equal(csv({ { id = 1, sum = 2 }, { 3, 4 } }, { columns = { "id", "sums" } }), "id,sums\n1,\n3,4\n")
  t.equal(csv({ { a = 1, c = 2 } }, { columns = { "a", "b" } }), "a,b\n1,\n")
  t.equal(csv({}, { columns = { "id" } }), "id\n")
  local code = [[sc:range(1, 4, 1, 4):map(function(i) return { id = i, size = 0, late = i == 3 or nil } end)
    :saveAsCsvFile("-", { columns = { "id", %q } })]]
  t.equal({ script(code:format("sise"), "2>/dev/null") }, { "", 1 })
  t.equal(script(code:format("late"), "2>&1"), "id,late\n1,\n2,\n3,true\n4,\n")
  t.contains(script(code:format("error"), "2>&1"), 'no record has "error"', "id,error\n1,\n2,\n3,\n4,\n")
end)

t.test("a list fills CSV columns in order, however many holes it has", function()
  local columns, full = {}, {}
  for i = 1, 20 do columns[i], full[i] = "c" .. i, i end
  local row = "first" .. (","):rep(19) .. "last\n"
  local sparse = { "first", [20] = "last" }
  t.equal(csv({ sparse }, { columns = columns, header = false }), row)
  t.equal(csv({ full, sparse }):match("[^\n]*\n$"), row)
  t.equal(csv({ { "x", "y", n = 2 } }, { columns = { "a", "b" } }), "a,b\nx,y\n")
  t.raises(function() csv({ sparse }, { columns = { "a", "b" } }) end, "more items than there are columns")
end)

t.test("CSV columns", function()
  t.equal(csv({ { b = 1, a = "x" }, { b = 2.5 }, { a = { 1, 2 }, b = true } }), 'a,b\nx,1\n,2.5\n"[1,2]",true\n')
  t.equal(csv({ { b = 1, a = "x", c = 0 } }, { columns = { "b", "a" }, separator = ";" }), "b;a\n1;x\n")
  t.equal(csv({ { a = 1 } }, { header = false }), "1\n")
  t.equal(csv({ { "x", 1 }, { "y", 2 } }), "column1,column2\nx,1\ny,2\n")
  t.equal(csv({ { "x" }, { "y", 2 } }, { header = false }), "x\ny,2\n")
  t.raises(function() csv({ { "x" }, { "y", 2 } }) end, "more items than the first", "`columns`")
  t.raises(function() csv({ { a = 1 }, { a = 1, late = 2 } }) end, "late", "columns")
  t.raises(function() csv({ { 1, 2 } }, { columns = { "a" } }) end, "more items")
  local out = t.path("out")
  sc:parallelize({ { a = 1 } }, 2):saveAsCsvFile(out)
  t.equal({ t.read(out .. "/part-00000"), t.read(out .. "/part-00001") }, { "a\n", "a\n1\n" })
end)

t.test("CSV of records without field names reads back whole", function()
  local function again(rdd, options)
    local out = t.path("out")
    rdd:saveAsCsvFile(out, options)
    return sc:csvFile(out):collect()
  end
  for _, options in ipairs({ {}, { single = true }, { separator = ";" } }) do
    local lists = sc:parallelize({ { "a", 1 }, { "b", 2 } }, 3)
    t.equal(again(lists:toPairs(), options), { { key = "a", value = "1" }, { key = "b", value = "2" } })
    t.equal(again(lists, options), { { column1 = "a", column2 = "1" }, { column1 = "b", column2 = "2" } })
    t.equal(again(sc:parallelize({ "Lee, Bo", "", 3 }, 2), options),
      { { value = "Lee, Bo" }, { value = "" }, { value = "3" } })
    t.equal(again(sc:parallelize({ {}, { "x" } }, 2), options), { { column1 = "" }, { column1 = "x" } })
    t.equal(again(sc:emptyRDD():toPairs(), options), {})
  end
end)

t.test("CSV text stays text", function()
  local cells = { "=1+1", "'=x", "@a", "-", "-5", "+1.5", -5, "'quoted", "\tx", 'a"b', "x;=1", "" }
  t.equal(csv(cells, { header = false }),
    "'=1+1\n''=x\n'@a\n'-\n-5\n+1.5\n-5\n'quoted\n\"'\tx\"\n\"a\"\"b\"\n\"x;=1\"\n\"\"\n")
  t.equal(csv({ { ["=h"] = "=1" } }), "'=h\n'=1\n")
  t.equal(csv({ "=1" }, { escapeFormulas = false }), "value\n=1\n")
  t.equal(sc:csvFile(t.path("t.csv", "a\n'=1\n"), { escapeFormulas = false }):collect(), { { a = "'=1" } })
end)

t.test("pipe streams both ways, and a command may stop reading", function()
  local numbers = sc:range(1, 200000, 1, 2)
  t.equal(numbers:pipe("cat"):map(tonumber):sum(), numbers:sum())
  t.equal(numbers:pipe("head -1"):collect(), { "1", "100001" })
  t.equal(numbers:pipe("yes"):take(2), { "y", "y" })
  t.equal(sc:parallelize({ { "k", 1 } }, 1):toPairs():pipe("cat; printf end"):collect(), { "k\t1", "end" })
  t.raises(function() numbers:pipe("exit 3"):count() end, "exit 3", "status 3")
  t.raises(function() numbers:map(function() error("upstream") end):pipe("cat"):count() end, "upstream")
end)

t.finish()
