--- Actions that fetch, fold and summarise.
local t = require("harness")

local function add(a, b) return a + b end
local function join(a, b) return a .. b end

---@return integer
local function tasksRun()
  local tasks = 0
  for _, stage in ipairs(sc:lastJob().stages) do tasks = tasks + stage.tasks end
  return tasks
end

t.test("take gives the first records wherever they are", function()
  local sparse = sc:range(1, 1000, 1, 100):filter(function(x) return x > 500 and x % 20 < 3 end)
  local all = sparse:collect()
  for _, n in ipairs({ 0, 1, 2, 7, #all, #all + 1, math.maxinteger }) do
    t.equal(sparse:take(n), table.move(all, 1, math.min(n, #all), 1, {}))
  end
  t.raises(function() sparse:take(-1) end, "at least 0")
end)

t.test("take reads few partitions, and few records of them", function()
  t.equal({ sc:range(1, 1000, 1, 100):take(10)[10], tasksRun() }, { 10, 1 })
  local function fragile(x) return x < 5000 and x or error("too far") end
  t.equal(sc:range(1, 1e9, 1, 2):map(fragile):take(2), { 1, 2 })
end)

t.test("false is a record to every action", function()
  local rdd = sc:parallelize({ false, false }, 3)
  local function either(a, b) return a or b end
  t.equal({ rdd:first(), rdd:isEmpty(), rdd:reduce(either), rdd:fold(false, either) }, { false, false, false, false })
  t.equal({ rdd:take(5), rdd:takeSample(false, 5) }, { { false, false }, { false, false } })
  local seen = 0
  for _ in rdd:toLocalIterator() do seen = seen + 1 end
  t.equal(seen, 2)
end)

t.test("first and reduce refuse an empty RDD", function()
  local empty = sc:parallelize({}, 3)
  t.raises(function() empty:first() end, "first: the RDD is empty")
  t.raises(function() empty:reduce(add) end, "reduce: the RDD is empty")
  t.raises(function() empty:treeReduce(add) end, "treeReduce: the RDD is empty")
end)

t.test("collectAsMap keeps the last value, and refuses keys that cannot be looked up", function()
  t.equal(sc:parallelize({ { 1, "a" }, { false, false }, { 1.0, "b" } }, 3):collectAsMap(), { "b", [false] = false })
  t.raises(function() sc:parallelize({ { { 1 }, 2 } }):collectAsMap() end, "collectAsMap", "use collect")
  t.raises(function() sc:parallelize({ { 0 / 0, 2 } }):collectAsMap() end, "use collect")
  t.raises(function() sc:range(1, 2):collectAsMap() end, "mapToPair")
end)

t.test("folds keep the order of the records", function()
  local wanted = table.concat(sc:range(1, 3000):collect())
  for _, partitions in ipairs({ 1, 3, 200, 4000 }) do
    local texts = sc:range(1, 3000, 1, partitions):map(tostring)
    t.equal({ texts:reduce(join), texts:fold("", join), texts:treeReduce(join) }, { wanted, wanted, wanted })
    t.equal(texts:treeAggregate("", join, join, 3), wanted)
  end
end)

t.test("each partition and the driver start from a copy of the zero value", function()
  t.equal(sc:range(1, 2, 1, 4):fold(100, add), 503)
  local zero = { seen = {} }
  local function note(state, x)
    table.insert(state.seen, x)
    return state
  end
  local function merge(a, b)
    table.move(b.seen, 1, #b.seen, #a.seen + 1, a.seen)
    return a
  end
  t.equal({ sc:range(1, 3, 1, 5):aggregate(zero, note, merge), zero }, { { seen = { 1, 2, 3 } }, { seen = {} } })
  t.equal(sc:range(1, 3, 1, 500):treeAggregate(zero, note, merge), { seen = { 1, 2, 3 } })
end)

t.test("a fold is one stage", function()
  t.equal({ sc:range(1, 9, 1, 3):reduce(add), #sc:lastJob().stages, tasksRun() }, { 45, 1, 3 })
end)

t.test("a fold over pairs is given lists", function()
  local rdd = sc:range(1, 4):map(function(x) return x, -x end)
  t.equal(rdd:reduce(function(a, b) return { a[1] + b[1], a[2] * b[2] } end), { 10, 24 })
  t.equal(rdd:aggregate(0, function(sum, pair) return sum + pair[2] end, add), -10)
end)

t.test("a fold's function must give one result, within partitions and across them", function()
  for _, partitions in ipairs({ 1, 2 }) do
    local rdd = sc:range(1, 2, 1, partitions)
    t.raises(function() rdd:reduce(function(_, _) end) end, "nil")
    t.raises(function() rdd:reduce(function(a, b) return a, b end) end, "parentheses")
    t.equal(rdd:map(tostring):reduce(function(a, b) return (a .. b):gsub("1", "x") end), "x2")
    local seen = sc:accumulator(0)
    t.raises(function() rdd:reduce(function(a, _) return seen:add(1) or a end) end, "merge")
  end
end)

t.test("an action's accumulator counts each time that the action runs", function()
  local seen, rdd = sc:accumulator(0), sc:range(1, 5)
  local function note(_) seen:add(1) end
  rdd:foreach(note)
  rdd:foreach(note)
  t.equal(seen:value(), 10)
end)

t.test("sum is exact for integers, whatever happens on the way", function()
  local most = math.maxinteger
  for partitions = 1, 3 do
    t.equal(sc:parallelize({ most, most, -most }, partitions):sum(), most)
    t.raises(function() sc:parallelize({ most, 1 }, partitions):sum() end, "overflows")
    t.equal(sc:parallelize({ most, most, 0.5 }, partitions):sum(), 2.0 ^ 64)
    t.equal(sc:range(1, 10, 1, partitions):map(function(_) return 0.1 end):sum(), 1.0)
    t.equal(sc:parallelize({ 1, math.huge, 1.5 }, partitions):sum(), math.huge)
    t.equal(sc:parallelize({ -math.huge, math.huge }, partitions):sum(), 0 / 0)
  end
end)

t.test("summaries refuse what is not a number", function()
  t.raises(function() sc:textFile(t.path("n.txt", "12\n")):sum() end, '"12"', "n.txt:1", "tonumber")
  t.raises(function() sc:parallelize({ 1, true }):stats() end, "stats", "true")
  t.raises(function() sc:range(1, 2):keyBy(tostring):mean() end, "values()")
end)

t.test("the variance loses nothing to a large offset", function()
  for _, offset in ipairs({ 0, 1e12, 1 << 62 }) do
    local stats = sc:range(1, 5001, 1, 7):map(function(x) return x + offset end):stats()
    t.near(stats.variance, (5001 ^ 2 - 1) / 12)
    t.near(stats.sampleVariance, 5001 * 5002 / 12)
    t.equal({ stats.count, stats.min, stats.max, stats.mean }, { 5001, offset + 1, offset + 5001, offset + 2501.0 })
  end
  t.equal(sc:parallelize({ 1e308, 1e308 }):mean(), 1e308)
end)

t.test("statistics of nothing and of one record", function()
  local none, one = sc:parallelize({}, 2):stats(), sc:parallelize({ 7 }, 2):stats()
  t.equal({ none.count, none.sum, none.mean, none.variance, none.sampleStdev, none.min }, { 0, 0, 0.0, 0 / 0, 0 / 0 })
  t.equal({ one.mean, one.variance, one.sampleVariance }, { 7.0, 0.0, 0 / 0 })
end)

t.test("histogram counts each record in the bucket whose edges hold it", function()
  local tenths = sc:range(0, 1000, 1, 3):map(function(x) return x / 10 end)
  for _, buckets in ipairs({ 1, 3, 7, 1000, { 0.5, 1, 2, 99.9 }, { -math.huge, 0, math.huge } }) do
    local edges, counts = tenths:histogram(buckets)
    local wanted = {}
    for i = 1, #edges - 1 do
      wanted[i] = 0
      for x = 0, 1000 do
        local below = x / 10 < edges[i + 1] or (i == #edges - 1 and x / 10 == edges[i + 1])
        if x / 10 >= edges[i] and below then wanted[i] = wanted[i] + 1 end
      end
    end
    t.equal(counts, wanted)
  end
end)

t.test("histogram at the edges", function()
  t.equal({ sc:parallelize({ 3, 0 / 0, 3 }):histogram(5) }, { { 3, 3 }, { 2 } })
  t.equal(select(2, sc:parallelize({ -1e308, 1e308, 1 }):histogram(2)), { 1, 2 })
  t.equal(select(2, sc:parallelize({ math.mininteger, math.maxinteger, 1 }):histogram(2)), { 1, 2 })
  t.equal(select(2, sc:emptyRDD():histogram({ 1, 2 })), { 0 })
  t.raises(function() sc:emptyRDD():histogram(2) end, "no numbers")
  t.raises(function() sc:parallelize({ 1, math.huge }):histogram(2) end, "infinite")
  t.raises(function() sc:range(1, 2):histogram({ 1, 1 }) end, "must rise")
end)

t.test("countApproxDistinct is within its error at every size", function()
  for _, size in ipairs({ 1, 10, 1000, 40000, 300000 }) do
    local rdd = sc:range(1, size)
    t.near(rdd:union(rdd):countApproxDistinct(), size, size * 0.03)
  end
  t.equal(sc:parallelize({ 1, 1.0, "1", { 1 }, { 1.0 } }):countApproxDistinct(), 3)
  t.equal(sc:parallelize({ { 1, 2 }, { 2, 1 }, { 1, 1 }, { 2, 2 }, { 1, 2 } }):toPairs():countApproxDistinct(), 4)
  t.near(sc:range(1, 300000):countApproxDistinct(0.001), 300000, 900)
end)

t.test("takeSample has the size asked for", function()
  local rdd = sc:range(1, 5000, 1, 7)
  t.equal(sc:parallelize(rdd:takeSample(false, 4000)):distinct():count(), 4000)
  t.equal(sparkl.sort(rdd:takeSample(false, 9999)), rdd:collect())
  t.equal(sc:parallelize({ { "a", 1 } }, 3):toPairs():takeSample(true, 2), { { "a", 1 }, { "a", 1 } })
  t.equal(rdd:takeSample(true, 5, 1), rdd:coalesce(2):takeSample(true, 5, 1))
end)

t.test("a sparse takeSample is even, and repeats no record", function()
  local rdd, seen = sc:range(1, 50, 1, 3), {}
  for seed = 1, 400 do
    local sample = sparkl.sort(rdd:takeSample(false, 5, seed))
    for i = 1, 5 do
      assert(sample[i] ~= sample[i + 1])
      seen[sample[i]] = (seen[sample[i]] or 0) + 1
    end
  end
  for x = 1, 50 do t.near(seen[x], 40, 25) end
end)

t.test("takeSample favours no record and no order", function()
  local rdd, orders = sc:parallelize({ "a", "b", "c" }, 2), {}
  for seed = 1, 600 do orders[seed] = table.concat(rdd:takeSample(false, 2, seed)) end
  local counts = sc:parallelize(orders):countByValue()
  for _, order in ipairs({ "ab", "ac", "ba", "bc", "ca", "cb" }) do t.near(counts[order], 100, 35) end
end)

t.test("large results that are dropped do not pile up, and the collector's settings stay", function()
  local rows = sc:range(1, 20000, 1, 2):map(function(i) return { i, i } end):cache()
  for _, mode in ipairs({ "generational", "incremental" }) do
    collectgarbage(mode)
    collectgarbage()
    local before = collectgarbage("count")
    rows:collect()
    local one = collectgarbage("count") - before
    for _ = 1, 30 do rows:collect() end
    t.equal(collectgarbage("count") < 2 * before + 6 * one, true, mode)
    t.equal(collectgarbage(mode), mode)
  end
  collectgarbage("stop")
  local pause = collectgarbage("setpause", 160)
  rows:collect()
  t.equal(collectgarbage("isrunning"), false)
  collectgarbage("restart")
  rows:collect()
  t.equal({ collectgarbage("isrunning"), collectgarbage("setpause", pause) }, { true, 160 })
end)

t.test("records come back whole into a driver with a large heap", function()
  local ballast = ("x"):rep(16 << 20)
  local function make(i)
    return "k" .. i, { name = "n" .. i, { "a" .. i, nil, {} }, long = ("l"):rep(i % 200), sparkl.json.decode("{}") }
  end
  local rdd, wanted, iterated = sc:range(1, 3000, 1, 3):mapToPair(make), {}, {}
  for i = 1, 3000 do wanted[i] = { make(i) } end
  for key, value in rdd:toLocalIterator() do iterated[#iterated + 1] = { key, value } end
  t.equal({ rdd:collect(), iterated, #ballast }, { wanted, wanted, 16 << 20 })
end)

t.test("toLocalIterator computes only a few partitions ahead", function()
  t.withContext({ master = "local[2]" }, function(sc)
    local traced, calls = t.traced()
    local iterator = sc:range(1, 100, 1, 100):map(traced):toLocalIterator()
    t.equal(calls(), 0)
    t.equal({ iterator(), iterator(), calls() }, { 1, 2, 2 })
    local sum = 0
    for x in iterator do sum = sum + x end
    t.equal({ sum, calls(), iterator() }, { 5047, 100 })
  end)
end)

t.test("toLocalIterator keeps large partitions in files, which go when the loop ends", function()
  local scratch = t.path("scratch")
  assert(os.execute("mkdir " .. t.quote(scratch)))
  local function files() return (t.shell("find " .. t.quote(scratch) .. " -type f")) end
  t.withContext({ master = "local[2]", memory = "16m", scratch = scratch }, function(sc)
    local rdd, count = sc:range(1, 300000, 1, 3):keyBy(tostring), 0
    for text, x in rdd:toLocalIterator() do
      count = count + 1
      assert(x == count and text == tostring(x))
    end
    t.equal({ count, files() }, { 300000, "" })
    for _, x in rdd:toLocalIterator() do
      t.contains(files(), "result")
      if x == 2 then break end
    end
    t.equal(files(), "")
  end)
end)

t.test("other jobs may run inside a toLocalIterator loop", function()
  local sums = {}
  for n in sc:range(1, 4, 1, 4):toLocalIterator() do sums[n] = sc:range(1, n):sum() end
  t.equal(sums, { 1, 3, 6, 10 })
  local broken = sc:range(1, 2):map(function(_) error("boom") end)
  t.raises(function() broken:toLocalIterator()() end, "toLocalIterator", "boom")
end)

t.finish()
