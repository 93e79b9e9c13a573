--- Transformations of whole partitions, and of several RDDs side by side.
local base = require("sparkl.base")
local check = require("sparkl.check")
local core = require("sparkl.core")

---@class sparkl.RDD
local RDD = base.RDD

---@param f any
---@return function
local function checkIndexed(f) return check.funcOf(f, 2, "the partition's index and an iterator") end

---@param rdd sparkl.RDD
---@param op sparkl.StepOp
---@param f function
---@param keepsKeys any
---@return sparkl.RDD
local function pairsOfPartitions(rdd, op, f, keepsKeys)
  return base.chain(rdd, op, f, true, check.optional(check.boolean, keepsKeys, "keepsKeys"))
end

--- Replaces each partition with the values that a function makes of an iterator over it.
---
--- `f` returns a list, an iterator or nil. Over pairs, its iterator gives a key and a value.
---
---     sc:range(1, 4, 1, 2):mapPartitions(function(items)
---       local sum = 0
---       for x in items do sum = sum + x end
---       return {sum}
---     end):collect() --> {3, 7}
---@param f fun(items: function): table|function|nil
---@return sparkl.RDD
function RDD:mapPartitions(f) return base.chain(self, "partition", check.partitionFunc(f), false) end

--- Like `mapPartitions`, but makes pairs, as `flatMapToPair` does.
---
---     sc:parallelize({"a", "a"}, 1):mapPartitionsToPair(function(words)
---       local counts = {}
---       for word in words do counts[word] = (counts[word] or 0) + 1 end
---       return pairs(counts)
---     end):collect() --> {{"a", 2}}
---@param f fun(items: function): ...
---@param keepsKeys? boolean a promise that `f` gives only keys that it was given, so that the partitioner holds
---@return sparkl.RDD
function RDD:mapPartitionsToPair(f, keepsKeys)
  return pairsOfPartitions(self, "partition", check.partitionFunc(f), keepsKeys)
end

--- Like `mapPartitions`, but `f` is first given the partition's index.
---
---     sc:range(1, 4, 1, 2):mapPartitionsWithIndex(function(index, items)
---       if index == 1 then items() end -- skips a header
---       return items
---     end):collect() --> {2, 3, 4}
---@param f fun(index: integer, items: function): table|function|nil
---@return sparkl.RDD
function RDD:mapPartitionsWithIndex(f) return base.chain(self, "partitionWithIndex", checkIndexed(f), false) end

--- Like `mapPartitionsToPair`, but `f` is first given the partition's index.
---
---     sc:range(1, 4, 1, 2):mapPartitionsWithIndexToPair(function(index, items)
---       return {{index, items()}}
---     end):collect() --> {{1, 1}, {2, 3}}
---@param f fun(index: integer, items: function): ...
---@param keepsKeys? boolean as for `mapPartitionsToPair`
---@return sparkl.RDD
function RDD:mapPartitionsWithIndexToPair(f, keepsKeys)
  return pairsOfPartitions(self, "partitionWithIndex", checkIndexed(f), keepsKeys)
end

--- Makes one list of each partition.
---
---     sc:range(1, 5, 1, 2):glom():collect() --> {{1, 2}, {3, 4, 5}}
---@return sparkl.RDD
function RDD:glom() return base.derive(self, { kind = "glom", pairs = false }) end

--- Joins neighbouring partitions until there are at most `n`, keeping the order of the records.
---
--- There is no shuffle, so the whole stage runs as `n` tasks. With `shuffle`, it is `repartition(n)`.
---
---     sc:range(1, 4, 1, 4):coalesce(2):glom():collect() --> {{1, 2}, {3, 4}}
---@param n integer
---@param shuffle? boolean
---@return sparkl.RDD
function RDD:coalesce(n, shuffle)
  n = check.partitions(n)
  if check.optional(check.boolean, shuffle, "shuffle") then return self:repartition(n) end
  return base.derive(self, { kind = "coalesce", params = { count = n } })
end

--- The records of this RDD and then of others: see `sc:union`.
---
---     sc:range(1, 2):union(sc:range(2, 3)):collect() --> {1, 2, 2, 3}
---@param other sparkl.RDD
---@param ... sparkl.RDD
---@return sparkl.RDD
function RDD:union(other, ...)
  local rdds = { self, other, ... }
  for i = 2, select("#", ...) + 2 do check.rdd(rdds[i], "the other side") end
  return core.contextOf(self):union(rdds)
end

--- Pairs each record with each record of another RDD.
---
--- The result has a partition for each pair of partitions.
---
---     sc:range(1, 2, 1, 1):cartesian(sc:parallelize({"a", "b"}, 1)):collect()
---     --> {{1, "a"}, {1, "b"}, {2, "a"}, {2, "b"}}
---@param other sparkl.RDD
---@return sparkl.RDD
function RDD:cartesian(other)
  return base.derive(self, { kind = "cartesian", parents = { self, check.rdd(other, "the other side") }, pairs = true })
end

--- Pairs each record with the record at the same place in another RDD.
---
--- The two must have as many partitions, and as many records in each, as when one is a `map` of the other.
---
---     local words = sc:parallelize({"ant", "wasp"})
---     words:zip(words:map(string.len)):collect() --> {{"ant", 3}, {"wasp", 4}}
---@param other sparkl.RDD
---@return sparkl.RDD
function RDD:zip(other)
  return base.derive(self, { kind = "zip", parents = { self, check.rdd(other, "the other side") }, pairs = true })
end

--- Like `mapPartitions`, over the same partition of several RDDs: `f`, which comes last, gets an iterator for each.
---
---     sc:range(1, 4, 1, 2):zipPartitions(sc:range(10, 20, 10, 2), function(small, large)
---       return {small() + large()}
---     end):collect() --> {11, 23}
---@param other sparkl.RDD
---@param ... sparkl.RDD|function
---@return sparkl.RDD
function RDD:zipPartitions(other, ...)
  local parents, count = { self, other, ... }, select("#", ...) + 2
  for i = 2, math.max(2, count - 1) do check.rdd(parents[i], "the other side") end
  local f = check.funcOf(check.func(parents[count], "the last argument"), count - 1, "an iterator for each RDD")
  parents[count] = nil
  local params = { code = base.step(self, "partition", f, false) }
  return base.derive(self, { kind = "reader", params = params, parents = parents, pairs = false })
end

--- Pairs each record with its position, from 1.
---
--- The first action counts the partitions beforehand, so it computes most of the RDD twice unless that is cached.
---
---     sc:parallelize({"a", "b", "c"}):zipWithIndex():collect() --> {{"a", 1}, {"b", 2}, {"c", 3}}
---@return sparkl.RDD
function RDD:zipWithIndex() return base.derive(self, { kind = "zipWithIndex", pairs = true }) end

--- Pairs each record with an integer that no other has, in one pass.
---
--- The records of partition `k` of `n` get `k`, `k + n`, `k + 2n` and so on.
---
---     sc:parallelize({"a", "b", "c"}, 2):zipWithUniqueId():collect() --> {{"a", 1}, {"b", 2}, {"c", 4}}
---@return sparkl.RDD
function RDD:zipWithUniqueId() return base.derive(self, { kind = "zipWithUniqueId", pairs = true }) end
