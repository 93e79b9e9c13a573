--- Random samples. Without a seed, each call has its own, which follows from `--seed`.
local base = require("sparkl.base")
local check = require("sparkl.check")
local core = require("sparkl.core")

---@class sparkl.RDD
local RDD = base.RDD

local GOLDEN = 0x9e3779b97f4a7c15
local FRACTION_LIMIT = 1e9

--- SplitMix64's finaliser.
---@param x integer
---@return integer
local function mix(x)
  x = (x ~ (x >> 30)) * 0xbf58476d1ce4e5b9
  x = (x ~ (x >> 27)) * 0x94d049bb133111eb
  return x ~ (x >> 31)
end

---@param rdd sparkl.RDD
---@param seed any
---@return integer
local function seedFor(rdd, seed)
  if seed ~= nil then return check.integer(seed, "the seed") end
  local state = core.state(core.contextOf(rdd))
  state.seedsDrawn = (state.seedsDrawn or 0) + 1
  return mix(mix(core.settings(rdd).seed) + state.seedsDrawn * GOLDEN)
end

---@param fraction any
---@param replace boolean
---@return number
local function checkFraction(fraction, replace)
  local inRange = check.number(fraction, "a fraction") >= 0 and fraction <= (replace and FRACTION_LIMIT or 1)
  return check.that(inRange, fraction, "a fraction", replace and "from 0 to 1e9" or "from 0 to 1") + 0.0
end

---@param rdd sparkl.RDD
---@param params table
---@return sparkl.RDD
local function sampled(rdd, params)
  return base.derive(rdd, { kind = "sample", params = params, partitioner = core.partitionerOf(rdd) })
end

--- Keeps each record with a probability; with replacement, repeats it that many times on average.
---
--- The sample is the same each time that it is computed.
---
---     local count = sc:range(1, 10000):sample(false, 0.1):count()
---     count > 850 and count < 1150 --> true
---@param withReplacement boolean
---@param fraction number
---@param seed? integer
---@return sparkl.RDD
function RDD:sample(withReplacement, fraction, seed)
  local replace = check.boolean(withReplacement, "withReplacement")
  return sampled(self, { replace = replace, fraction = checkFraction(fraction, replace), seed = seedFor(self, seed) })
end

--- Like `sample`, with a fraction for each key. A key without one is an error.
---
---     sc:parallelize({{"a", 1}, {"b", 2}}):sampleByKey(false, {a = 1, b = 0}):collect() --> {{"a", 1}}
---@param withReplacement boolean
---@param fractions table<any, number>
---@param seed? integer
---@return sparkl.RDD
function RDD:sampleByKey(withReplacement, fractions, seed)
  local replace, strata = check.boolean(withReplacement, "withReplacement"), {}
  for key, fraction in pairs(check.table(fractions, "the fractions")) do
    strata[#strata + 1] = { key, checkFraction(fraction, replace) }
  end
  -- In order, so that a named checkpoint sees the same parameters on every run.
  strata = base.sortList(strata)
  return sampled(base.asPairs(self), { replace = replace, fractions = strata, seed = seedFor(self, seed) })
end

--- Deals the records out at random to a list of RDDs, in proportion to the weights.
---
---     local parts = sc:range(1, 1000):randomSplit({4, 1})
---     parts[1]:count() + parts[2]:count() --> 1000
---@param weights number[]
---@param seed? integer
---@return sparkl.RDD[]
function RDD:randomSplit(weights, seed)
  local total = 0.0
  for _, weight in ipairs(check.list(weights, "the weights")) do
    total = total + check.that(check.number(weight, "a weight") >= 0, weight, "a weight", "at least 0")
  end
  check.that(total > 0 and total < math.huge, total, "the sum of the weights", "positive and finite")
  seed = seedFor(self, seed)
  local parts, before = {}, 0.0
  for i, weight in ipairs(weights) do
    parts[i] = sampled(self, { from = before / total, fraction = (before + weight) / total, seed = seed })
    before = before + weight
  end
  return parts
end

--- A list of `n` records chosen at random, in random order; without replacement, at most all of them.
---
--- It counts the RDD first, so it computes it twice unless it is cached.
---
---     #sc:range(1, 1000):takeSample(false, 5) --> 5
---@param withReplacement boolean
---@param n integer
---@param seed? integer
---@return any[]
function RDD:takeSample(withReplacement, n, seed)
  local replace = check.boolean(withReplacement, "withReplacement")
  n, seed = check.integer(n, "n", 0), seedFor(self, seed)
  local sizes, total = base.run(self, { sink = "count", as = "counts" })
  if not replace then n = math.min(n, total) end
  if n == 0 or total == 0 then return {} end
  check.integer(n, "n", 0, 100000000)
  local picks, partitions = core.drawPicks({ count = n, replace = replace, seed = seed, sizes = sizes, total = total })
  local params = { picks = picks, seed = seed }
  local job = { sink = "sample_pick", params = params, as = "summary", partitions = partitions, continues = true }
  return (base.run(self, job))
end
