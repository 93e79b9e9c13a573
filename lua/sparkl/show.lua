--- Looking at records.
local base = require("sparkl.base")
local check = require("sparkl.check")
local core = require("sparkl.core")

---@class sparkl.RDD
local RDD = base.RDD

local DEFAULT_ROWS, DEFAULT_BUCKETS = 20, 10
local DEFAULT_WIDTH, MAX_WIDTH = 120, 100000
local SEARCHED_RDDS, SEARCHED_INPUTS = 200, 4

--- The shell puts a function here that gives the width of its terminal, if it has one.
---@type { columns?: fun(): integer? }
local display = {}

--- The nearest RDDs in the lineage that read files.
---@param rdd sparkl.RDD
---@return sparkl.RDD[]
local function inputsOf(rdd)
  local queue, inputs = { rdd }, {}
  for visited, ancestor in ipairs(queue) do
    if core.info(ancestor).kind == "input" then inputs[#inputs + 1] = ancestor end
    if visited == SEARCHED_RDDS or #inputs == SEARCHED_INPUTS then break end
    for _, dependency in ipairs(core.dependencies(ancestor)) do queue[#queue + 1] = dependency.rdd end
  end
  return inputs
end

--- A row does not keep the order of its fields, so the headers are asked.
---@param inputs sparkl.RDD[]
---@return table<any, integer> ranks by name
local function fieldRanks(inputs)
  local ranks = {}
  for i, input in ipairs(inputs) do
    for name, place in pairs(core.columnPlaces(input) or {}) do ranks[name] = ranks[name] or i << 32 | place end
  end
  return ranks
end

--- Prints the first records as an aligned table.
---
--- A table's fields become columns: in the order of the CSV file that they come from, or else sorted. Control
--- characters are written as escapes. Text is cut, and then the last columns are left out, so that a row fits the
--- terminal, or `width` columns; without either, 120.
---
---     sc:parallelize({{"to", 2}, {"be", 12}}):toPairs():show()
---     -- key  value
---     -- ───  ─────
---     -- to       2
---     -- be      12
---@param n? integer by default 20
---@param width? integer
function RDD:show(n, width)
  n = check.optional(check.integer, n, "n", 0, math.maxinteger - 1) or DEFAULT_ROWS
  width = check.optional(check.integer, width, "the width", 1, MAX_WIDTH)
    or display.columns and display.columns() or DEFAULT_WIDTH
  local inputs = inputsOf(self) -- before the job, which may cut the lineage
  local records = self:take(n + 1)
  local hasMore = table.remove(records, math.min(n + 1, #records + 1)) ~= nil
  if records[1] ~= nil then
    print(require("sparkl.draw").table(records, base.hasPairs(self), width, fieldRanks(inputs)))
  end
  if hasMore then
    print(("(only the first %d)"):format(n))
  elseif records[1] == nil then
    print("(no records)")
  end
end

--- Prints a `histogram` of the numbers as bars.
---
---     sc:parallelize({1, 2, 2, 3, 9}):showHistogram({0, 5, 10})
---     --  0 –  5  4 ████████████████████████████████████████
---     --  5 – 10  1 ██████████
---@param buckets? integer|number[] their number, by default 10, or their edges
function RDD:showHistogram(buckets)
  print(require("sparkl.draw").histogram(self:histogram(buckets or DEFAULT_BUCKETS)))
end

return display
