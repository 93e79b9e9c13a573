--- Sorting and ranking, in the one order of records.
local base = require("sparkl.base")
local check = require("sparkl.check")
local core = require("sparkl.core")
local keys = require("sparkl.keys")

---@class sparkl.RDD
local RDD = base.RDD

---@param pairs sparkl.RDD
---@param descending boolean
---@param partitions any
---@return sparkl.RDD
local function sortWithin(pairs, descending, partitions)
  return keys.derive("sortWithin", { descending = descending }, { pairs }, partitions)
end

---@param pairs sparkl.RDD
---@param descending boolean
---@param partitions any
---@return sparkl.RDD
local function sort(pairs, descending, partitions)
  if core.classOf(partitions) == "Partitioner" then
    if core.state(partitions).descending == descending then return sortWithin(pairs, descending, partitions) end
    local count, description = core.partitionerInfo(partitions)
    if description and description.kind ~= "range" then
      check.fail("only a RangePartitioner keeps partitions in order: see repartitionAndSortWithinPartitions")
    end
    partitions = count
  end
  local count = check.optional(check.partitions, partitions) or core.defaultPartitions({ pairs })
  return keys.ranged(pairs, "sort", count, descending)
end

--- Sorts the pairs by key. Pairs with equal keys keep their order.
---
---     sc:parallelize({{"b", 1}, {"a", 2}, {"b", 0}}):sortByKey():collect() --> {{"a", 2}, {"b", 1}, {"b", 0}}
---@param ascending? boolean true by default
---@param partitions? integer|sparkl.Partitioner a number, or a `RangePartitioner`
---@return sparkl.RDD
function RDD:sortByKey(ascending, partitions)
  return sort(base.asPairs(self), keys.isDescending(ascending), partitions)
end

--- Sorts the records by the key that a function gives. Records with equal keys keep their order.
---
--- A key may be a list, such as `{-count, word}`, which is compared item by item.
---
---     sc:parallelize({"wasp", "ant", "bee"}):sortBy(string.len):collect() --> {"ant", "bee", "wasp"}
---@param keyFn function
---@param ascending? boolean true by default
---@param partitions? integer|sparkl.Partitioner a number, or a `RangePartitioner`
---@return sparkl.RDD
function RDD:sortBy(keyFn, ascending, partitions)
  return keys.toRecords(sort(keys.by(self, keyFn), keys.isDescending(ascending), partitions), "values", self)
end

--- Like `partitionBy`, and sorts each partition by key.
---
---     sc:parallelize({{2, "b"}, {1, "a"}}):repartitionAndSortWithinPartitions(1):collect() --> {{1, "a"}, {2, "b"}}
---@param partitions? integer|sparkl.Partitioner
---@param ascending? boolean true by default
---@return sparkl.RDD
function RDD:repartitionAndSortWithinPartitions(partitions, ascending)
  return sortWithin(base.asPairs(self), keys.isDescending(ascending), partitions)
end

--- The first `limit` records in order.
---@param rdd sparkl.RDD
---@param limit integer
---@param keyFn any
---@param descending boolean
---@return any[]
local function best(rdd, limit, keyFn, descending)
  local ranked = keyFn ~= nil
  if ranked then rdd = keys.by(rdd, keyFn) end
  if limit == 0 then return {} end
  local params = { limit = limit, descending = descending, ranked = ranked }
  return (base.run(rdd, { sink = "best", params = params, as = "summary" }))
end

--- The `n` smallest records, or those with the smallest keys, smallest first.
---
---     sc:parallelize({5, 1, 4, 2}):takeOrdered(2) --> {1, 2}
---     sc:parallelize({{"a", 1}, {"b", 7}, {"c", 7}}):toPairs():takeOrdered(2, function(word, n) return {-n, word} end)
---     --> {{"b", 7}, {"c", 7}}
---@param n integer
---@param keyFn? function
---@return any[]
function RDD:takeOrdered(n, keyFn) return best(self, check.integer(n, "n", 0), keyFn, false) end

--- The `n` largest records, or those with the largest keys, largest first.
---
---     sc:parallelize({5, 1, 4, 2}):top(2) --> {5, 4}
---@param n integer
---@param keyFn? function
---@return any[]
function RDD:top(n, keyFn) return best(self, check.integer(n, "n", 0), keyFn, true) end

---@param records any[]
---@return any
local function only(records)
  if #records == 0 then check.fail("the RDD is empty") end
  return records[1]
end

--- The smallest record, or the first with the smallest key. An empty RDD is an error.
---
---     sc:parallelize({"wasp", "bee", "ant"}):min(string.len) --> "bee"
---@param keyFn? function
---@return any
function RDD:min(keyFn) return only(best(self, 1, keyFn, false)) end

--- The largest record, or the first with the largest key. An empty RDD is an error.
---
---     sc:parallelize({3, 9, 4}):max() --> 9
---@param keyFn? function
---@return any
function RDD:max(keyFn) return only(best(self, 1, keyFn, true)) end

