--- The context: making one, the sources in memory, shared variables and jobs.
local base = require("sparkl.base")
local check = require("sparkl.check")
local core = require("sparkl.core")

---@class sparkl.Context
local Context = base.Context
---@class sparkl
local sparkl = base.sparkl

--- Makes a context. The `sparkl` command has made one already, which is the global `sc`.
---
--- The options are those of the command line: `master`, `memory`, `scratch`, `checkpointDir`, `fresh`, `seed`,
--- `maxFailures`, `jit`, `parallelism` and `bufferSize`. A context stops when it is collected, or when a
--- `<close>` variable that holds it goes out of scope.
---
---     local other <close> = sparkl.context({master = "local[3]", memory = "256m"})
---     other:range(1, 100):getNumPartitions() --> 3
---@param options? table<string, string|number|boolean>
---@return sparkl.Context
function sparkl.context(options)
  local texts = {}
  for name, value in pairs(check.optional(check.table, options, "the options") or {}) do
    check.string(name, "the name of an option")
    local plain = math.type(value) or type(value) == "string" or type(value) == "boolean"
    check.that(plain, value, "the option " .. name, "a string, number or boolean")
    texts[name] = tostring(math.type(value) and math.tointeger(value) or value)
  end
  return core.context(texts)
end

---@param sc sparkl.Context
---@param partitions any
---@return integer
local function slices(sc, partitions)
  return check.optional(check.partitions, partitions) or core.settings(sc).parallelism
end

