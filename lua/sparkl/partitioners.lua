--- Partitioners, and moving records between partitions.
local base = require("sparkl.base")
local check = require("sparkl.check")
local core = require("sparkl.core")
local keys = require("sparkl.keys")

---@class sparkl.RDD
local RDD = base.RDD
---@class sparkl.Partitioner
local Partitioner = base.Partitioner
---@class sparkl
local sparkl = base.sparkl

--- Assigns keys to `n` partitions by their hash, which is the same on every run and machine.
---
--- Each operation that shuffles takes a partitioner as its last argument, or a number that stands for this
--- one. A parent that already has that partitioner is not shuffled again. By default an operation takes a
--- parent's partitioner, or else chooses a number from the cores and the size of the input.
---
---     local counts = sc:parallelize({{"a", 1}, {"b", 2}}):partitionBy(4)
---     counts:partitioner() == sparkl.HashPartitioner(4) --> true
---@param n integer
---@return sparkl.Partitioner
function sparkl.HashPartitioner(n) return keys.hashed(check.partitions(n)) end

--- Assigns keys to `n` ranges that hold about equal shares of the pairs of `rdd`.
---
--- The first job that needs the ranges reads `rdd` to sample its keys.
---
---     local pairs = sc:range(1, 4):map(function(i) return 5 - i, true end)
---     pairs:partitionBy(sparkl.RangePartitioner(2, pairs)):keys():glom():collect() --> {{2, 1}, {4, 3}}
---@param n integer
---@param rdd sparkl.RDD
---@param ascending? boolean true by default
---@return sparkl.Partitioner
function sparkl.RangePartitioner(n, rdd, ascending)
  local count, descending = check.partitions(n), keys.isDescending(ascending)
  local sampled = keys.ranged(base.asPairs(check.rdd(rdd, "rdd")), "bounds", count, descending)
  local partitioner = assert(core.partitionerOf(sampled))
  core.state(partitioner).descending = descending
  return partitioner
end

--- Assigns each key to the partition, from 1 to `n`, that a function returns for it.
---
--- Equal keys must get the same partition. What `f` captures is copied here.
---
---     local byParity = sparkl.Partitioner(2, function(key) return key % 2 + 1 end)
---     sc:range(1, 4):map(function(i) return i, true end):partitionBy(byParity):keys():glom():collect()
---     --> {{2, 4}, {1, 3}}
---@param n integer
---@param f fun(key: any): integer
---@return sparkl.Partitioner
function sparkl.Partitioner(n, f)
  local count, choose = check.partitions(n), check.func(f, "f")
  local code = core.step(nil, "keyBy", true, true, function(key, _) return choose(key) end)
  return core.partitioner({ kind = "function", count = count, code = code })
end

--- The number of partitions.
---
---     sparkl.HashPartitioner(8):numPartitions() --> 8
---@return integer
function Partitioner:numPartitions() return (core.partitionerInfo(self)) end

--- Moves each pair to the partition of its key. Pairs that end up together keep their order.
---
---     sc:parallelize({{"a", 1}, {"b", 2}}):partitionBy(3):getNumPartitions() --> 3
---@param partitions integer|sparkl.Partitioner
---@return sparkl.RDD
function RDD:partitionBy(partitions)
  local pairs = base.asPairs(self)
  local partitioner = keys.partitioner(partitions or check.partitions(partitions), { pairs })
  if partitioner == core.partitionerOf(pairs) then return pairs end
  return keys.derive("partition", nil, { pairs }, partitioner)
end

--- Deals the records out evenly over `n` partitions, through a shuffle.
---
---     sc:range(1, 6, 1, 1):repartition(3):glom():map(function(part) return #part end):collect() --> {2, 2, 2}
---@param n integer|sparkl.Partitioner with a partitioner, this is `partitionBy`
---@return sparkl.RDD
function RDD:repartition(n)
  if core.classOf(n) == "Partitioner" then return self:partitionBy(n) end
  return base.derive(self, { kind = "spread", params = { count = check.partitions(n) } })
end
