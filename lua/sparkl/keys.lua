--- What the operations by key share: choosing a partitioner, and the kinds of RDD in runtime/rdd/keyed_kinds.h.
local base = require("sparkl.base")
local check = require("sparkl.check")
local core = require("sparkl.core")

local keys = {}

---@param count integer
---@return sparkl.Partitioner
function keys.hashed(count) return core.partitioner({ kind = "hash", count = count }) end

--- Of the parents' partitioners, the one with the most partitions.
---@param parents sparkl.RDD[]
---@return sparkl.Partitioner?
local function inherited(parents)
  local widest, most = nil, 0
  for _, parent in ipairs(parents) do
    local partitioner = core.partitionerOf(parent)
    local count = partitioner and core.partitionerInfo(partitioner) or 0
    if count > most then widest, most = partitioner, count end
  end
  return widest
end

--- The partitioner for the last argument of an operation that shuffles.
---@param partitions any a partitioner, a number or nil
---@param parents sparkl.RDD[]
---@return sparkl.Partitioner
function keys.partitioner(partitions, parents)
  if partitions == nil then return inherited(parents) or keys.hashed(core.defaultPartitions(parents)) end
  if core.classOf(partitions) == "Partitioner" then return partitions end
  check.that(math.type(partitions), partitions, "the last argument", "a number of partitions or a partitioner")
  return keys.hashed(check.partitions(partitions))
end

--- An RDD of pairs whose kind shuffles those of its parents that need it.
---@param kind string
---@param params? table
---@param parents sparkl.RDD[] of pairs
---@param partitions any as for `partitioner`
---@return sparkl.RDD
function keys.derive(kind, params, parents, partitions)
  local partitioner = keys.partitioner(partitions, parents)
  return base.derive(parents[1], { kind = kind, params = params, parents = parents, partitioner = partitioner })
end

--- An RDD with a range partitioner that comes from samples of `rdd`.
---@param rdd sparkl.RDD of pairs
---@param kind "sort"|"bounds"
---@param count integer
---@param descending boolean
---@return sparkl.RDD
function keys.ranged(rdd, kind, count, descending)
  local params = { count = count, descending = descending, sources = core.partitionCount(rdd) }
  return base.derive(rdd, { kind = kind, params = params })
end

---@param ascending any an argument
---@return boolean
function keys.isDescending(ascending) return check.optional(check.boolean, ascending, "ascending") == false end

--- Each record as the key of a pair.
---@param rdd sparkl.RDD
---@return sparkl.RDD
function keys.fromRecords(rdd) return base.derive(rdd, { kind = "asKeys", pairs = true }) end

--- The records of `original` again, after they have been the keys or the values of `rdd`.
---@param rdd sparkl.RDD
---@param half "keys"|"values"
---@param original sparkl.RDD
---@return sparkl.RDD
function keys.toRecords(rdd, half, original)
  return base.derive(rdd, { kind = "half", params = { keys = half == "keys" }, pairs = base.hasPairs(original) })
end

--- Each record as the value of a pair, with the key that a user's function gives.
---@param rdd sparkl.RDD
---@param keyFn any an argument
---@return sparkl.RDD
function keys.by(rdd, keyFn) return base.chain(rdd, "keyBy", check.func(keyFn, "the key function")) end

return keys
