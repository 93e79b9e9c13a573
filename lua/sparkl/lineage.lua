--- What an RDD says about itself and where it comes from.
local base = require("sparkl.base")
local check = require("sparkl.check")
local core = require("sparkl.core")

---@class sparkl.RDD
local RDD = base.RDD

--- A number that no other RDD of the context has.
---
---     sc:range(1, 3):id() ~= sc:range(1, 3):id() --> true
---@return integer
function RDD:id() return core.info(self).id end

--- The RDD's name in plans and reports: the operation that made it, unless one was set.
---
---     sc:range(1, 3):name() --> "range"
---@return string
function RDD:name() return core.info(self).name end

--- Names the RDD, and returns it.
---
---     sc:range(1, 3):setName("small numbers"):name() --> "small numbers"
---@param name string
---@return sparkl.RDD
function RDD:setName(name)
  core.setName(self, check.string(name, "the name"))
  return self
end

--- The context that the RDD belongs to.
---
---     sc:range(1, 3):context() == sc --> true
---@return sparkl.Context
function RDD:context() return core.contextOf(self) end

--- Whether the records are pairs.
---
---     sc:range(1, 3):map(function(x) return x, true end):hasPairs() --> true
---@return boolean
function RDD:hasPairs() return core.hasPairs(self) end

--- The number of partitions.
---
---     sc:range(1, 100, 1, 7):getNumPartitions() --> 7
---@return integer
function RDD:getNumPartitions() return core.partitionCount(self) end

--- The partitioner that placed the keys, or nil.
---
---     sc:parallelize({{"a", 1}}):partitionBy(3):partitioner() == sparkl.HashPartitioner(3) --> true
---@return sparkl.Partitioner?
function RDD:partitioner() return core.partitionerOf(self) end

--- Where a partition is best computed: where it is cached, or else what the RDD or a narrow parent prefers.
---
---     local logs = sc:source({splits = {"a", "b"}, read = function(host) return {host} end,
---       locations = function(host) return {host} end})
---     logs:map(string.upper):preferredLocations(2) --> {"b"}
---@param partition integer
---@return string[]
function RDD:preferredLocations(partition) return core.locations(self, check.integer(partition, "the partition")) end

---@class sparkl.Dependency
---@field kind "OneToOne"|"Range"|"Narrow"|"Shuffle"|"Summary"
---@field rdd sparkl.RDD

--- The RDD's parents, each with a `kind` of `"OneToOne"`, `"Range"`, `"Narrow"` or `"Shuffle"`.
---
--- Once it is checkpointed, its only parent is the RDD that reads the checkpoint.
---
---     local dependency = sc:range(1, 3):map(tostring):dependencies()[1]
---     {dependency.kind, dependency.rdd:name()} --> {"OneToOne", "range"}
---@return sparkl.Dependency[]
function RDD:dependencies()
  local shown = {}
  for _, dependency in ipairs(core.dependencies(self)) do
    if dependency.kind ~= "Summary" then shown[#shown + 1] = dependency end
  end
  return shown
end

--- The lineage as text: a line for each RDD, indented further at each shuffle.
---
---     local text = sc:range(1, 9, 1, 3):map(tostring):toDebugString()
---     text:match("^%(3%) map .*\n |  range ") ~= nil --> true
---@return string
function RDD:toDebugString() return require("sparkl.plans").lineage(self) end

--- The stages as text, and for each function whether it compiles or else why not. It runs nothing.
---
---     local text = sc:range(1, 9):map(function(x) return x % 2, x end):reduceByKey(math.max):explain()
---     select(2, text:gsub("Stage %d", "")) --> 2
---@return string
function RDD:explain() return require("sparkl.plans").stages(self) end
