--- What every operation is made of: the classes, and the ways to define a step, derive an RDD and run a job.
--- A module adds its methods to the classes here, and is listed in init.lua. Built-in modules have globals of
--- their own, which cannot travel: a function that one sends to the workers takes what it needs from locals.
local core = require("sparkl.core")

local base = {}

--- A lazy, partitioned collection of values or of pairs.
---@class sparkl.RDD
base.RDD = {}

--- Makes RDDs and runs their jobs.
---@class sparkl.Context
base.Context = {}

--- Assigns keys to partitions.
---@class sparkl.Partitioner
base.Partitioner = {}

--- The module's own functions, such as `sparkl.context`.
---@class sparkl
base.sparkl = {}

---@alias sparkl.RecordOp "map"|"filterMap"|"filter"|"flatMap"|"mapValues"|"flatMapValues"|"keyBy"|"foreach"
---@alias sparkl.PartitionOp "partition"|"partitionWithIndex"|"partitionResult"|"foreachPartition"
---@alias sparkl.StepOp sparkl.RecordOp|sparkl.PartitionOp|"keys"|"values"|"toPairs"|"combine"

---@class sparkl.Fold
---@field add function
---@field merge? function
---@field create? function
---@field zero? any

--- Users' functions, copied and ready to ship. As a field of `params` it stands for its code.
---@class sparkl.Step
---@field code string
---@field pairs boolean whether it gives pairs
---@field blobs? sparkl.Blob[] the broadcasts that it uses
local Step = {}

---@return sparkl.Step
local function newStep(code, pairsOut, blobs)
  return setmetatable({ code = code, pairs = pairsOut, blobs = blobs }, Step)
end

--- Whether an RDD holds pairs.
base.hasPairs = core.hasPairs

--- A step (see bindings/worker/step.h) over the records of an RDD; over values, if `input` is a context.
---@param input sparkl.RDD|sparkl.Context
---@param op sparkl.StepOp
---@param f? function
---@param pairsOut? boolean for the maps, flat maps and partition steps; nil lets the text of `f` decide
---@return sparkl.Step
function base.step(input, op, f, pairsOut)
  local pairsIn = core.classOf(input) == "RDD" and core.hasPairs(input --[[@as sparkl.RDD]])
  return newStep(core.step(input, op, pairsIn, pairsOut, f))
end

--- A step that folds values (of pairs, their values) into states. `merge` is `add` unless given.
---@param input sparkl.RDD|sparkl.Context
---@param fold sparkl.Fold
---@return sparkl.Step
function base.combiner(input, fold)
  return newStep(core.step(input, "combine", false, false, fold.add, fold.merge, fold.create, fold.zero))
end

--- A copy of `params` with code in place of steps, and `blobs` with those steps' blobs added. For `explain`,
--- `otherSteps` lists the fields that held steps, `code` aside.
---@param params? table
---@param blobs? sparkl.Blob[]
---@return table? params
---@return sparkl.Blob[]? blobs
local function resolve(params, blobs)
  if not params then return nil, blobs end
  local resolved, otherSteps = {}, {}
  for name, value in pairs(params) do
    if getmetatable(value) == Step then
      if value.blobs then blobs = table.move(value.blobs, 1, #value.blobs, blobs and #blobs + 1 or 1, blobs or {}) end
      if name ~= "code" then otherSteps[#otherSteps + 1] = name end
      value = value.code
    end
    resolved[name] = value
  end
  if #otherSteps > 0 then
    table.sort(otherSteps)
    resolved.otherSteps = otherSteps
  end
  return resolved, blobs
end

---@class sparkl.RDDSpec
---@field kind string the name of an RddKind
---@field params? table
---@field parents? sparkl.RDD[] by default `from`, or none if that is a context
---@field pairs? boolean by default, as the first parent
---@field partitioner? sparkl.Partitioner
---@field blobs? sparkl.Blob[]
---@field name? string by default, the operation that the script called

--- Tells a running `sc:iterate` of an RDD that its step defines, or of something else that it depends on.
---@param owner sparkl.RDD|sparkl.Context
---@param source sparkl.RDD|string
function base.observe(owner, source)
  local observer = core.state(core.contextOf(owner)).observer
  if observer then observer(source) end
end

--- A new RDD of a kind.
---@param from sparkl.RDD|sparkl.Context
---@param spec sparkl.RDDSpec
---@return sparkl.RDD
function base.derive(from, spec)
  local parents = spec.parents or (core.classOf(from) == "RDD" and { from } or {})
  local hasPairs = spec.pairs
  if hasPairs == nil then hasPairs = parents[1] ~= nil and core.hasPairs(parents[1]) end
  local params, blobs = resolve(spec.params, spec.blobs)
  local rdd = core.rdd(from, spec.kind, params, parents, hasPairs, spec.partitioner, blobs, spec.name)
  base.observe(from, rdd)
  return rdd
end

local KEEPS_KEYS = { filter = true, mapValues = true, flatMapValues = true }

--- An RDD with one more step.
---@param rdd sparkl.RDD
---@param op sparkl.StepOp
---@param f? function
---@param pairsOut? boolean as for `step`
---@param keepsKeys? boolean whether the partitioner still holds; by default, as the step is sure to
---@return sparkl.RDD
function base.chain(rdd, op, f, pairsOut, keepsKeys)
  local code, hasPairs, blobs = core.step(rdd, op, core.hasPairs(rdd), pairsOut, f)
  local partitioner = (keepsKeys or KEEPS_KEYS[op]) and core.partitionerOf(rdd) or nil
  return core.rdd(rdd, "steps", { code = code }, { rdd }, hasPairs, partitioner, blobs)
end

--- The RDD itself if it holds pairs; otherwise its `{key, value}` lists as pairs.
---@param rdd sparkl.RDD
---@return sparkl.RDD
function base.asPairs(rdd) return core.hasPairs(rdd) and rdd or base.chain(rdd, "toPairs") end

---@alias sparkl.ResultForm
---| "records" # each result is a block of the RDD's records: add them to a list, pairs as `{key, value}`
---| "values" # the same, but the blocks hold values even if the RDD has pairs
---| "map" # each result is a block of pairs: set them in a new table, refusing keys that it could not look up
---| "partitions" # each result is one value or empty: item i is that of the i-th partition run, or nil
---| "counts" # item i is the count of the i-th partition run
---| "summary" # the items are the values that the sink's `summarize` makes of all the results
---| "spools" # item i is the i-th result of the "spool" sink, as a `sparkl.Spooled`
---| "nothing"

---@class sparkl.JobSpec
---@field sink? string the name of a Sink; by default "collect"
---@field params? table with a `limit`, no more records than that are added to the list
---@field as? sparkl.ResultForm by default "records"
---@field into? table where the results go; by default a new table
---@field partitions? integer[] by default all
---@field continues? boolean whether it is part of the same action as the job before
---@field merges? boolean whether it continues only to merge that job's results, and stays out of the report

--- Runs a job.
---@param rdd sparkl.RDD
---@param job? sparkl.JobSpec
---@return table results
---@return integer count the sum of the tasks' counts
function base.run(rdd, job)
  job = job or {}
  local sink, form, into, params = job.sink or "collect", job.as or "records", job.into or {}, resolve(job.params)
  return core.run(rdd, sink, params, form, into, job.partitions, job.continues, job.merges)
end

return base
