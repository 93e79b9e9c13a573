-- The rules of the operations by key, on small inputs. spill_test.lua checks their answers at size.
local t = require("harness")

local function add(a, b) return a + b end
local function pairsOf(list, partitions) return sc:parallelize(list, partitions):toPairs() end
local function modulo(count, divisor) return sc:range(1, count, 1, 3):map(function(i) return i % divisor, i end) end
local function sizes(rdd) return rdd:glom():map(function(part) return #part end):collect() end

local function dependencyKinds(rdd)
  local kinds = {}
  for i, dependency in ipairs(rdd:dependencies()) do kinds[i] = dependency.kind end
  return kinds
end

t.test("equal keys are one key, which keeps its first form", function()
  local long = ("x"):rep(40)
  local keys = { 1.0, 1, -0.0, 0, 0 / 0, -(0 / 0), "1", { 1, long }, { 1.0, long }, long, false, (1 << 53) + 1, 2 ^ 53 }
  local counted = sc:parallelize(keys, 5):map(function(key) return key, 1 end):reduceByKey(add, 3)
  t.sameItems(counted:collect(), {
    { 1.0, 2 }, { -0.0, 2 }, { 0 / 0, 2 }, { "1", 1 }, { { 1, long }, 2 }, { long, 1 }, { false, 1 },
    { (1 << 53) + 1, 1 }, { 2 ^ 53, 1 },
  })
end)

t.test("reduceByKey is one shuffle of its parent", function()
  local parent = modulo(9, 3)
  local dependencies = parent:reduceByKey(add):dependencies()
  t.equal({ #dependencies, dependencies[1].kind, dependencies[1].rdd:id() }, { 1, "Shuffle", parent:id() })
end)

t.test("a parent that is partitioned right is not shuffled", function()
  local placed = modulo(30, 5):partitionBy(4)
  t.equal(placed:partitionBy(4):id(), placed:id())
  t.equal(dependencyKinds(placed:reduceByKey(add)), { "OneToOne" })
  t.equal(dependencyKinds(placed:groupByKey(4)), { "OneToOne" })
  t.equal(dependencyKinds(placed:repartitionAndSortWithinPartitions()), { "OneToOne" })
  t.equal(dependencyKinds(placed:reduceByKey(add, 3)), { "Shuffle" })
  t.equal(dependencyKinds(modulo(9, 3):join(placed)), { "Shuffle", "OneToOne" })
  local counts = placed:aggregateByKey(0, function(n, _) return n + 1 end, add)
  t.equal(counts:collectAsMap(), { [0] = 6, 6, 6, 6, 6 })
end)

t.test("the default is the parents' widest partitioner", function()
  local joined = modulo(9, 3):partitionBy(2):join(modulo(9, 3):partitionBy(7))
  t.equal(joined:partitioner() == sparkl.HashPartitioner(7), true)
  t.equal(joined:partitioner():numPartitions(), 7)
end)

t.test("a range partitioner is lazy, and makes even ranges", function()
  local trace, calls = t.traced()
  sparkl.RangePartitioner(2, sc:range(1, 5):map(trace):map(function(i) return i, i end))
  t.equal(calls(), 0)
  local numbers = sc:range(1, 40000, 1, 5):map(function(i) return i * 7919 % 40000, i end)
  for _, ascending in ipairs({ true, false }) do
    local byRange = sparkl.RangePartitioner(4, numbers, ascending)
    for _, size in ipairs(sizes(numbers:partitionBy(byRange))) do t.near(size, 10000, 2000) end
    local sorted = numbers:sortByKey(ascending, byRange)
    t.equal(sorted:partitioner() == byRange, true)
    t.equal(sorted:keys():collect(), (ascending and sc:range(0, 39999) or sc:range(39999, 0, -1)):collect())
  end
end)

t.test("a sorted RDD has even partitions, and lends its partitioner", function()
  local sorted = sc:range(1, 40000, 1, 5):map(function(i) return i * 7919 % 40000, true end):sortByKey(false, 8)
  local joined = pairsOf({ { 5, "a" }, { 39000, "b" }, { -1, "c" } }):join(sorted)
  t.equal(dependencyKinds(joined), { "Shuffle", "OneToOne" })
  t.equal(joined:collect(), { { 39000, { "b", true } }, { 5, { "a", true } } })
  for _, size in ipairs(sizes(sorted)) do t.near(size, 5000, 750) end
end)

t.test("a function partitions, combines and joins", function()
  local byTens = sparkl.Partitioner(3, function(key) return key // 10 + 1 end)
  local sums = pairsOf({ { 25, 1 }, { 3, 2 }, { 25, 4 }, { 11, 8 } }, 2):reduceByKey(add, byTens)
  t.equal(sums:glom():collect(), { { { 3, 2 } }, { { 11, 8 } }, { { 25, 5 } } })
  t.equal(sums:partitioner() == byTens, true)
  t.equal(sums:join(pairsOf({ { 11, false } })):collect(), { { 11, { 8, false } } })
  t.equal(sums:lookup(25), { 5 })
  t.raises(function() pairsOf({ { 30, 1 } }):partitionBy(byTens):count() end, "from 1 to 3", "not 4", "key 30")
  t.raises(function() pairsOf({ { "x", 1 } }):partitionBy(byTens):count() end, "keyed_test.lua")
end)

t.test("repartition is even, keeps pairs, and has no partitioner", function()
  local spread = modulo(300, 1):repartition(10)
  t.equal(sizes(spread), { 30, 30, 30, 30, 30, 30, 30, 30, 30, 30 })
  t.equal({ spread:partitioner() == nil, spread:values():sum() }, { true, 45150 })
end)

t.test("lookup reads only the key's partition", function()
  for _, placed in ipairs({ modulo(40, 20):partitionBy(10), modulo(40, 20):sortByKey(true, 10) }) do
    local trace, calls = t.traced()
    t.equal(placed:mapValues(trace):lookup(7.0), { 7, 27 })
    t.equal(calls() < 20, true)
    t.equal(placed:lookup("7"), {})
  end
end)

t.test("sides with no key type in common are an error", function()
  local numbers, texts = modulo(50, 50), modulo(50, 50):map(function(key, value) return tostring(key), value end)
  for _, join in ipairs({ "join", "leftOuterJoin", "rightOuterJoin", "fullOuterJoin" }) do
    t.raises(function() numbers[join](numbers, texts):first() end, join, "number keys on the left", "string keys")
  end
  t.raises(function() numbers:partitionBy(4):join(texts):count() end, "number", "string")
  t.raises(function() numbers:partitionBy(4):join(texts:partitionBy(4)):count() end, "number", "string")
  t.raises(function() pairsOf({ { 17, 1 } }):join(pairsOf({ { "17", 1 } }), 50):count() end, "number", "string")
end)

t.test("sides with no key type in common are an error even if no partition has both", function()
  local byType = sparkl.Partitioner(3, function(key) return type(key) == "string" and 1 or 3 end)
  local function placed(...) return pairsOf({ ... }):partitionBy(byType) end
  local joined = placed({ 17, 1 }):fullOuterJoin(placed({ "17", 1 })):cache()
  for _ = 1, 2 do
    t.raises(function() joined:count() end, "number keys on the left", "string keys")
    t.raises(function() joined:groupByKey(2):count() end, "number keys on the left")
  end
  t.raises(function() placed({ "17", 1 }):join(placed({ 17, 1 })):take(1) end, "string keys on the left")
  t.equal(placed({ 17, 1 }, { "a", 1 }):join(placed({ "17", 1 })):count(), 0)
  t.equal(placed({ 17, 1 }):join(placed()):count(), 0)
end)

t.test("one key of a common type, or an empty side, is no error", function()
  local texts = modulo(50, 50):map(function(key, value) return "k" .. key, value end)
  local mixed = modulo(50, 50):union(pairsOf({ { "k7", 0 } }))
  t.equal(mixed:join(texts, 8):count(), 1)
  t.equal(mixed:partitionBy(8):join(texts:partitionBy(8)):count(), 1)
  t.equal(modulo(50, 50):filter(function(_, _) return false end):rightOuterJoin(texts):count(), 50)
  t.equal(modulo(50, 50):subtractByKey(texts):count(), 50)
end)

t.test("each join match is its own copy", function()
  local joined = pairsOf({ { 1, "a" }, { 1, "b" } }, 1):join(pairsOf({ { 1, { n = 0 } } }))
  local seen = joined:mapValues(function(both)
    both[2].n = both[2].n + 1
    return both[2].n
  end)
  t.equal(seen:values():collect(), { 1, 1 })
end)

t.test("cogroup takes several RDDs, and then the partitions", function()
  local lists = sc:parallelize({ { 1, "c" }, { 1, "d" } })
  local grouped = pairsOf({ { 1, "a" } }):cogroup(pairsOf({ { 2, "b" } }), lists, 5)
  t.equal(grouped:collectAsMap(), { { { "a" }, {}, { "c", "d" } }, { {}, { "b" }, {} } })
  t.equal(grouped:getNumPartitions(), 5)
end)

t.test("a streamed group may be left unread, but not read late or stored", function()
  local groups = pairsOf({ { false, false }, { 1, 2 }, { false, 3 }, { 1, 4 } }):groupByKey({ stream = true }, 1)
  t.equal(groups:mapValues(function(values) return values() end):collect(), { { false, false }, { 1, 2 } })
  t.equal(groups:keys():collect(), { false, 1 })
  local kept = {}
  local late = groups:mapValues(function(values)
    kept[#kept + 1] = values
    return kept[1]()
  end)
  t.raises(function() late:collect() end, "until the next group")
  t.raises(function() groups:collect() end, "function")
end)

t.test("set operations treat a pair as one record", function()
  local left, right = pairsOf({ { 1, "a" }, { 1, "a" }, { 1, "b" } }, 2), pairsOf({ { 1, "b" }, { 2, "a" } })
  t.sameItems(left:distinct():values():collect(), { "a", "b" })
  t.equal(left:intersection(right):values():collect(), { "b" })
  t.equal(left:subtract(right):values():collect(), { "a", "a" })
  t.equal(left:distinctBy(function(key, _) return key end):values():collect(), { "a" })
end)

t.test("counts refuse keys that a table cannot look up", function()
  t.raises(function() sc:parallelize({ { 1 } }):countByValue() end, "collect")
  t.raises(function() pairsOf({ { 0 / 0, 1 } }):countByKey() end, "collect")
end)

t.test("every type sorts in one order", function()
  local ordered = {
    sparkl.null, false, true, -math.huge, 1, 1.5, math.maxinteger, 0 / 0, "", "a", "a\0",
    {}, { nil, 1 }, { 1 }, { 1, "a" }, { a = 1 },
  }
  local mixed = {}
  for i = 1, #ordered do mixed[i] = ordered[i * 7 % #ordered + 1] end
  local rdd = sc:parallelize(mixed, 3)
  t.equal(rdd:sortBy(function(x) return x end, true, 40):collect(), ordered)
  t.equal(rdd:takeOrdered(99), ordered)
  t.equal({ rdd:min(), rdd:max() }, { sparkl.null, { a = 1 } })
end)

t.test("keys that differ only after a long start are sorted", function()
  local keys = {}
  for size = 1022, 1027 do
    for i = 1, 9 do keys[#keys + 1] = ("a"):rep(size) .. i end
  end
  local rdd = sc:parallelize(keys, 3)
  table.sort(keys)
  t.equal(rdd:sortBy(tostring, true, 20):collect(), keys)
  table.sort(keys, function(a, b) return a > b end)
  t.equal(rdd:sortBy(tostring, false, 20):collect(), keys)
end)

t.test("of equal ranks, the earlier record comes first", function()
  local words = sc:parallelize({ "bee", "wasp", "ant", "moth", "fly" }, 3)
  t.equal(words:top(4, string.len), { "wasp", "moth", "bee", "ant" })
  t.equal(words:takeOrdered(4, string.len), { "bee", "ant", "fly", "wasp" })
  t.equal(words:sortBy(string.len, false):collect(), { "wasp", "moth", "bee", "ant", "fly" })
  t.equal({ words:min(string.len), words:max(string.len) }, { "bee", "wasp" })
  local keyed = words:map(function(word) return 1, word end)
  t.equal(keyed:topByKey(3, string.len):values():collect(), { { "wasp", "moth", "bee" } })
  t.equal(keyed:topByKey(2, function(_, word) return -#word end):values():collect(), { { "bee", "ant" } })
end)

t.test("topByKey keeps the earlier of equal ranks, however many values a key has", function()
  local records, groups = {}, {}
  for key = 1, 60 do
    groups[key] = {}
    for i = 1, key do records[#records + 1], groups[key][i] = { key, i }, i end
    sparkl.sort(groups[key], function(i) return -(i * 7 % 5) end)
  end
  for _, n in ipairs({ 1, 5, 12, 13, 40 }) do
    local found = sc:parallelize(records, 7):topByKey(n, function(i) return i * 7 % 5 end):collectAsMap()
    for key, group in ipairs(groups) do t.equal(found[key], table.move(group, 1, n, 1, {})) end
  end
end)

t.test("empty RDDs", function()
  local none = sc:emptyRDD()
  t.equal({ none:top(3), none:sortByKey():collect(), none:countByValue() }, { {}, {}, {} })
  t.equal({ none:join(none):count(), none:groupByKey():count(), none:repartition(3):count() }, { 0, 0, 0 })
  t.equal(sc:range(1, 3):top(0), {})
  for _, action in ipairs({ "min", "max" }) do t.raises(function() none[action](none) end, action, "empty") end
  t.raises(function() none:percentiles({ 50 }) end, "empty")
end)

t.test("percentiles interpolate", function()
  local numbers = sc:range(0, 1000, 1, 7):map(function(i) return i * 10 % 1001 * 2 end)
  t.equal(numbers:percentiles({ 95, 0, 50, 12.25, 100, 50 }), { 1900.0, 0.0, 1000.0, 245.0, 2000.0, 1000.0 })
  t.equal(sc:parallelize({ 7 }):percentiles({ 30 }), { 7.0 })
  t.equal(sc:parallelize({ -math.huge, 0, math.huge }):percentiles({ 25, 50, 100 }), { -math.huge, 0.0, math.huge })
  t.raises(function() sc:parallelize({ 1, "2", 3 }):percentiles({ 0 }) end, "must be a number", '"2"')
end)

t.test("wrong arguments are named", function()
  local rdd = modulo(3, 3)
  t.raises(function() rdd:reduceByKey(add, 0) end, "reduceByKey", "at least 1")
  t.raises(function() rdd:reduceByKey(add, "4") end, "a number of partitions or a partitioner")
  t.raises(function() rdd:partitionBy() end, "partitionBy", "not nil")
  t.raises(function() rdd:foldByKey(nil, add) end, "zero")
  t.raises(function() rdd:join({}) end, "join", "an RDD")
  t.raises(function() rdd:groupByKey({ streamed = true }) end, "streamed")
  t.raises(function() rdd:sortByKey(4) end, "ascending")
  t.raises(function() rdd:sortByKey(true, sparkl.HashPartitioner(2)) end, "RangePartitioner")
  t.raises(function() rdd:sortBy(function(pair) return pair end) end, "sortBy", "(k, _)")
  t.raises(function() rdd:values():percentiles({ 101 }) end, "from 0 to 100")
  t.raises(function() rdd:lookup() end, "the key")
end)

t.test("interpreted folds keep the states of many keys, whatever they hold on the way", function()
  t.withContext({ master = "local[1]", jit = "off" }, function(context)
    local keys, rounds = 6000, 6
    local pairs = context:range(0, keys * rounds - 1, 1, 1):map(function(i) return i % keys, i // keys end)
    local function step(state, round)
      state.sum, state.pending = state.sum + round, round % 2 == 0 and state.sum % 3 == 1 and print or nil
      return state
    end
    t.equal(pairs:aggregateByKey({ sum = 0 }, step, error):values():distinct():collect(), { { sum = 15 } })
    local texts = pairs:mapValues(tostring):reduceByKey(function(a, b) return a .. b end)
    t.equal(texts:values():countByValue(), { ["012345"] = keys })
  end)
end)

t.test("a state that is a captured or a broadcast table stays that table, among many keys", function()
  t.withContext({ master = "local[1]" }, function(context)
    local keys, none = 6000, { none = true }
    local shared = context:broadcast(none)
    local pairs = context:range(0, keys * 3 - 1, 1, 1):map(function(i) return i % keys, i // keys end)
    for _, sentinel in ipairs({ function() return none end, function() return shared.value end }) do
      local function step(state, round) return round < 2 and sentinel() or state == sentinel() end
      t.equal(pairs:aggregateByKey(false, step, error):values():countByValue(), { [true] = keys })
    end
  end)
end)

t.finish()
