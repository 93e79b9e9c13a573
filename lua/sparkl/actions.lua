--- Actions that fetch, count and fold records.
local base = require("sparkl.base")
local check = require("sparkl.check")
local core = require("sparkl.core")

---@class sparkl.RDD
local RDD = base.RDD

--- A list of all the records, in order; a pair is the list `{key, value}`.
---
--- It is an error if a partition exceeds the memory limit, or the list takes 60% of the machine's memory.
---
---     sc:range(1, 3):collect() --> {1, 2, 3}
---@return any[]
function RDD:collect() return (base.run(self)) end

--- A table from each key to its last value. Keys that are tables or NaN are refused.
---
---     sc:parallelize({{"a", 1}, {"b", 2}}):collectAsMap() --> {a = 1, b = 2}
---@return table
function RDD:collectAsMap() return (base.run(base.asPairs(self), { as = "map" })) end

--- The number of records.
---
---     sc:range(1, 1000):count() --> 1000
---@return integer
function RDD:count() return (select(2, base.run(self, { sink = "count", as = "nothing" }))) end

---@param first integer
---@param last integer
---@return integer[]
local function sequence(first, last)
  local list = {}
  for i = first, last do list[i - first + 1] = i end
  return list
end

--- Reads one partition, and then as many more as seem to be needed, up to four times those so far.
---@param rdd sparkl.RDD
---@param n integer
---@return any[]
local function take(rdd, n)
  local records, done, total = {}, 0, core.partitionCount(rdd)
  while #records < n and done < total do
    local likely = #records > 0 and 1.5 * (n - #records) * done / #records or math.huge
    local last = math.min(total, done + math.max(1, math.ceil(math.min(likely, 4 * done))))
    local params, partitions = { limit = n - #records }, sequence(done + 1, last)
    base.run(rdd, { params = params, partitions = partitions, into = records, continues = done > 0 })
    done = last
  end
  return records
end

--- A list of the first `n` records. It computes little more than those.
---
---     sc:range(1, 1e12):take(3) --> {1, 2, 3}
---@param n integer
---@return any[]
function RDD:take(n) return take(self, check.integer(n, "n", 0)) end

--- The first record. An empty RDD is an error.
---
---     sc:parallelize({"a", "b"}):first() --> "a"
---@return any
function RDD:first()
  local record = take(self, 1)[1]
  if record == nil then check.fail("the RDD is empty") end
  return record
end

--- Whether there are no records.
---
---     sc:range(1, 0):isEmpty() --> true
---@return boolean
function RDD:isEmpty() return #take(self, 1) == 0 end

--- Calls a function on each record, in the tasks.
---
--- Results come back only through accumulators or the outside world: writing to a captured table is an error.
---
---     local total = sc:accumulator(0)
---     sc:range(1, 4):foreach(function(x) total:add(x) end)
---     total:value() --> 10
---@param f function
function RDD:foreach(f) base.run(base.chain(self, "foreach", check.func(f, "f")), { as = "nothing" }) end

--- Calls a function with an iterator over each partition, in the tasks.
---
---     local batches = sc:accumulator(0)
---     sc:range(1, 100, 1, 4):foreachPartition(function(_) batches:add(1) end)
---     batches:value() --> 4
---@param f fun(items: function)
function RDD:foreachPartition(f)
  base.run(base.chain(self, "foreachPartition", check.partitionFunc(f)), { as = "nothing" })
end

--- An RDD with one state for each partition that has records. With `merging`, the records are states.
---@param rdd sparkl.RDD
---@param combiner sparkl.Step
---@param merging? boolean
---@return sparkl.RDD
local function folded(rdd, combiner, merging)
  return base.derive(rdd, { kind = "fold", params = { code = combiner, merging = merging }, pairs = false })
end

--- The states to merge, in order: the zero value if there is one, then each partition's state or else the zero.
---@param states sparkl.RDD
---@param zero any
---@return any[]
local function fetchStates(states, zero)
  local results, list = base.run(states, { as = "partitions" }), { zero }
  for i = 1, core.partitionCount(states) do
    local state = results[i]
    if state == nil then state = zero end
    list[#list + 1] = state
  end
  return list
end

--- Folds an RDD. With a `depth`, tasks merge neighbouring partitions' states, but there are tasks for every worker.
--- The last merge is a task too, so that the rules for functions are the same however many partitions there are.
---@param rdd sparkl.RDD
---@param fold sparkl.Fold
---@param depth? integer
---@return any
local function foldAll(rdd, fold, depth)
  local sc, count = core.contextOf(rdd), core.partitionCount(rdd)
  local combiner = base.combiner(sc, fold)
  local states = folded(rdd, combiner)
  local groups = depth and math.max(math.ceil(count ^ (1 / depth)), 4 * core.settings(sc).workers) or count
  if groups < count then states = folded(states:coalesce(groups), combiner, true) end
  local list = fetchStates(states, fold.zero)
  if #list == 0 then check.fail("the RDD is empty; fold takes a value to start from") end
  if #list == 1 then return core.copy(list[1]) end
  return base.run(folded(sc:parallelize(list, 1), combiner, true), { continues = true, merges = true })[1]
end

---@param depth any
---@return integer
local function checkDepth(depth) return check.optional(check.integer, depth, "the depth", 1) or 2 end

---@param zero any
---@param add any
---@param merge any
---@return sparkl.Fold
local function checkAggregation(zero, add, merge)
  check.that(zero ~= nil, zero, "the zero value", "given")
  return { zero = zero, add = check.func(add, "add"), merge = check.func(merge, "merge") }
end

--- Merges all the records into one, in order, with an associative function. An empty RDD is an error.
---
---     sc:range(1, 5):reduce(function(a, b) return a * b end) --> 120
---@param f fun(a: any, b: any): any
---@return any
function RDD:reduce(f) return foldAll(self, { add = check.func(f, "f") }) end

--- Like `reduce`, from a zero value.
---
--- Each partition starts from a copy of `zero`, and so does the last merge: it must make no difference to a value.
---
---     sc:parallelize({"a", "b", "c"}):fold("", function(a, b) return a .. b end) --> "abc"
---@param zero any
---@param f fun(a: any, b: any): any
---@return any
function RDD:fold(zero, f)
  return foldAll(self, { zero = check.that(zero ~= nil, zero, "the zero value", "given"), add = check.func(f, "f") })
end

--- Like `fold`, with a state of another type than the records.
---
--- `add` and `merge` may change their first argument, and return it.
---
---     sc:parallelize({"ant", "wasp"}):aggregate(0,
---       function(letters, word) return letters + #word end,
---       function(a, b) return a + b end) --> 7
---@param zero any
---@param add fun(state: any, record: any): any
---@param merge fun(a: any, b: any): any
---@return any
function RDD:aggregate(zero, add, merge) return foldAll(self, checkAggregation(zero, add, merge)) end

--- Like `reduce`, but tasks do most of the merging.
---
--- Of `n` partitions' results, about `n ^ (1 / depth)` reach the driver.
---
---     sc:range(1, 1000, 1, 100):treeReduce(math.max) --> 1000
---@param f fun(a: any, b: any): any
---@param depth? integer by default 2
---@return any
function RDD:treeReduce(f, depth) return foldAll(self, { add = check.func(f, "f") }, checkDepth(depth)) end

--- Like `aggregate`, merging as `treeReduce` does.
---
---     local function add(a, b) return a + b end
---     sc:range(1, 1000, 1, 100):treeAggregate(0, add, add) --> 500500
---@param zero any
---@param add fun(state: any, record: any): any
---@param merge fun(a: any, b: any): any
---@param depth? integer by default 2
---@return any
function RDD:treeAggregate(zero, add, merge, depth)
  return foldAll(self, checkAggregation(zero, add, merge), checkDepth(depth))
end

local ITERATOR_MEMORY = 32 << 20

--- A function that gives each partition in turn, and then nil. It runs them in growing groups, whose tasks
--- put what exceeds their share of the memory in files.
---@param rdd sparkl.RDD
---@return fun(): sparkl.Spooled?
---@return fun() close
local function partitionsOf(rdd)
  local settings, total = core.settings(rdd), core.partitionCount(rdd)
  local memory, group = math.min(ITERATOR_MEMORY, settings.memory // 16), settings.workers
  local waiting, position, done = {}, 0, 0
  local function close()
    for _, spooled in ipairs(waiting) do core.closeSpooled(spooled) end
    waiting, position = {}, 0
  end
  local function runGroup()
    local partitions = sequence(done + 1, math.min(total, done + group))
    local job = { sink = "spool", params = { memory = memory // #partitions }, as = "spools", partitions = partitions }
    waiting = base.run(rdd, job)
    done = done + #partitions
    group = math.min(group * 2, 64 * settings.workers)
  end
  return function()
    core.contextOf(rdd) -- raises if it was stopped, which is not the end of the records
    if position > 0 then core.closeSpooled(waiting[position]) end
    if position == #waiting then
      close()
      if done == total then return nil end
      runGroup()
    end
    position = position + 1
    return waiting[position]
  end, function()
    close()
    done = total
  end
end

--- An iterator over all the records, in order, for a `for` loop; over pairs it gives a key and a value.
---
--- Partitions are computed in parallel, a few at a time, and at most 32 MiB of them wait in memory. The rest
--- wait in scratch files, which go when the loop ends.
---
---     local lines = {}
---     for word, n in sc:parallelize({"a", "b"}):zipWithIndex():toLocalIterator() do lines[n] = word end
---     lines --> {"a", "b"}
---@return fun(): any, any
function RDD:toLocalIterator()
  local nextPartition, close = partitionsOf(self)
  local iterate = core.spooledIterator(core.entry("toLocalIterator", nextPartition), base.hasPairs(self))
  ---@diagnostic disable-next-line: redundant-return-value
  return iterate, nil, nil, setmetatable({}, { __close = close })
end