--- An RDD of a copy of a list's items.
---
--- Partition `i` of `n` has items `(i - 1) * #list // n + 1` to `i * #list // n`.
---
---     sc:parallelize({"a", "b", "c"}, 2):glom():collect() --> {{"a"}, {"b", "c"}}
---@param list any[]
---@param partitions? integer by default, `sc:defaultParallelism()`
---@return sparkl.RDD
function Context:parallelize(list, partitions)
  list, partitions = check.list(list, "the data"), slices(self, partitions)
  local blob, id = core.blob(self, list)
  local params = { blob = id, count = #list, slices = partitions }
  return base.derive(self, { kind = "parallelize", params = params, blobs = { blob } })
end

--- An RDD of the integers that `for i = first, last, step` visits.
---
---     sc:range(1, 4):collect() --> {1, 2, 3, 4}
---     sc:range(10, 0, -5):collect() --> {10, 5, 0}
---@param first integer
---@param last integer
---@param step? integer by default 1
---@param partitions? integer by default, `sc:defaultParallelism()`
---@return sparkl.RDD
function Context:range(first, last, step, partitions)
  local params = {
    first = check.integer(first, "the first number"),
    last = check.integer(last, "the last number"),
    step = check.optional(check.integer, step, "the step") or 1,
    slices = slices(self, partitions),
  }
  if params.step == 0 then check.fail("the step must not be 0") end
  return base.derive(self, { kind = "range", params = params })
end

--- An RDD with no partitions.
---
---     sc:emptyRDD():count() --> 0
---@return sparkl.RDD
function Context:emptyRDD() return base.derive(self, { kind = "union" }) end

---@param rdds sparkl.RDD[]
---@return sparkl.Partitioner?
local function commonPartitioner(rdds)
  local partitioner = rdds[1] and core.partitionerOf(rdds[1])
  for i = 2, #rdds do
    if not partitioner or core.partitionerOf(rdds[i]) ~= partitioner then return nil end
  end
  return partitioner
end

--- The records of several RDDs, duplicates and all.
---
--- The result has each RDD's partitions in turn. If they all have the same partitioner it keeps that, and its
--- partition `i` is their partitions `i`. If any of them holds pairs, so does the result.
---
---     sc:union({sc:range(1, 2), sc:range(2, 3)}):collect() --> {1, 2, 2, 3}
---@param rdds sparkl.RDD[]
---@return sparkl.RDD
function Context:union(rdds)
  local parents, anyPairs = {}, false
  for i, rdd in ipairs(check.list(rdds, "the RDDs")) do
    parents[i] = check.rdd(rdd, "each item")
    anyPairs = anyPairs or base.hasPairs(rdd)
  end
  for i = 1, anyPairs and #parents or 0 do parents[i] = base.asPairs(parents[i]) end
  local partitioner = commonPartitioner(parents)
  local kind = partitioner and "alignedUnion" or "union"
  return base.derive(self, { kind = kind, parents = parents, partitioner = partitioner })
end

---@param splits any[]
---@param locate function
---@return string[][]
local function locationsOf(splits, locate)
  local locations = {}
  for i, split in ipairs(splits) do
    local places = locate(split) or {}
    locations[i] = check.list(type(places) == "string" and { places } or places, "a split's locations")
    for _, place in ipairs(locations[i]) do check.string(place, "a location") end
  end
  return locations
end

local SOURCE_OPTIONS = { splits = check.list, read = check.func, locations = check.func, pairs = check.boolean }

--- An RDD from an input format of your own, with a partition for each split.
---
--- `read(split)` runs in a task, and returns what a `flatMap` function does; with `pairs = true`, what a
--- `flatMapToPair` function does. `locations(split)` runs at once, and lists the places where a split is best read.
---
---     sc:source({splits = {"a b", "c"}, read = function(text) return text:gmatch("%a") end}):collect()
---     --> {"a", "b", "c"}
---@param format {splits: any[], read: function, locations?: (fun(split: any): string[]?), pairs?: boolean}
---@return sparkl.RDD
function Context:source(format)
  local given = check.options(check.table(format, "the format"), SOURCE_OPTIONS)
  local splits = table.move(check.list(given.splits, "splits"), 1, #given.splits, 1, {})
  local step = base.step(self, "partition", check.func(given.read, "read"), given.pairs)
  local params = { code = step, splits = splits, locations = given.locations and locationsOf(splits, given.locations) }
  return base.derive(self, { kind = "reader", params = params, pairs = step.pairs })
end

--- A value for tasks to read, as `.value`.
---@class sparkl.Broadcast
---@field value any

--- Shares a large value with tasks, which read it as `.value`.
---
--- A captured table is copied for each task; a broadcast is decoded once for each worker, so only read it.
---
---     local names = sc:broadcast({"one", "two"})
---     sc:range(1, 2):map(function(i) return names.value[i] end):collect() --> {"one", "two"}
---@param value any
---@return sparkl.Broadcast
function Context:broadcast(value)
  check.that(value ~= nil, value, "the value", "given")
  return core.broadcast(self, value)
end

--- A total that tasks add to.
---@class sparkl.Accumulator
---@field add fun(self: sparkl.Accumulator, amount: any)
---@field value fun(self: sparkl.Accumulator): any

--- A total that tasks add to with `:add(x)`, and that the driver reads with `:value()`.
---
--- A partition of a transformation counts once, however often it is computed.
---
---     local blank = sc:accumulator(0)
---     sc:parallelize({"a", "", ""}):foreach(function(line) if line == "" then blank:add(1) end end)
---     blank:value() --> 2
---@param zero any
---@param merge? fun(total: any, amount: any): any by default `+`
---@return sparkl.Accumulator
function Context:accumulator(zero, merge)
  core.contextOf(self)
  check.that(zero ~= nil, zero, "the zero value", "given")
  return core.accumulator(zero, check.optional(check.func, merge, "merge"))
end

--- Calls a function with an iterator over each of some partitions, and lists the results.
---
--- Only those partitions are computed. A result of nil leaves a hole in the list.
---
---     sc:runJob(sc:range(1, 8, 1, 4), function(items) return items() end, {2, 4}) --> {3, 7}
---@param rdd sparkl.RDD
---@param f fun(items: function): any
---@param partitions? integer[] by default all
---@return any[]
function Context:runJob(rdd, f, partitions)
  if core.contextOf(check.rdd(rdd, "the first argument")) ~= self then
    check.fail("the RDD belongs to another context")
  end
  partitions = check.optional(check.list, partitions, "the partitions")
  for _, index in ipairs(partitions or {}) do check.integer(index, "a partition") end
  local results = base.chain(rdd, "partitionResult", check.partitionFunc(f))
  return (base.run(results, { as = "partitions", partitions = partitions }))
end

---@class sparkl.Metrics
---@field started number seconds after the job's start
---@field seconds number
---@field records integer read from sources, shuffles, caches and checkpoints
---@field functionRecords integer given to functions
---@field compiledRecords integer of those, the ones that compiled code handled
---@field skippedRecords integer
---@field inputBytes integer
---@field outputBytes integer
---@field spilledBytes integer
---@field cacheHits integer
---@field cacheMisses integer
---@field checkpointReads integer
---@field checkpointWrites integer

---@class sparkl.AttemptReport: sparkl.Metrics
---@field partition integer
---@field attempt integer
---@field worker integer
---@field failed boolean
---@field ranWherePreferred? boolean nil if it had no preference

---@class sparkl.StageReport: sparkl.Metrics
---@field id integer
---@field kind "ShuffleMap"|"Result"
---@field name string
---@field site string
---@field tasks integer that had to run
---@field skipped integer partitions that an earlier job finished
---@field finished integer
---@field runningProgress number the sum of the running tasks' fractions
---@field parents integer[] the ids of the stages that it reads
---@field rdds {id: integer, name: string, site: string, cached: boolean, checkpointed: boolean}[]
---@field attempts sparkl.AttemptReport[] empty until the job has ended

---@class sparkl.JobReport
---@field id integer
---@field name string
---@field site string
---@field seconds number
---@field error? string
---@field stages sparkl.StageReport[] parents first

--- What the latest action did, or nil before the first.
---
--- The report has `name`, `site`, `seconds`, `error` if it failed, and `stages`. A stage has `kind` (`"ShuffleMap"`
--- or `"Result"`), `tasks` (those that ran), `skipped`, `records`, `compiledRecords`, `inputBytes`, `outputBytes`,
--- `spilledBytes`, `cacheHits`, `seconds`, and the same figures for each of its tasks in `attempts`.
---
---     sc:range(1, 100, 1, 4):count()
---     local stage = sc:lastJob().stages[1]
---     {stage.kind, stage.tasks, stage.records} --> {"Result", 4, 100}
---@return sparkl.JobReport?
function Context:lastJob() return core.lastJob(self) end

--- The number of partitions that `parallelize` and `range` make, and the least that a shuffle does.
---
---     sc:range(1, 100):getNumPartitions() == sc:defaultParallelism() --> true
---@return integer
function Context:defaultParallelism() return core.settings(self).parallelism end

--- Ends the workers, and frees the caches, shuffles and unnamed checkpoints. Its RDDs cannot be used after this.
---
---     local other = sparkl.context()
---     other:stop()
---     pcall(other.range, other, 1, 3) --> false
function Context:stop() core.stop(self) end
