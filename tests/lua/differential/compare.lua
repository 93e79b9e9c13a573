--- Runs a program of generator.lua interpreted and compiled, and compares the results and the errors.
local harness = require("harness")

local FAILING_RECORDS = 6 -- at most so many are tried, since each needs a job of its own
local SCREENED_RECORDS = 40 -- past these, screening stops once it has found that many

---@class differential.Comparer
---@field screening sparkl.Context finds the records that raise errors
---@field interpreted sparkl.Context sees the same operations as `compiled`, and so the same random numbers
---@field compiled sparkl.Context
---@field cases integer records compared
---@field errors integer jobs that failed alike
---@field offered integer records that went into a compiled context's functions in jobs that succeeded
---@field taken integer those of them that ran compiled
local Comparer = {}
Comparer.__index = Comparer

---@return differential.Comparer
function Comparer.new()
  local function context(jit) return sparkl.context({ master = "local[1]", jit = jit }) end
  local comparer = { screening = context("off"), interpreted = context("off"), compiled = context("always") }
  comparer.cases, comparer.errors, comparer.offered, comparer.taken = 0, 0, 0, 0
  return setmetatable(comparer, Comparer)
end

---@param context sparkl.Context
---@param job function
---@param records any[]
---@return boolean succeeded
---@return string outcome
local function run(context, job, records)
  local succeeded, result = pcall(function() return job(context:parallelize(records, 1), context) end)
  if succeeded then return true, harness.show(result) end
  -- A message shows a table in the order of `pairs`, and follows the first endless path in that order.
  local message = tostring(result):gsub("(record: [^\n{]*){[^\n]*", "%1")
  for _, endless in ipairs({ "it makes a cycle", "tables are nested more" }) do
    message = message:gsub("cannot store [^\n]*: " .. endless .. "[^\n]*", "cannot store an endless table")
  end
  return false, message
end

--- Sorts records `first` to `last` by whether the job succeeds on them.
---@param job function
---@param records any[]
---@param first integer
---@param last integer
---@param good any[]
---@param bad any[]
function Comparer:screen(job, records, first, last, good, bad)
  if #bad >= FAILING_RECORDS and first > SCREENED_RECORDS then return end
  if run(self.screening, job, table.move(records, first, last, 1, {})) then
    table.move(records, first, last, #good + 1, good)
  elseif first >= last then
    bad[#bad + 1] = records[first]
  else
    local middle = (first + last) // 2
    self:screen(job, records, first, middle, good, bad)
    self:screen(job, records, middle + 1, last, good, bad)
  end
end

---@param job function
---@param records any[]
---@return string? difference
function Comparer:compareOn(job, records)
  local outcomes, succeeded = {}, false
  for i, context in ipairs({ self.interpreted, self.compiled }) do
    succeeded, outcomes[i] = run(context, job, records)
  end
  local same, difference = pcall(harness.equal, outcomes[2], outcomes[1])
  if not same then return tostring(difference) end
  if not succeeded then self.errors = self.errors + 1 end
  for _, stage in ipairs(succeeded and self.compiled:lastJob().stages or {}) do
    self.offered, self.taken = self.offered + stage.functionRecords, self.taken + stage.compiledRecords
  end
end

--- A failing record goes last among the good ones, from which the compiler takes the same types each time.
---@param source string
---@return string? difference
function Comparer:compare(source)
  local job, records, repeats = assert(load(source, "=program"))()
  local good, bad = {}, {}
  self:screen(job, records, 1, #records, good, bad)
  self.cases = self.cases + #good
  for _ = 1, #good > 0 and repeats or 0 do table.insert(good, 1, good[1]) end
  local difference = self:compareOn(job, good)
  for i = 1, math.min(#bad, FAILING_RECORDS) do
    difference = difference or self:compareOn(job, table.move(bad, i, i, #good + 1, { table.unpack(good) }))
    self.cases = self.cases + 1
  end
  return difference
end

return Comparer
