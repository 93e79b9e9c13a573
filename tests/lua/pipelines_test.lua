--- Random pipelines give what a sequential model does, for any workers, partitions, memory and compiler mode.
--- A failure names its seed; `SPARKL_SEED=n` runs that pipeline alone.
local model = require("model")
local t = require("harness")

--- How much of a result's arrangement the rules fix.
local ANY_ORDER, ORDER, PARTITIONS = 1, 2, 3

--- An RDD of integers, or of pairs of a key and an integer, beside what it should hold.
---@class Flow
---@field rdd sparkl.RDD
---@field parts any[][]
---@field fixed integer

--- The pipeline being built.
---@class Run
---@field sc sparkl.Context
---@field key fun(x: integer): any
---@field size integer
---@field flows Flow[]
---@field totals {accumulator: sparkl.Accumulator, wanted: integer}[]
---@field log string[]

---@type Run
local run

local random = math.random
local function choose(list) return list[random(#list)] end
local function partitions() return choose({ 1, 2, 3, 5, 16 }) end
local function identity(x) return x end
local function add(a, b) return a + b end
local function first(pair) return pair[1] end
local function second(pair) return pair[2] end
local function records(flow) return model.concat(flow.parts) end

--- A number of partitions, a partitioner or the default.
local function placement() return ({ partitions(), sparkl.HashPartitioner(partitions()) })[random(3)] end

--- A flow whose partitions are each the result of `f` on the old one.
local function narrow(flow, rdd, f) return { rdd = rdd, parts = model.map(flow.parts, f), fixed = flow.fixed } end
local function mapped(flow, rdd, f) return narrow(flow, rdd, function(part) return model.map(part, f) end) end
local function whole(rdd, list, fixed) return { rdd = rdd, parts = { list }, fixed = fixed or ANY_ORDER } end

--- A digest of a list of integers. It depends on their order only where that is fixed.
local function digester(flow)
  local factor = flow.fixed >= ORDER and 31 or 1
  return function(list)
    local digest = #list
    for _, x in ipairs(list) do digest = (digest * factor + x) % 1009 end
    return digest
  end
end

local function keyFunction(spread)
  return choose({
    function(x) return x % spread - 2 end,
    function(x) return ("key %d"):format(x % spread) end,
    function(x) return { x % 3, tostring(x % spread) } end,
    function(x) return x % spread / 4 end,
  })
end

---@return Flow
local function source()
  local n, list = partitions(), {}
  local size, step = random(6) == 1 and random(0, 1) or random(run.size), choose({ 1, -3, false })
  for i = 1, size do list[i] = step and i * step or random(-run.size, run.size) end
  local rdd = step and run.sc:range(step, size * step, step, n) or run.sc:parallelize(list, n)
  return { rdd = rdd, parts = model.slices(list, n), fixed = PARTITIONS }
end

---@param flow Flow
---@return Flow
local function keyed(flow)
  local key = run.key
  return mapped(flow, flow.rdd:map(function(x) return key(x), x end), function(x) return { key(x), x } end)
end

--- A new flow or an earlier one, with the same kind of records.
---@param flow Flow
---@return Flow
local function another(flow)
  local earlier = choose(run.flows)
  if random(2) == 1 and earlier.rdd:hasPairs() == flow.rdd:hasPairs() then return earlier end
  return flow.rdd:hasPairs() and keyed(source()) or source()
end

--- Each takes a flow and returns the next, or nil if it does not apply.
---@alias Operations table<string, fun(flow: Flow): Flow?>

---@type Operations, Operations, Operations
local onValues, onPairs, onBoth = { toKeyed = keyed }, {}, {}

function onValues.map(flow)
  local factor = random(-3, 3)
  local function f(x) return (x * factor + x // 3) % 10007 end
  return mapped(flow, flow.rdd:map(f), f)
end

function onValues.filterMap(flow)
  local function f(x) return x % 3 ~= 0 and #tostring(x) + x end
  return narrow(flow, flow.rdd:filterMap(f), function(part) return model.filter(model.map(part, f), identity) end)
end

function onValues.flatMap(flow)
  local function f(x) return x % 3 == 0 and {} or x % 3 == 1 and { x } or { x, -x } end
  return narrow(flow, flow.rdd:flatMap(f), function(part) return model.flatMap(part, f) end)
end

--- Records that are tables and text for a while, of shapes and types that vary, sometimes through a cache.
function onValues.disguise(flow)
  local function disguise(x)
    if x % 7 == 0 then return { number = x + 0.0, note = false } end
    return x % 5 == 0 and { text = ("<%d>"):format(x) } or { number = x, list = { x, nil, "x" } }
  end
  local function reveal(record) return math.tointeger(record.number or tonumber(record.text:match("<(.*)>"))) end
  local disguised = flow.rdd:map(disguise)
  return narrow(flow, (random(2) == 1 and disguised:cache() or disguised):map(reveal), identity)
end

--- Adds to an accumulator, and then needs the interpreter for some records.
function onValues.counted(flow)
  local seen = run.sc:accumulator(0)
  local rdd = flow.rdd:map(function(x)
    seen:add(1)
    return x % 11 == 0 and os.time() and x or x
  end)
  table.insert(run.totals, { accumulator = seen, wanted = rdd:count() })
  return narrow(flow, rdd, identity)
end

function onValues.keyBy(flow)
  return mapped(flow, flow.rdd:keyBy(run.key), function(x) return { run.key(x), x } end)
end

function onValues.glom(flow)
  if flow.fixed < PARTITIONS then return nil end
  return narrow(flow, flow.rdd:glom():map(digester(flow)), function(part) return { digester(flow)(part) } end)
end

function onValues.mapPartitionsWithIndex(flow)
  if flow.fixed < PARTITIONS then return nil end
  local rdd = flow.rdd:mapPartitionsWithIndex(function(index, items)
    return function()
      local x = items()
      return x and x + index
    end
  end)
  return narrow(flow, rdd, function(part, index) return model.map(part, function(x) return x + index end) end)
end

function onValues.zip(flow)
  return mapped(flow, flow.rdd:zip(flow.rdd:map(math.abs)):map(add), function(x) return x + math.abs(x) end)
end

function onValues.zipWithIndex(flow)
  if flow.fixed < ORDER then return nil end
  local index = 0
  return mapped(flow, flow.rdd:zipWithIndex():map(add), function(x)
    index = index + 1
    return x + index
  end)
end

function onValues.zipWithUniqueId(flow)
  if flow.fixed < PARTITIONS then return nil end
  return narrow(flow, flow.rdd:zipWithUniqueId():map(add), function(part, k)
    return model.map(part, function(x, i) return x + k + (i - 1) * #flow.parts end)
  end)
end

function onValues.cartesian(flow)
  local rdd = flow.rdd:cartesian(run.sc:range(1, 2, 1, random(3))):map(add)
  return whole(rdd, model.flatMap(records(flow), function(x) return { x + 1, x + 2 } end))
end

function onValues.sortBy(flow)
  if flow.fixed < ORDER then return nil end
  local ascending = random(2) == 1
  local rdd = flow.rdd:sortBy(run.key, ascending, partitions())
  return whole(rdd, model.sorted(records(flow), run.key, ascending), ORDER)
end

function onPairs.values(flow) return mapped(flow, flow.rdd:values(), second) end

function onPairs.filter(flow)
  local function f(_, x) return x % 4 ~= 1 end
  return narrow(flow, flow.rdd:filter(f), function(part)
    return model.filter(part, function(pair) return f(pair[1], pair[2]) end)
  end)
end

function onPairs.flatMapValues(flow)
  local function f(x) return x % 2 == 0 and { x // 2, 1 } or {} end
  return narrow(flow, flow.rdd:flatMapValues(f), function(part)
    return model.flatMap(part, function(pair) return model.map(f(pair[2]), function(x) return { pair[1], x } end) end)
  end)
end

function onPairs.partitionBy(flow) return whole(flow.rdd:partitionBy(partitions()), records(flow)) end

function onPairs.sortByKey(flow)
  local ascending = random(2) == 1
  local sorted = model.sorted(records(flow), first, ascending)
  return whole(flow.rdd:sortByKey(ascending, partitions()), sorted, math.min(flow.fixed, ORDER))
end

--- A flow with `f` of each key's values.
local function perKey(flow, rdd, f)
  return whole(rdd, model.map(model.grouped(records(flow)), function(group) return { group[1], f(group[2]) } end))
end

function onPairs.reduceByKey(flow)
  local f = choose({ add, math.max, flow.fixed >= ORDER and function(_, b) return b end or nil })
  return perKey(flow, flow.rdd:reduceByKey(f, placement()), function(values) return model.fold(values, f) end)
end

function onPairs.aggregateByKey(flow)
  local function append(list, x)
    list[#list + 1] = x
    return list
  end
  local function merge(a, b) return table.move(b, 1, #b, #a + 1, a) end
  return perKey(flow, flow.rdd:aggregateByKey({}, append, merge, placement()):mapValues(digester(flow)), digester(flow))
end

function onPairs.groupByKey(flow)
  return perKey(flow, flow.rdd:groupByKey(placement()):mapValues(digester(flow)), digester(flow))
end

function onPairs.topByKey(flow)
  local digest = digester({ fixed = ORDER })
  return perKey(flow, flow.rdd:topByKey(2):mapValues(digest), function(values)
    return digest(model.head(model.sorted(values, identity, false), 2))
  end)
end

local JOINS = { join = {}, leftOuterJoin = { true }, rightOuterJoin = { false, true }, fullOuterJoin = { true, true } }
for name, keeps in pairs(JOINS) do
  onPairs[name] = function(flow)
    local other = another(flow)
    if #records(other) * #records(flow) > 50 * run.size then other = onPairs.reduceByKey(other) --[[@as Flow]] end
    local function mix(both) return ((both[1] or 7) * 3 - (both[2] or 11)) % 10007 end
    local joined = model.join(records(flow), records(other), keeps[1], keeps[2])
    local rdd = flow.rdd[name](flow.rdd, other.rdd, placement()):mapValues(mix)
    return whole(rdd, model.map(joined, function(pair) return { pair[1], mix(pair[2]) } end))
  end
end

function onPairs.cogroup(flow)
  local other = another(flow)
  local digestLeft, digestRight = digester(flow), digester(other)
  local function mix(both) return digestLeft(both[1]) - 2 * digestRight(both[2]) end
  local _, lefts = model.grouped(records(flow))
  local _, rights = model.grouped(records(other))
  local keys = model.distinct(model.map(model.concat({ records(flow), records(other) }), first))
  local wanted = model.map(keys, function(key) return { key, mix({ lefts(key), rights(key) }) } end)
  return whole(flow.rdd:cogroup(other.rdd):mapValues(mix), wanted)
end

function onPairs.subtractByKey(flow)
  local other = another(flow)
  local has = model.membership(model.map(records(other), first))
  local wanted = model.filter(records(flow), function(pair) return not has(pair[1]) end)
  return whole(flow.rdd:subtractByKey(other.rdd, placement()), wanted)
end

function onBoth.cache(flow) return narrow(flow, flow.rdd:cache(), identity) end
function onBoth.checkpoint(flow) return narrow(flow, flow.rdd:checkpoint(), identity) end
function onBoth.repartition(flow) return whole(flow.rdd:repartition(partitions()), records(flow)) end
function onBoth.distinct(flow) return whole(flow.rdd:distinct(placement()), model.distinct(records(flow))) end
function onBoth.randomSplit(flow) return whole(run.sc:union(flow.rdd:randomSplit({ 1, 2 })), records(flow)) end

function onBoth.coalesce(flow)
  return whole(flow.rdd:coalesce(partitions()), records(flow), math.min(flow.fixed, ORDER))
end

function onBoth.union(flow)
  local other = another(flow)
  local fixed = flow.rdd:partitioner() and ANY_ORDER or math.min(flow.fixed, other.fixed)
  return { rdd = flow.rdd:union(other.rdd), parts = model.concat({ flow.parts, other.parts }), fixed = fixed }
end

function onBoth.intersection(flow)
  local other = another(flow)
  local wanted = model.filter(model.distinct(records(flow)), model.membership(records(other)))
  return whole(flow.rdd:intersection(other.rdd), wanted)
end

function onBoth.subtract(flow)
  local other = another(flow)
  local has = model.membership(records(other))
  return whole(flow.rdd:subtract(other.rdd), model.filter(records(flow), function(record) return not has(record) end))
end

function onBoth.sortWhole(flow)
  local key = flow.rdd:hasPairs() and function(k, v) return { k, v } end or identity
  return whole(flow.rdd:sortBy(key), model.sorted(records(flow), identity, true), ORDER)
end

--- Each compares an action's result with the model's.
---@type table<string, fun(flow: Flow, list: any[])>
local actions = {}

local function compare(flow, got, wanted) (flow.fixed >= ORDER and t.equal or t.sameItems)(got, wanted) end

function actions.collect(flow, list)
  compare(flow, flow.rdd:collect(), list)
  if flow.fixed == PARTITIONS then t.equal(flow.rdd:glom():collect(), flow.parts) end
end

function actions.count(flow, list) t.equal({ flow.rdd:count(), flow.rdd:isEmpty() }, { #list, #list == 0 }) end

function actions.take(flow, list)
  local n = random(0, #list + 1)
  local taken = flow.rdd:take(n)
  t.equal(taken, model.head(flow.fixed >= ORDER and list or flow.rdd:collect(), n))
end

function actions.top(flow, list)
  t.equal(flow.rdd:top(3), model.head(model.sorted(list, identity, false), 3))
  t.equal(flow.rdd:takeOrdered(40), model.head(model.sorted(list, identity, true), 40))
end

function actions.toLocalIterator(flow, list)
  local got = {}
  for key, value in flow.rdd:toLocalIterator() do got[#got + 1] = value and { key, value } or key end
  compare(flow, got, list)
end

function actions.sum(flow, list)
  if flow.rdd:hasPairs() then flow, list = onPairs.values(flow) --[[@as Flow]], model.map(list, second) end
  local sum = model.fold(list, add, 0)
  t.equal({ flow.rdd:sum(), flow.rdd:fold(0, add), flow.rdd:treeAggregate(0, add, add) }, { sum, sum, sum })
end

function actions.lookup(flow, list)
  if not flow.rdd:hasPairs() then return end
  local key = run.key(random(10))
  compare(flow, flow.rdd:lookup(key), select(2, model.grouped(list))(key))
end

function actions.foreach(flow, list)
  local seen = run.sc:accumulator(0)
  flow.rdd:foreach(function(...) seen:add(select("#", ...)) end)
  t.equal(seen:value(), #list * (flow.rdd:hasPairs() and 2 or 1))
end

---@param choices table<string, function>
---@return function
local function pick(choices)
  local names = {}
  for name in pairs(choices) do names[#names + 1] = name end
  table.sort(names)
  local name = choose(names)
  table.insert(run.log, name)
  return choices[name]
end

--- Actions run between transformations too, and last on an earlier flow, so that jobs meet what others left.
local function runPipeline()
  local flow = source()
  for _ = 1, random(10) do
    table.insert(run.flows, flow)
    if random(5) == 1 then pick(actions)(flow, records(flow)) end
    local following = pick(random(3) == 1 and onBoth or flow.rdd:hasPairs() and onPairs or onValues)(flow)
    if following and #records(following) <= 20 * run.size then flow = following end
    if not flow.rdd:hasPairs() and random(4) == 1 then flow = keyed(flow) end
  end
  pick(actions)(flow, records(flow))
  actions.collect(flow, records(flow))
  flow = choose(run.flows)
  actions.collect(flow, records(flow))
  for _, total in ipairs(run.totals) do t.equal(total.accumulator:value(), total.wanted, "an accumulator") end
end

---@param sc sparkl.Context
---@param seed integer
local function tryPipeline(sc, seed)
  math.randomseed(seed)
  local size = t.long and seed % 250 == 0 and 100000 or seed % 25 == 0 and 5000 or 50
  run = { sc = sc, key = keyFunction(choose({ 4, size })), size = size, flows = {}, totals = {}, log = {} }
  local succeeded, problem = pcall(runPipeline)
  if not succeeded then error(("seed %d (%s): %s"):format(seed, table.concat(run.log, ", "), problem), 0) end
end

local only = math.tointeger(tonumber(os.getenv("SPARKL_SEED") or "") or 0.5)
local COUNTS = { off = t.long and 1000 or 50, auto = t.long and 300 or 10, always = t.long and 200 or 4 }
local seed = 0
for _, workers in ipairs({ 1, 2, 8 }) do
  for _, jit in ipairs({ "off", "auto", "always" }) do
    local from = seed + 1
    seed = seed + COUNTS[jit]
    t.test(("%d workers, jit %s"):format(workers, jit), function()
      local options = { master = ("local[%d]"):format(workers), jit = jit, memory = workers == 2 and "16m" or nil }
      t.withContext(options, function(sc)
        for each = only or from, only or seed do tryPipeline(sc, each) end
      end)
    end)
  end
end

t.finish()