--- Each pair's value as `{rank, value}`.
---@param pairs sparkl.RDD
---@param keyFn function
---@return sparkl.RDD
local function rankValues(pairs, keyFn)
  local takesKey = debug.getinfo(keyFn, "u").nparams >= 2
  local ranked = keys.by(pairs, takesKey and keyFn or function(_, value) return keyFn(value) end)
  return base.chain(ranked, "map", function(rank, pair) return pair[1], { rank, pair[2] } end, true, false)
end

---@param ranked any[][]
---@return any[]
local function dropRanks(ranked)
  local values = {}
  for i = 1, #ranked do values[i] = ranked[i][2] end
  return values
end

--- Gives each key a list of its `n` largest values, largest first.
---
--- With `keyFn`, values are ranked by what it returns. It takes `(key, value)`, or the value alone.
---
---     sc:parallelize({{"a", 1}, {"a", 5}, {"a", 3}, {"b", 2}}):topByKey(2):collectAsMap() --> {a = {5, 3}, b = {2}}
---@param n integer
---@param keyFn? function
---@param partitions? integer|sparkl.Partitioner
---@return sparkl.RDD
---@overload fun(self: sparkl.RDD, n: integer, partitions: integer|sparkl.Partitioner): sparkl.RDD
function RDD:topByKey(n, keyFn, partitions)
  if partitions == nil and (math.type(keyFn) or core.classOf(keyFn) == "Partitioner") then
    return self:topByKey(n, nil, keyFn --[[@as integer]])
  end
  local pairs = base.asPairs(self)
  local params = { native = "largest", limit = check.integer(n, "n", 1), ranked = keyFn ~= nil }
  local partitioner = keys.partitioner(partitions, { pairs })
  if keyFn == nil then return keys.derive("combine", params, { pairs }, partitioner) end
  local ranked = rankValues(pairs, check.func(keyFn, "the key function"))
  return keys.derive("combine", params, { ranked }, partitioner):mapValues(dropRanks)
end

--- The keys at some places, from 0, of a sorted RDD whose partitions start at `starts`.
---@param sorted sparkl.RDD
---@param starts integer[] with the number of records last
---@param wanted table<integer, boolean>
---@return table<integer, any>
local function pick(sorted, starts, wanted)
  local ranks, partitions, partition = {}, {}, 1
  for rank in pairs(wanted) do ranks[#ranks + 1] = rank end
  table.sort(ranks)
  for _, rank in ipairs(ranks) do
    while starts[partition + 1] <= rank do partition = partition + 1 end
    if partitions[#partitions] ~= partition then partitions[#partitions + 1] = partition end
  end
  local found = base.run(sorted, {
    sink = "pick",
    params = { ranks = ranks, starts = starts },
    as = "values",
    partitions = partitions,
    continues = true,
  })
  local atRank = {}
  for i, rank in ipairs(ranks) do atRank[rank] = found[i] end
  return atRank
end

---@param low number
---@param high number
---@param fraction number
---@return number
local function interpolate(low, high, fraction)
  low, high = low * 1.0, high * 1.0
  if low == high then return low end
  if high - low < math.huge then return low + (high - low) * fraction end
  return low * (1 - fraction) + high * fraction
end

--- The exact percentiles of an RDD of numbers, as floats. One that falls between two numbers is interpolated.
---
---     sc:range(1, 10):percentiles({0, 50, 100}) --> {1.0, 5.5, 10.0}
---@param percents number[] each from 0 to 100
---@return number[]
function RDD:percentiles(percents)
  for _, percent in ipairs(check.list(percents, "the percentiles")) do
    check.that(math.type(percent) and percent >= 0 and percent <= 100, percent, "a percentile", "from 0 to 100")
  end
  if base.hasPairs(self) then check.fail("the RDD must hold numbers, not pairs: take its values() or keys()") end
  local sorted = sort(keys.fromRecords(self), false)
  local counts, total = base.run(sorted, { sink = "count", as = "counts" })
  if total == 0 then check.fail("the RDD is empty") end

  local starts, places, wanted = { 0 }, {}, { [0] = true, [total - 1] = true }
  for i, count in ipairs(counts) do starts[i + 1] = starts[i] + count end
  for i, percent in ipairs(percents) do
    places[i] = percent * (total - 1) / 100
    wanted[math.floor(places[i])], wanted[math.ceil(places[i])] = true, true
  end
  local at = pick(sorted, starts, wanted)
  -- Whatever is not a number sorts before or after all numbers.
  for _, rank in ipairs({ 0, total - 1 }) do check.that(math.type(at[rank]), at[rank], "each record", "a number") end

  local results = {}
  for i, place in ipairs(places) do results[i] = interpolate(at[math.floor(place)], at[math.ceil(place)], place % 1) end
  return results
end
