--- The `sparkl` module: loads the operations, and makes them the methods of the C module's values.
local base = require("sparkl.base")
local core = require("sparkl.core")

--- The modules with public functions, in the order of the manual.
base.modules = {
  "sparkl.context",
  "sparkl.files",
  "sparkl.input",
  "sparkl.rdd",
  "sparkl.partitions",
  "sparkl.partitioners",
  "sparkl.keyed",
  "sparkl.shorthands",
  "sparkl.sorting",
  "sparkl.sampling",
  "sparkl.actions",
  "sparkl.statistics",
  "sparkl.show",
  "sparkl.saves",
  "sparkl.storage",
  "sparkl.lineage",
}
for _, name in ipairs(base.modules) do require(name) end

--- The modules that only describe public functions written in C. They are never run.
base.descriptions = { "sparkl.helpers", "sparkl.json" }

--- Without this, `ipairs(rdd)` would give nothing.
local function refuseAsTable()
  local advice = "use :collect() for a list, :toLocalIterator() for a loop, or :count()"
  error(("%s: an RDD is not a Lua table; %s"):format(core.call(), advice), 0)
end

core.metatables.RDD.__call = refuseAsTable
core.metatables.RDD.__len = refuseAsTable
core.metatables.RDD.__pairs = refuseAsTable

--- What DataFrames and collection libraries call the methods of an RDD.
local SYNONYMS = {
  sort = "sortBy", sorted = "sortBy", orderBy = "sortBy", limit = "take", head = "take", where = "filter",
  select = "map", size = "count", length = "count", len = "count", toList = "collect", toArray = "collect",
  toTable = "collect", unique = "distinct", dropDuplicates = "distinct", avg = "mean", average = "mean",
  median = "percentiles", flatten = "flatMap", each = "foreach", print = "show", save = "saveAsTextFile",
}

--- Gives a class its methods. An unknown name is an error.
---@param class "RDD"|"Context"|"Partitioner"
---@param described string
local function publish(class, described)
  core.setMethods(core.metatables[class], base[class], function(name)
    if class == "RDD" and type(name) == "number" then refuseAsTable() end
    if type(name) ~= "string" then return nil end
    local hint = require("sparkl.suggest").hint(class == "RDD" and SYNONYMS[name] or name, base[class])
    error(('%s: %s has no method "%s"%s'):format(core.call(), described, name, hint), 0)
  end)
end

publish("RDD", "an RDD")
publish("Context", "sc")
publish("Partitioner", "a partitioner")

---@type sparkl
local sparkl = core.helpers()
base.sortList = sparkl.sort
for name, value in pairs(base.sparkl) do
  sparkl[name] = type(value) == "function" and core.entry(name, value) or value
end
return sparkl
