-- sparkl's half of tests/bench/operations, which describes the requests. peers/operations_pyspark.py mirrors it.
-- An operation's parameters name its inputs, which are made before the clock starts. It returns its answer, or
-- a function that works the answer out after the clock has stopped.
local cores, scratch, seed = tonumber(os.getenv("CORES")), os.getenv("SCRATCH"), tonumber(os.getenv("SEED"))
local sparkl = require("sparkl")
local sc = sc or sparkl.context({ master = ("local[%d]"):format(cores) })
local PARTS, FEW = 2 * cores, 100
local PADDING = ("abcdefghij"):rep(6)

local function same(x) return x end
local function add(a, b) return a + b end
local function short(k) return "k" .. k end
local function long(k) return "https://example.org/catalogue/" .. PADDING .. "/" .. k end
local function weighText(text) return #text + text:byte(-1) end

-- How a number becomes a record and a key; and of a record, `w` is an integer and `rank` is what it sorts by.
local SHAPES = {
  integer = { record = same, key = same, w = same, rank = same },
  short = { record = short, key = short, w = weighText, rank = same },
  long = { record = long, key = long, w = weighText, rank = same },
  table = {
    record = function(k) return { id = k, name = "k" .. k, score = k % 1009 / 8 } end,
    key = function(k) return { k % 1000, k // 1000 } end,
    w = function(row) return row.id end,
    rank = function(row) return row.name end,
  },
}

local function scramble(i) return (i + seed) * 48271 % 2147483647 * (i % 65521 + 16807) % 2147483647 end

local SPREADS = {
  few = function(i, _) return scramble(i) % FEW end,
  many = function(i, n) return scramble(i) % n end,
  skewed = function(i, n) return scramble(i) % n >> i % 20 end,
}

local function stored(rdd)
  rdd:cache():count()
  return rdd
end

local function generate(count, f) return stored(sc:range(1, count, 1, PARTS):map(f)) end

local function listOf(count, f)
  local list = {}
  for i = 1, count do list[i] = f(i) end
  return list
end

local paths = 0
local function newPath()
  paths = paths + 1
  return ("%s/%d"):format(scratch, paths)
end

local function saved(rdd, save, options)
  local path = newPath()
  rdd[save](rdd, path, options)
  return path
end

local inputs = {}
function inputs.values(n, record, spread) return generate(n, function(i) return record(spread(i, n)) end) end
function inputs.repeats(values) return values end
function inputs.numbers(values) return values end
function inputs.rows(values) return values end
function inputs.words(values) return values end
function inputs.keyed(n, key, record, spread)
  return generate(n, function(i) return key(spread(i, n)), record(i) end)
end
function inputs.named(keyed) return keyed end
function inputs.others(span, record) return generate(span // 2, function(i) return record(3 * i) end) end
function inputs.dimension(span, key) return generate(span // 2, function(i) return key(3 * i), i end) end
function inputs.side(n, record) return generate(math.floor(math.sqrt(n)), record) end
function inputs.list(n, record) return listOf(n, record) end
function inputs.tenth(n, record) return listOf(n // 10, record) end
function inputs.text(values) return saved(values, "saveAsTextFile") end
function inputs.gzip(values) return saved(values, "saveAsTextFile", { compression = "gzip" }) end
function inputs.csv(rows) return saved(rows, "saveAsCsvFile") end
function inputs.json(values) return saved(values, "saveAsJsonFile") end
function inputs.objects(values) return saved(values, "saveAsObjectFile") end
function inputs.fixed(numbers)
  return saved(numbers:map(function(x) return ("%015d"):format(x) end), "saveAsTextFile")
end

function inputs.dictionary(n, key, record)
  local dictionary = {}
  for i = 1, n // 10 do dictionary[key(i)] = record(i) end
  return dictionary
end

-- These read every record, so that no engine can skip the work.
local function total(rdd, w) return rdd:map(w):sum() end
local function totalOfValues(rdd, w) return rdd:map(function(_, value) return w(value) end):sum() end
local function totalOfKeys(rdd, w) return rdd:map(function(key, _) return w(key) end):sum() end
local function length(list) return #list end
local function one(_) return 1 end

local function matches(rdd, w)
  return totalOfValues(rdd, function(both) return (both[1] and w(both[1]) or 0) + (both[2] or 0) end)
end

local function descents(ranks)
  return ranks:mapPartitions(function(items)
    local count, seen, last = 0, 0, nil
    for rank in items do
      if last and rank < last then count = count + 1 end
      last, seen = rank, seen + 1
    end
    return { seen + (count << 32) }
  end):sum()
end

local function later(list, w)
  return function()
    local sum = 0
    for _, item in pairs(list) do sum = sum + w(item) end
    return sum
  end
end

local function heavier(w) return function(a, b) return w(a) >= w(b) and a or b end end
local function adding(w) return function(sum, x) return sum + w(x) end end
local function isNear(count, expected) return math.abs(count - expected) < 6 * math.sqrt(expected) end
local function lines(path) return function() return sc:textFile(path):count() end end
local function firstOfKey(key) return type(key) == "table" and key[1] or key end

local function summing(w)
  return function(items)
    local sum = 0
    for x in items do sum = sum + w(x) end
    return sum
  end
end

-- A call that is as cheap as any, and that the compiler leaves to the interpreter as it does those of C modules.
local isYieldable = coroutine.isyieldable
local function interpreted(f) return function(x) return isYieldable() or f(x) end end

local ops = {}

-- Sources
function ops.range(n) return total(sc:range(1, n, 1, PARTS), same) end
function ops.parallelize(list, w) return total(sc:parallelize(list, PARTS), w) end
function ops.textFile(text) return total(sc:textFile(text), one) end
function ops.textFile_gzip(gzip) return total(sc:textFile(gzip), one) end
function ops.wholeTextFiles(fixed) return totalOfValues(sc:wholeTextFiles(fixed), length) end
function ops.binaryRecords(fixed) return total(sc:binaryRecords(fixed, 16), length) end
function ops.csvFile(csv) return total(sc:csvFile(csv), function(row) return #row.name end) end
function ops.jsonFile(json, w) return total(sc:jsonFile(json), w) end
function ops.objectFile(objects, w) return total(sc:objectFile(objects), w) end
function ops.source(n, record, w)
  local function read(_)
    local i = 0
    return function()
      i = i + 1
      if i <= n // PARTS then return record(i) end
    end
  end
  return total(sc:source({ splits = listOf(PARTS, same), read = read }), w)
end

-- Transformations without a shuffle
function ops.map(values, w)
  return total(values:map(function(x) return { x, 1 } end), function(t) return w(t[1]) end)
end
function ops.mapToPair(values, w) return totalOfKeys(values:mapToPair(function(x) return x, 1 end), w) end
function ops.filter(values, w) return total(values:filter(function(x) return w(x) % 2 == 0 end), w) end
function ops.filterMap(values, w) return total(values:filterMap(function(x) return w(x) % 2 == 0 and x end), w) end
function ops.flatMap(values, w) return total(values:flatMap(function(x) return { x, x } end), w) end
function ops.flatMapToPair(values, w)
  return totalOfKeys(values:flatMapToPair(function(x) return { { x, 1 } } end), w)
end
function ops.keyBy(values, w) return totalOfKeys(values:keyBy(w), same) end
function ops.mapValues(keyed, w) return totalOfValues(keyed:mapValues(w), same) end
function ops.flatMapValues(keyed, w) return totalOfValues(keyed:flatMapValues(function(x) return { x, x } end), w) end
function ops.keys(keyed) return total(keyed:keys(), one) end
function ops.values(keyed, w) return total(keyed:values(), w) end
function ops.glom(values) return total(values:glom(), length) end
function ops.pipe(values) return total(values:pipe("cat"), one) end
function ops.mapPartitions(values, w)
  local sum = summing(w)
  return values:mapPartitions(function(items) return { sum(items) } end):sum()
end
function ops.mapPartitionsWithIndex(values, w)
  return total(values:mapPartitionsWithIndex(function(_, items) return items end), w)
end
function ops.mapPartitionsToPair(words)
  return totalOfValues(words:mapPartitionsToPair(function(items)
    local counts = {}
    for word in items do counts[word] = (counts[word] or 0) + 1 end
    return pairs(counts)
  end), same)
end
function ops.union(values, w) return total(values:union(values), w) end
function ops.coalesce(values, w) return total(values:coalesce(cores), w) end
function ops.cartesian(side, w) return side:cartesian(side):map(function(a, b) return w(a) ~ w(b) end):sum() end
function ops.zip(values, w) return values:zip(values):map(function(a, b) return w(a) + w(b) end):sum() end
function ops.zipPartitions(values, w)
  return values:zipPartitions(values, function(left, right)
    local sum = 0
    for x in left do sum = sum + w(x) + w(right()) end
    return { sum }
  end):sum()
end
function ops.zipWithIndex(values, w) return values:zipWithIndex():map(function(x, i) return w(x) ~ i end):sum() end
function ops.zipWithUniqueId(values, w)
  return values:zipWithUniqueId():map(function(x, i) return w(x) + i end):sum()
end
function ops.sample(values, n) return isNear(total(values:sample(false, 0.5), one), n / 2) end
function ops.sample_replacing(values, n) return isNear(total(values:sample(true, 0.5), one), n / 2) end
function ops.randomSplit(values, w)
  local parts = values:randomSplit({ 3, 1 })
  return total(parts[1], w) + total(parts[2], w)
end
function ops.sampleByKey(values, n, w)
  local strata = values:keyBy(function(x) return w(x) % 2 end)
  return isNear(totalOfKeys(strata:sampleByKey(false, { [0] = 0.5, 0.5 }), one), n / 2)
end

-- Shuffles
function ops.repartition(values, w) return total(values:repartition(PARTS + 1), w) end
function ops.partitionBy(keyed, w) return totalOfValues(keyed:partitionBy(PARTS), w) end
function ops.partitionBy_function(keyed, w)
  local function choose(key) return (type(key) == "string" and key:byte(-1) or firstOfKey(key)) % PARTS + 1 end
  return totalOfValues(keyed:partitionBy(sparkl.Partitioner(PARTS, choose)), w)
end
function ops.reduceByKey(keyed, w) return totalOfValues(keyed:reduceByKey(heavier(w)), w) end
function ops.foldByKey(keyed, w) return totalOfValues(keyed:mapValues(w):foldByKey(0, math.max), same) end
function ops.aggregateByKey(keyed, w)
  local function step(state, x) return { state[1] + w(x), state[2] + 1 } end
  local function merge(a, b) return { a[1] + b[1], a[2] + b[2] } end
  return totalOfValues(keyed:aggregateByKey({ 0, 0 }, step, merge), function(state) return state[1] // state[2] end)
end
function ops.combineByKey(keyed)
  local function append(list, x)
    list[#list + 1] = x
    return list
  end
  local function merge(a, b) return table.move(b, 1, #b, #a + 1, a) end
  return totalOfValues(keyed:combineByKey(function(x) return { x } end, append, merge), function(l) return #l * #l end)
end
function ops.groupByKey(keyed, w)
  return totalOfValues(keyed:groupByKey(), function(group)
    local sum = 0
    for _, x in ipairs(group) do sum = sum + w(x) end
    return sum // #group
  end)
end
function ops.groupByKey_stream(keyed, w) return totalOfValues(keyed:groupByKey({ stream = true }), summing(w)) end
function ops.groupBy(repeats, rank) return totalOfValues(repeats:groupBy(rank), function(l) return #l * #l end) end
function ops.cogroup(keyed, dimension)
  return totalOfValues(keyed:cogroup(dimension), function(groups) return #groups[1] * (#groups[2] + 1) end)
end
function ops.join(keyed, dimension, w) return matches(keyed:join(dimension), w) end
function ops.leftOuterJoin(keyed, dimension, w) return matches(keyed:leftOuterJoin(dimension), w) end
function ops.rightOuterJoin(keyed, dimension, w) return matches(keyed:rightOuterJoin(dimension), w) end
function ops.fullOuterJoin(keyed, dimension, w) return matches(keyed:fullOuterJoin(dimension), w) end
function ops.subtractByKey(keyed, dimension, w) return totalOfValues(keyed:subtractByKey(dimension), w) end
function ops.distinct(repeats, w) return total(repeats:distinct(), w) end
function ops.distinctBy(repeats, rank, w) return total(repeats:distinctBy(rank), w) end
function ops.intersection(repeats, others, w) return total(repeats:intersection(others), w) end
function ops.subtract(repeats, others, w) return total(repeats:subtract(others), w) end
function ops.topByKey(keyed, w) return totalOfValues(keyed:topByKey(3), function(top) return w(top[#top]) end) end
function ops.topByKey_ranked(keyed, w)
  return totalOfValues(keyed:topByKey(3, w), function(top) return w(top[#top]) end)
end
function ops.countApproxDistinctByKey(keyed) return totalOfValues(keyed:countApproxDistinctByKey(), same) end
function ops.sortByKey(keyed) return descents(keyed:sortByKey():keys():map(firstOfKey)) end
function ops.sortBy(repeats, rank) return descents(repeats:sortBy(rank):map(rank)) end
function ops.repartitionAndSortWithinPartitions(keyed)
  return descents(keyed:repartitionAndSortWithinPartitions(PARTS):keys():map(firstOfKey))
end

-- Actions
function ops.count(values) return values:count() end
function ops.first(values, w) return w(values:first()) end
function ops.isEmpty(values, w) return values:filter(function(x) return w(x) < 0 end):isEmpty() end
function ops.take(values, n, w) return later(values:take(n // 2), w) end
function ops.takeSample(values, n) return #values:takeSample(false, n // 10) end
function ops.collect(values, w) return later(values:collect(), w) end
function ops.collect_pairs(keyed, w) return later(keyed:collect(), function(pair) return w(pair[2]) end) end
function ops.collectAsMap(named, w) return later(named:collectAsMap(), w) end
function ops.toLocalIterator(values, w) return summing(w)(values:toLocalIterator()) end
function ops.countByKey(named) return later(named:countByKey(), function(count) return count * count end) end
function ops.countByValue(words) return later(words:countByValue(), function(count) return count * count end) end
function ops.reduceByKeyLocally(named, w) return later(named:reduceByKeyLocally(heavier(w)), w) end
function ops.countApproxDistinct(values, n) return math.abs(values:countApproxDistinct(0.02) / n - 0.63) < 0.1 end
function ops.lookup(keyed, key, w) return later(keyed:lookup(key(1)), w) end
function ops.min(values, w) return w(values:min()) end
function ops.max(values, w) return w(values:max(w)) end
function ops.top(values, w) return later(values:top(10, w), w) end
function ops.takeOrdered(values, n, w) return later(values:takeOrdered(n // 10), w) end
function ops.takeOrdered_ranked(values, n, rank, w) return later(values:takeOrdered(n // 10, rank), w) end
function ops.reduce(values, w) return w(values:reduce(heavier(w))) end
function ops.treeReduce(values, w) return w(values:treeReduce(heavier(w))) end
function ops.fold(numbers) return numbers:fold(0, add) end
function ops.aggregate(values, w) return values:aggregate(0, adding(w), add) end
function ops.treeAggregate(values, w) return values:treeAggregate(0, adding(w), add) end
function ops.sum(numbers) return numbers:sum() end
function ops.stats(numbers) return numbers:stats().stdev end
function ops.histogram(numbers) return select(2, numbers:histogram(20))[7] end
function ops.percentiles(numbers) return later(numbers:percentiles({ 50, 95 }), same) end
function ops.runJob(values, w) return later(sc:runJob(values, summing(w)), same) end
function ops.foreach(values, w)
  local sum = sc:accumulator(0)
  values:foreach(function(x) sum:add(w(x)) end)
  return sum:value()
end
function ops.foreachPartition(values, w)
  local sum, sumOf = sc:accumulator(0), summing(w)
  values:foreachPartition(function(items) sum:add(sumOf(items)) end)
  return sum:value()
end
function ops.accumulator_merging(values, w)
  local most = sc:accumulator(0, math.max)
  values:foreach(function(x) most:add(w(x)) end)
  return most:value()
end

-- Saves and storage
function ops.saveAsTextFile(values) return lines(saved(values, "saveAsTextFile")) end
function ops.saveAsTextFile_gzip(values) return lines(saved(values, "saveAsTextFile", { compression = "gzip" })) end
function ops.saveAsCsvFile(rows) return lines(saved(rows, "saveAsCsvFile", { header = false })) end
function ops.saveAsJsonFile(values) return lines(saved(values, "saveAsJsonFile")) end
function ops.saveAsObjectFile(values, w)
  local path = saved(values, "saveAsObjectFile")
  return function() return total(sc:objectFile(path), w) end
end
local function twice(rdd, w) return total(rdd, w) + total(rdd, w) end
function ops.cache(values, w) return twice(values:map(same):cache(), w) end
function ops.persist_disk(values, w) return twice(values:map(same):persist("DISK_ONLY"), w) end
function ops.checkpoint(values, w) return twice(values:map(same):checkpoint(), w) end

-- Large shared values
local function byPosition(n, count, find)
  return total(sc:range(1, n, 1, PARTS), function(i) return find(scramble(i) % count + 1) end)
end
function ops.captured_list(n, tenth, w) return byPosition(n, #tenth, function(i) return w(tenth[i]) end) end
function ops.captured_map(n, dictionary, key, w)
  return byPosition(n, n // 10, function(i) return w(dictionary[key(i)]) end)
end
function ops.broadcast_list(n, tenth, w)
  local shared = sc:broadcast(tenth)
  return byPosition(n, #tenth, function(i) return w(shared.value[i]) end)
end
function ops.broadcast_map(n, dictionary, key, w)
  local shared = sc:broadcast(dictionary)
  return byPosition(n, n // 10, function(i) return w(shared.value[key(i)]) end)
end

-- Functions that cannot compile
function ops.interpreted_map(values, w) return total(values, interpreted(w)) end
function ops.interpreted_flatMap(values, w)
  return total(values:flatMap(interpreted(function(x) return { x, x } end)), w)
end
function ops.interpreted_mapPartitions(values, w)
  local sum = summing(w)
  return values:mapPartitions(interpreted(function(items) return { sum(items) } end)):sum()
end
function ops.interpreted_reduceByKey(keyed, w)
  return totalOfValues(keyed:reduceByKey(function(a, b) return (isYieldable() or w(a) >= w(b)) and a or b end), w)
end

---- The requests ----

local function parametersOf(f)
  return listOf(debug.getinfo(f, "u").nparams, function(i) return debug.getlocal(f, i) end)
end

local made, dataset, operation, result = {}, nil, nil, nil

local function argumentsOf(f)
  local arguments = parametersOf(f)
  for i, name in ipairs(arguments) do
    made[name] = made[name] or inputs[name](table.unpack(argumentsOf(inputs[name])))
    arguments[i] = made[name]
  end
  return arguments
end

local function needsOf(f, needs)
  for _, name in ipairs(parametersOf(f)) do
    needs[#needs + 1] = name
    if inputs[name] then needsOf(inputs[name], needs) end
  end
  return needs
end

local requests = {}

function requests.list()
  local needs = {}
  for name, f in pairs(ops) do needs[name] = needsOf(f, {}) end
  return sparkl.json.encode(needs)
end

function requests.prepare(name, shape, spread, size)
  if dataset ~= shape .. spread .. size then
    local n = tonumber(size)
    dataset, made = shape .. spread .. size, { n = n, spread = SPREADS[spread], span = spread == "few" and FEW or n }
    for field, f in pairs(SHAPES[shape]) do made[field] = f end
  end
  collectgarbage()
  operation = ops[name]
  argumentsOf(operation)
end

function requests.run() result = operation(table.unpack(argumentsOf(operation))) end

function requests.answer()
  local answer = result
  if type(answer) == "function" then answer = answer() end
  result = nil
  return answer
end

local function serve(line)
  local words = sparkl.split(line, " ")
  print(requests[words[1]](table.unpack(words, 2)))
  io.stdout:flush()
end

if ... ~= "serve" then return serve end
for line in io.lines() do serve(line) end
