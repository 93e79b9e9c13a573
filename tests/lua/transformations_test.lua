--- The narrow transformations.
local t = require("harness")

local function identity(...) return ... end

---@param rdd sparkl.RDD
---@return integer[]
local function sizes(rdd)
  return rdd:glom():map(function(list) return #list end):collect()
end

t.test("no transformation starts a job", function()
  t.withContext({}, function(sc)
    local rdd = sc:range(1, 9):zipWithIndex():sample(true, 2):coalesce(1):glom():zipWithUniqueId()
    rdd = rdd:cartesian(rdd):zip(rdd):randomSplit({ 1, 1 })[1]:sortByKey():distinct()
    t.contains(rdd:explain(), "zipWithIndex")
    t.contains(rdd:toDebugString(), "cartesian")
    t.equal(sc:lastJob(), nil)
  end)
end)

t.test("a pair that must be one value is a list", function()
  local pair = sc:parallelize({ { "k", false } }, 1):toPairs()
  local list = { "k", false }
  t.equal(pair:glom():collect(), { { list } })
  t.equal(pair:zip(pair):collect(), { { list, list } })
  t.equal(pair:cartesian(pair):collect(), { { list, list } })
  t.equal(pair:zipWithIndex():collect(), { { list, 1 } })
  t.equal(pair:zipWithUniqueId():collect(), { { list, 1 } })
  t.equal(pair:keyBy(function(key, _) return #key end):collect(), { { 1, list } })
end)

t.test("only operations that cannot change keys keep the partitioner", function()
  local rdd = sc:range(1, 9):keyBy(identity):partitionBy(3)
  local keeping = {
    rdd:filter(identity), rdd:mapValues(identity), rdd:flatMapValues(function(v) return { v } end), rdd:toPairs(),
    rdd:sample(false, 0.5), rdd:randomSplit({ 1 })[1], rdd:mapPartitionsToPair(identity, true),
  }
  for _, kept in ipairs(keeping) do t.equal(kept:partitioner() == rdd:partitioner(), true, kept:name()) end
  local losing = { rdd:mapToPair(identity), rdd:keys(), rdd:coalesce(2), rdd:mapPartitionsToPair(identity) }
  for _, lost in ipairs(losing) do t.equal(lost:partitioner(), nil, lost:name()) end
end)

t.test("partition functions run for empty partitions, and may stop early", function()
  local rdd = sc:range(1, 2, 1, 3)
  t.equal(rdd:mapPartitionsWithIndex(function(index, items) return { { index, items() or "none" } } end):collect(),
    { { 1, "none" }, { 2, 1 }, { 3, 2 } })
  t.equal(rdd:mapPartitions(function(_) end):collect(), {})
  t.equal(sc:range(1, 1e12, 1, 2):mapPartitions(function(items) return { items() } end):collect(), { 1, 500000000001 })
end)

t.test("coalesce joins neighbours and never adds partitions", function()
  local rdd = sc:range(1, 7000, 1, 7)
  t.equal(sizes(rdd:coalesce(3)), { 2000, 2000, 3000 })
  t.equal(rdd:coalesce(5):coalesce(2):collect(), rdd:collect())
  t.equal({ rdd:coalesce(99):getNumPartitions(), rdd:coalesce(9, true):getNumPartitions() }, { 7, 9 })
  t.equal({ rdd:coalesce(1):dependencies()[1].kind, rdd:coalesce(1):count() }, { "Narrow", 7000 })
end)

t.test("a cached coalesce within another is computed once", function()
  local traced, calls = t.traced()
  local rdd = sc:range(1, 8, 1, 8):map(traced):coalesce(4):cache():coalesce(1)
  t.equal({ rdd:sum(), rdd:sum(), calls() }, { 36, 36, 8 })
end)

t.test("cartesian keeps its order however large the right side is", function()
  for _, size in ipairs({ 1, 1500, 70000 }) do
    local product = sc:range(0, 2, 1, 1):cartesian(sc:range(1, size, 1, 1))
    local positions = product:map(function(left, right) return left * size + right end):zipWithIndex()
    t.equal(positions:filter(function(position, index) return position == index end):count(), 3 * size)
  end
  t.equal(sizes(sc:range(1, 3, 1, 2):cartesian(sc:range(1, 2, 1, 3))), { 0, 1, 1, 0, 2, 2 })
  t.raises(function() sc:range(1, 2, 1, 1e4):cartesian(sc:range(1, 2, 1, 1e4)):count() end, "coalesce")
end)

t.test("cartesian computes its right side once for each task", function()
  local traced, calls = t.traced()
  t.equal({ sc:range(1, 50, 1, 2):cartesian(sc:range(1, 3, 1, 1):map(traced)):count(), calls() }, { 150, 6 })
end)

t.test("zip lines up batches of different sizes", function()
  local numbers = sc:range(1, 9000, 1, 2)
  local texts = sc:range(1, 27000, 1, 2):filter(function(x) return x % 3 == 0 end):map(tostring)
  t.equal(numbers:zip(texts):filter(function(n, text) return tostring(n * 3) == text end):count(), 9000)
end)

t.test("zips refuse sides that do not line up", function()
  local rdd = sc:range(1, 4, 1, 2)
  t.raises(function() rdd:zip(sc:range(1, 4, 1, 3)):count() end, "same number of partitions", "2 and 3")
  t.raises(function() rdd:zip(sc:range(1, 5, 1, 2)):count() end, "partition 2 the right side has more")
  t.raises(function() rdd:zipPartitions(sc:range(1, 4, 1, 3), function() end):count() end, "partitions")
  t.raises(function() rdd:zipPartitions(rdd) end, "must be a function")
  t.raises(function() rdd:zipPartitions(identity) end, "must be an RDD")
end)

t.test("zipPartitions takes any number of RDDs, of values or pairs", function()
  local rdd = sc:range(1, 2, 1, 2)
  local zipped = rdd:zipPartitions(rdd:keyBy(tostring), rdd, function(a, b, c) return { { a(), { b() }, c() } } end)
  t.equal(zipped:collect(), { { 1, { "1", 1 }, 1 }, { 2, { "2", 2 }, 2 } })
end)

t.test("zipWithIndex counts all but the last partition, once", function()
  local traced, calls = t.traced()
  local indexed = sc:range(11, 20, 1, 5):filter(function(x) return x < 13 or x > 14 end):map(traced):zipWithIndex()
  t.equal(indexed:values():collect(), { 1, 2, 3, 4, 5, 6, 7, 8 })
  t.equal(calls(), 6 + 8)
  t.equal({ indexed:count(), calls(), #indexed:dependencies() }, { 8, 6 + 8 + 8, 1 })
end)

t.test("an error after a sample or zip names the input's line", function()
  local lines = sc:textFile(t.path("numbers.txt", ("1\n"):rep(2500) .. "x\n"), 1)
  local function parse(text, _) return assert(tonumber(text)) end
  t.raises(function() lines:zipWithIndex():map(parse):count() end, "numbers.txt:2501")
  t.raises(function() lines:zip(lines):map(parse):count() end, "numbers.txt:2501")
  t.raises(function() lines:sample(false, 1):coalesce(1):sum() end, "numbers.txt:1")
  t.raises(function() lines:sample(false, 1):map(function(s) return s + 1 end):count() end, "numbers.txt:2501")
  t.raises(function() lines:aggregate(0, function(sum, s) return sum + s end, math.max) end, "numbers.txt:2501")
end)

t.test("a sample repeats, and differs with the seed and the call", function()
  local rdd = sc:range(1, 2000, 1, 4)
  local sample = rdd:sample(false, 0.5)
  t.equal(sample:collect(), sample:collect())
  t.equal(rdd:sample(true, 0.5, 7):collect(), rdd:cache():sample(true, 0.5, 7):collect())
  assert(t.show(sample:collect()) ~= t.show(rdd:sample(false, 0.5):collect()))
  assert(rdd:sample(false, 0.5, 1):sum() ~= rdd:sample(false, 0.5, 2):sum())
  local sums = {}
  for i, seed in ipairs({ 1, 1, 2 }) do
    t.withContext({ seed = seed }, function(sc) sums[i] = sc:range(1, 2000):sample(false, 0.5):sum() end)
  end
  assert(sums[1] == sums[2] and sums[1] ~= sums[3])
end)

t.test("a sample of a sample is independent of it, even with the same seed", function()
  t.near(sc:range(1, 40000, 1, 3):sample(false, 0.5, 1):sample(false, 0.5, 1):count(), 10000, 400)
end)

t.test("samples have the right distribution", function()
  local rdd = sc:range(1, 40000, 1, 3)
  t.equal({ rdd:sample(false, 0):count(), rdd:sample(false, 1):count(), rdd:sample(true, 0):count() }, { 0, 40000, 0 })
  t.near(rdd:sample(false, 0.25, 1):count(), 10000, 400)
  local repeats = rdd:sample(true, 2, 1):groupBy(identity):map(function(_, all) return #all end):countByValue()
  for times, share in ipairs({ 2, 2, 4 / 3, 2 / 3 }) do t.near(repeats[times], 40000 * math.exp(-2) * share, 400) end
  t.near(sc:range(1, 2):sample(true, 5000, 1):count(), 10000, 400)
  t.raises(function() rdd:sample(false, 1.5) end, "from 0 to 1")
  t.raises(function() rdd:sample(0.5) end, "withReplacement must be true or false")
end)

t.test("sampleByKey has a fraction for each key", function()
  local rdd = sc:range(1, 30000, 1, 3):keyBy(function(x) return x % 3 end)
  for _, replace in ipairs({ false, true }) do
    local counts = rdd:sampleByKey(replace, { [0] = 0, 0.1, 0.9 }, 5):countByKey()
    t.equal(counts[0], nil)
    t.near(counts[1], 1000, 130)
    t.near(counts[2], 9000, 400)
  end
  t.equal(sc:parallelize({ { { 1, 2 }, "x" } }):sampleByKey(false, { [{ 1, 2 }] = 1 }):count(), 1)
  t.raises(function() rdd:sampleByKey(false, { 1, 1 }):count() end, "no fraction for the key 0")
end)

t.test("randomSplit puts each record in exactly one part", function()
  local rdd = sc:range(1, 20000, 1, 3)
  local parts = rdd:randomSplit({ 0.3, 0, 0.1 })
  t.equal(sparkl.sort(sc:union(parts):collect()), rdd:collect())
  t.equal(parts[2]:count(), 0)
  t.near(parts[1]:count(), 15000, 300)
  t.raises(function() rdd:randomSplit({ 0 }) end, "positive")
  t.raises(function() rdd:randomSplit({ 2, -1 }) end, "at least 0")
end)

t.finish()
