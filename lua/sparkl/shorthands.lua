--- Operations by key that Spark has, and that are a line of the others.
local base = require("sparkl.base")
local check = require("sparkl.check")

---@class sparkl.RDD
local RDD = base.RDD

--- Another name for `cogroup`.
---
---     sc:parallelize({{"a", 1}}):groupWith(sc:parallelize({{"a", 2}})):collect() --> {{"a", {{1}, {2}}}}
---@param other sparkl.RDD
---@param ... sparkl.RDD|sparkl.Partitioner|integer
---@return sparkl.RDD
function RDD:groupWith(other, ...) return self:cogroup(other, ...) end

--- An action: `reduceByKey`, and then `collectAsMap`.
---
---     sc:parallelize({{"a", 1}, {"a", 5}}):reduceByKeyLocally(math.max) --> {a = 5}
---@param f fun(a: any, b: any): any
---@return table
function RDD:reduceByKeyLocally(f) return self:reduceByKey(f):collectAsMap() end

local function one(_) return 1 end
local function add(a, b) return a + b end

--- Pairs each key with the number of its distinct values. The count is exact, so it meets any `relativeSD`.
---
---     sc:parallelize({{"a", 1}, {"a", 1}, {"a", 2}}):countApproxDistinctByKey():collect() --> {{"a", 2}}
---@param relativeSD? number
---@param partitions? integer|sparkl.Partitioner
---@return sparkl.RDD
function RDD:countApproxDistinctByKey(relativeSD, partitions)
  check.optional(check.number, relativeSD, "relativeSD")
  return base.asPairs(self):distinct():mapValues(one):reduceByKey(add, partitions)
end
