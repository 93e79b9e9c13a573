--- Actions that summarise numbers, and the estimate of distinct records.
local base = require("sparkl.base")
local check = require("sparkl.check")

---@class sparkl.RDD
local RDD = base.RDD

local BUCKET_LIMIT = 10000000

---@param rdd sparkl.RDD
---@param sink string
---@param params? table
---@param continues? boolean
---@return any
local function summarize(rdd, sink, params, continues)
  if base.hasPairs(rdd) then check.fail("the records must be numbers, not pairs; use values() or keys() first") end
  return base.run(rdd, { sink = sink, params = params, as = "summary", continues = continues })[1]
end

--- The sum of the records.
---
--- A sum of integers is exact, and an error if it does not fit in one. Floats are added with compensation for rounding.
---
---     sc:range(1, 100):sum() --> 5050
---     sc:parallelize({1e100, 1, -1e100}):sum() --> 1.0
---@return number
function RDD:sum()
  local sum = summarize(self, "sum").sum
  if not sum then check.fail("the sum overflows a 64-bit integer; make the records floats with x + 0.0") end
  return sum
end

---@class sparkl.Stats
---@field count integer
---@field sum number
---@field mean number
---@field min? number
---@field max? number
---@field variance number
---@field stdev number
---@field sampleVariance number
---@field sampleStdev number

--- In one pass: `count`, `sum`, `mean`, `min`, `max`, `variance`, `stdev`, `sampleVariance` and `sampleStdev`.
---
--- As in Spark, an empty RDD has a mean of 0.0 and variances of NaN. It has no `min` or `max`.
---
---     local stats = sc:parallelize({2, 4, 4, 4, 5, 5, 7, 9}):stats()
---     {stats.count, stats.mean, stats.stdev, stats.max} --> {8, 5.0, 2.0, 9}
---@return sparkl.Stats
function RDD:stats()
  local stats = summarize(self, "stats")
  local count, squares = stats.count, stats.squares
  stats.squares = nil
  if count == 0 then stats.mean = 0.0 end
  stats.variance, stats.sampleVariance = squares / count, squares / math.max(count - 1, 0)
  stats.stdev, stats.sampleStdev = math.sqrt(stats.variance), math.sqrt(stats.sampleVariance)
  return stats
end

--- The arithmetic mean.
---
---     sc:range(1, 4):mean() --> 2.5
---@return number
function RDD:mean() return self:stats().mean end

--- The variance of the population.
---
---     sc:range(1, 4):variance() --> 1.25
---@return number
function RDD:variance() return self:stats().variance end

--- The standard deviation of the population.
---
---     sc:parallelize({1, 5}):stdev() --> 2.0
---@return number
function RDD:stdev() return self:stats().stdev end

--- The variance of a sample, which divides by one less than the count.
---
---     sc:range(1, 3):sampleVariance() --> 1.0
---@return number
function RDD:sampleVariance() return self:stats().sampleVariance end

--- The standard deviation of a sample.
---
---     sc:range(1, 3):sampleStdev() --> 1.0
---@return number
function RDD:sampleStdev() return self:stats().sampleStdev end

---@param rdd sparkl.RDD
---@param buckets integer
---@return number[]
local function evenEdges(rdd, buckets)
  local extent = summarize(rdd, "extent")
  local low, high = extent.min, extent.max
  if not low then check.fail("there are no numbers to take the range from; give a list of edges") end
  if low == -math.huge or high == math.huge then check.fail("the range is infinite; give a list of edges") end
  if low == high then return { low, high } end
  local span = high - low
  local whole = math.type(span) == "integer" and span > 0 and span % buckets == 0
  local edges = { low }
  for i = 1, buckets - 1 do
    local edge = whole and low + span // buckets * i or low + (high + 0.0 - low) * i / buckets
    if math.abs(edge) == math.huge then edge = low / buckets * (buckets - i) + high / buckets * i end
    edges[i + 1] = math.min(math.max(edge, edges[i]), high)
  end
  edges[buckets + 1] = high
  return edges
end

---@param edges any
---@return number[]
local function checkEdges(edges)
  edges = check.list(edges, "the edges")
  if #edges < 2 then check.fail("there must be at least two edges") end
  for i, edge in ipairs(edges) do
    check.number(edge, "an edge")
    if i > 1 and edge <= edges[i - 1] then check.fail("the edges must rise, but %s follows %s", edge, edges[i - 1]) end
  end
  return table.move(edges, 1, #edges, 1, {})
end

--- Counts the records in buckets, and returns the buckets' edges and their counts.
---
--- `buckets` is the list of edges, or a number of even buckets from the least record to the greatest. A bucket
--- includes its lower edge, and the last one also its upper edge. NaN and records outside the edges are not counted.
---
---     {sc:range(0, 10):histogram(2)} --> {{0, 5, 10}, {5, 6}}
---     {sc:range(0, 10):histogram({0, 1, 100})} --> {{0, 1, 100}, {1, 10}}
---@param buckets integer|number[]
---@return number[] edges
---@return integer[] counts
function RDD:histogram(buckets)
  local given = type(buckets) == "table"
  local edges = given and checkEdges(buckets) or evenEdges(self, check.integer(buckets, "buckets", 1, BUCKET_LIMIT))
  return edges, summarize(self, "histogram", { edges = edges }, not given)
end

--- An estimate of the number of distinct records, in one pass and without a shuffle.
---
---     local estimate = sc:range(1, 100000):map(function(x) return x % 5000 end):countApproxDistinct()
---     math.abs(estimate - 5000) < 250 --> true
---@param relativeSD? number the largest standard error to accept, from 0.0003; by default 0.01
---@return integer
function RDD:countApproxDistinct(relativeSD)
  relativeSD = check.optional(check.number, relativeSD, "relativeSD") or 0.01
  check.that(relativeSD >= 0.0003, relativeSD, "relativeSD", "at least 0.0003")
  local precision = math.ceil(math.max(12, 2 * math.log(1.04 / relativeSD, 2)))
  return base.run(self, { sink = "approxDistinct", params = { precision = precision }, as = "summary" })[1]
end
