--- Contexts, the sources in memory, and what a wrong call says.
local t = require("harness")

local function add(a, b) return a + b end

---@return string site of the line after the caller's
local function nextLine() return "context_test.lua:" .. debug.getinfo(2, "l").currentline + 1 .. ":" end

t.test("parallelize slices a list evenly and in order", function()
  for size = 0, 9 do
    for n = 1, 5 do
      local list, wanted = {}, {}
      for i = 1, size do list[i] = i end
      for i = 1, n do wanted[i] = table.move(list, (i - 1) * size // n + 1, i * size // n, 1, {}) end
      t.equal(sc:parallelize(list, n):glom():collect(), wanted)
    end
  end
end)

t.test("parallelize copies every kind of value", function()
  local function values()
    return {
      false, true, 0, -0.0, 1.0, math.mininteger, math.huge, "", "\0\255", sparkl.null, {}, { 1, nil, 3 }, { a = {} },
    }
  end
  local list = values()
  local rdd = sc:parallelize(list, 3)
  list[1], list[#list].a = "changed", nil
  t.equal(rdd:collect(), values())
end)

t.test("parallelize refuses what is not a list of records", function()
  t.raises(function() sc:parallelize({ 1, nil, 3 }) end, "item 2 is nil")
  t.raises(function() sc:parallelize({ 1, name = "x" }) end, 'the key "name"')
  t.raises(function() sc:parallelize({ [0] = 1, 2 }) end, "the key 0")
  t.raises(function() sc:parallelize("abc") end, 'must be a list, not "abc"')
  t.raises(function() sc:parallelize({ 1, { run = print } }) end, "position 2", ".run", "function")
  t.raises(function() sc:parallelize({ 1 }, 0) end, "at least 1")
end)

t.test("parallelize reads a proxy through its metamethods", function()
  local squares = setmetatable({}, { __len = function() return 3 end, __index = function(_, i) return i * i end })
  t.equal(sc:parallelize(squares):collect(), { 1, 4, 9 })
end)

t.test("range visits what a for loop does", function()
  local least, most = math.mininteger, math.maxinteger
  local loops = {
    { 1, 0, 1 }, { 5, 5, 1 }, { 1, 10, 3 }, { 10, 1, -4 }, { 1, 10, -1 }, { most - 2, most, 1 },
    { least + 2, least, -1 }, { least, most, most }, { most, least, least },
  }
  for _, loop in ipairs(loops) do
    local wanted = {}
    for i = loop[1], loop[2], loop[3] do wanted[#wanted + 1] = i end
    for n = 1, 4 do t.equal(sc:range(loop[1], loop[2], loop[3], n):collect(), wanted) end
  end
  t.equal(sc:range(1, 1e3):count(), 1000)
  t.raises(function() sc:range(1, 2, 0) end, "step")
  t.raises(function() sc:range(1, 2.5) end, "must be an integer, not 2.5")
  t.raises(function() sc:range(10) end, "the last number")
end)

t.test("an RDD without partitions works with every kind of operation", function()
  local empty = sc:emptyRDD()
  t.equal({ empty:getNumPartitions(), empty:count(), empty:sum(), empty:isEmpty() }, { 0, 0, 0, true })
  t.equal({ empty:fold(0, add), empty:treeAggregate(0, add, add), empty:countApproxDistinct() }, { 0, 0, 0 })
  t.equal({ empty:take(2), empty:takeSample(true, 2), empty:collectAsMap() }, { {}, {}, {} })
  local some = sc:range(1, 3)
  local derived = {
    empty:glom(), empty:coalesce(2), empty:zipWithIndex(), empty:zip(empty), empty:cartesian(some),
    some:cartesian(empty), empty:distinct(), empty:reduceByKey(add), empty:sortByKey(),
    empty:repartition(2), empty:cache():checkpoint(),
  }
  for _, rdd in ipairs(derived) do t.equal(rdd:collect(), {}, rdd:name()) end
  t.equal(empty:toLocalIterator()(), nil)
end)

t.test("a union has each parent's partitions, and pairs if any has", function()
  local union = sc:union({ sc:range(1, 2, 1, 2), sc:emptyRDD(), sc:range(3, 4, 1, 1) })
  t.equal(union:glom():collect(), { { 1 }, { 2 }, { 3, 4 } })
  t.equal(union:dependencies()[3].kind, "Range")
  local mixed = sc:parallelize({ { "a", 1 } }):union(sc:range(2, 2):keyBy(tostring), sc:emptyRDD())
  t.equal(mixed:map(function(key, value) return key .. value end):collect(), { "a1", "22" })
  t.raises(function() union:union({ 1 }) end, "must be an RDD, not a table")
  t.raises(function() sc:union(union) end, "must be a list, not an RDD")
end)

t.test("a union keeps a partitioner that all its parents have", function()
  local keyed = sc:range(1, 20):map(function(x) return x % 5, x end):reduceByKey(add, 3)
  local union = keyed
  for _ = 1, 3000 do union = union:union(keyed) end
  t.equal({ union:getNumPartitions(), union:partitioner() == keyed:partitioner() }, { 3, true })
  t.equal(union:reduceByKey(add):values():sum(), 210 * 3001)
  t.equal(#sc:lastJob().stages, 2)
  t.equal(keyed:union(keyed:partitionBy(2)):partitioner(), nil)
end)

t.test("a source reads each split in a task", function()
  local splits = { { from = 1, to = 2 }, { from = 3, to = 2 }, { from = 7, to = 7 } }
  local function read(split)
    local i = split.from - 1
    return function()
      i = i + 1
      return i <= split.to and i or nil
    end
  end
  t.equal(sc:source({ splits = splits, read = read }):glom():collect(), { { 1, 2 }, {}, { 7 } })
  t.equal(sc:source({ splits = {}, read = read }):getNumPartitions(), 0)
  t.equal(sc:source({ splits = { { a = 1 } }, read = pairs, pairs = true }):collectAsMap(), { a = 1 })
  local placed = sc:source({ splits = { 1, 2 }, read = read, locations = function(n) return n == 2 and "b" or nil end })
  t.equal({ placed:preferredLocations(1), placed:preferredLocations(2) }, { {}, { "b" } })
  t.raises(function() sc:source({ split = {}, read = read }) end, 'did you mean "splits"')
  t.raises(function() sc:source({ splits = {} }) end, "read must be a function")
end)

t.test("runJob gives a result for each partition asked for, in that order", function()
  local rdd = sc:range(1, 3, 1, 4)
  local function head(items) return items() end
  t.equal(sc:runJob(rdd, head), { nil, 1, 2, 3 })
  t.equal(sc:runJob(rdd, head, { 4, 2, 4 }), { 3, 1, 3 })
  t.equal(sc:runJob(rdd, head, {}), {})
  t.equal(sc:runJob(rdd:keyBy(tostring), function(items) return { items() } end, { 2 }), { { "1", 1 } })
  t.raises(function() sc:runJob(rdd, head, { 0 }) end, "no partition 0", "count from 1")
end)

t.test("lastJob names the action, and keeps a failure", function()
  t.withContext({}, function(sc)
    t.equal(sc:lastJob(), nil)
    local site = nextLine()
    sc:range(1, 10, 1, 3):mean()
    local job = sc:lastJob()
    t.equal({ job.name, #job.stages, job.stages[1].records, #job.stages[1].attempts }, { "mean", 1, 10, 3 })
    t.contains(job.site .. ":", site)
    t.raises(function() sc:range(1, 1):foreach(function(_) error("boom") end) end, "boom")
    t.contains(sc:lastJob().error, "boom")
  end)
end)

t.test("a wrong call names the script's line and the operation", function()
  local rdd = sc:range(1, 3)
  local site = nextLine()
  local function tailCall() return rdd:take("5") end
  t.raises(tailCall, site .. ' take: n must be an integer, not "5"')
  site = nextLine()
  t.raises(function() rdd:reduceByKeys(add) end, site, 'no method "reduceByKeys"; did you mean "reduceByKey"?')
  t.raises(function() rdd:flat_map(add) end, 'did you mean "flatMap"?')
  t.raises(function() sc:paralellize({}) end, 'did you mean "parallelize"?')
  t.raises(function() rdd.map(tostring) end, "write :map(...)")
  t.raises(function() sc.range(1, 3) end, "write :range(...)")
  site = nextLine()
  t.raises(function() rdd:map(add) end, site, "toPairs")
end)

t.test("an argument that a method would ignore is refused", function()
  local rdd = sc:range(1, 3)
  t.raises(function() rdd:count(math.abs) end, "count: it takes no arguments", "filter")
  t.raises(function() rdd:cache("DISK_ONLY") end, "cache: it takes no arguments")
  t.raises(function() rdd:zipWithIndex(0) end, "no arguments")
  t.raises(function() rdd:reduce(add, 100) end, "at most 1 argument,", "argument 2")
  t.raises(function() rdd:top(1, nil, false) end, "at most 2 arguments", "argument 3")
  t.equal(rdd:map(assert(math.abs, "why")):setName(("a b"):gsub(" ", "_")):name(nil), "a_b")
  t.equal(rdd:mapPartitions(function(items) return items end, true):unpersist(true):count(), 3)
end)

t.test("a method of another library is answered with the one that does its work", function()
  t.raises(function() sc:range(1, 3):limit(1) end, 'did you mean "take"?')
  t.raises(function() sc:range(1, 3):orderBy(math.abs) end, 'did you mean "sortBy"?')
end)

t.test("each call of a chain has its own line", function()
  local first = debug.getinfo(1, "l").currentline + 1
  local rdd = sc:range(1, 3)
    :union(sc:range(1, 3)
      :union(sc:emptyRDD()))
    :map(function(x)
      return x
    end)
  local lines = {}
  for line in rdd:toDebugString():gmatch("lua:(%d+)") do lines[#lines + 1] = line - first end
  t.equal(lines, { 3, 1, 0, 2, 1, 2 })
end)

t.test("a script's globals do not disturb the library", function()
  local script = t.path("globals.lua", [[
    local print, pcall = print, pcall
    type, pairs, ipairs, select, next, require, table, math, error, setmetatable = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
    local keyed = sc:range(1, 4):keyBy(function(x) return x % 2 end):partitionBy(sparkl.Partitioner(1, function(_)
      return 1
    end))
    print(keyed:groupByKey({stream = true}):keys():sum(), keyed:topByKey(1, function(x) return -x end):count())
    print(pcall(function() return keyed:tak(1) end))]])
  t.contains(t.shell(t.quote(t.program) .. " " .. t.quote(script)), "1\t2\n", 'did you mean "take"')
end)

t.test("an RDD does not pass for an empty table", function()
  local rdd = sc:range(1, 3)
  t.raises(function() return ipairs(rdd)(rdd, 0) end, "not a Lua table", ":collect()")
  t.raises(function() return pairs(rdd) end, "not a Lua table")
  t.raises(function() return rdd() end, ":toLocalIterator()")
  t.raises(function() return rdd:map(rdd) end, "must be a function, not an RDD")
  t.raises(function() return #rdd end, ":count()")
end)

t.test("a function of partitions may have no parameter that is always nil", function()
  local rdd = sc:range(1, 3)
  t.raises(function() rdd:mapPartitions(function(_, items) return items end) end, "has 2 parameters")
  t.raises(function() rdd:foreachPartition(function(_, _) end) end, "only an iterator")
  t.raises(function() rdd:zipPartitions(rdd, function(_, _, items) return items end) end, "for each RDD")
end)

t.test("a callable table is a function", function()
  local double = setmetatable({ by = 2 }, { __call = function(self, x) return self.by * x end })
  t.equal(sc:range(1, 2):map(double):collect(), { 2, 4 })
end)

t.test("a context takes options, and refuses unknown ones", function()
  t.withContext({ master = "local[3]", parallelism = 5, memory = 64e6 }, function(sc)
    t.equal({ sc:defaultParallelism(), tostring(sc) }, { 5, "sparkl context on local[3]" })
  end)
  t.raises(function() sparkl.context({ mastre = "local" }) end, "mastre", "master")
  t.raises(function() sparkl.context({ memory = {} }) end, "memory")
end)

t.test("contexts do not mix", function()
  t.withContext({}, function(other)
    local foreign, shared = other:range(1, 3), other:broadcast(1)
    t.raises(function() sc:range(1, 3):union(foreign) end, "another context")
    t.raises(function() sc:runJob(foreign, tostring) end, "another context")
    t.raises(function() sc:range(1, 3):map(function(_) return shared.value end) end, "context")
  end)
end)

t.test("what a stopped context made raises an error", function()
  local other = sparkl.context()
  local sorted = other:range(1, 9):keyBy(tostring):sortByKey():cache()
  local partitioner, iterator = sorted:partitioner(), sorted:toLocalIterator()
  local begun = other:range(1, 2, 1, 1):toLocalIterator()
  t.equal({ sorted:count(), begun() }, { 9, 1 })
  other:stop()
  other:stop()
  t.raises(function() sorted:count() end, "stopped")
  t.raises(function() other:range(1, 2) end, "stopped")
  t.raises(function() sc:parallelize({}):partitionBy(partitioner) end, "stopped")
  t.raises(iterator, "stopped")
  t.raises(begun, "stopped")
  t.equal(tostring(sorted), "RDD of a stopped context")
end)

t.test("actions run in coroutines", function()
  local counts = coroutine.wrap(function()
    for n = 1, 2 do coroutine.yield(sc:range(1, n):count()) end
  end)
  t.equal({ counts(), counts() }, { 1, 2 })
end)

t.finish()
