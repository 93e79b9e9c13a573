-- Joins two CSV files and totals one column by another.
local words, options = require("lib.arguments")([[
Usage: joinreport FACTS.csv LOOKUP.csv KEY GROUP AMOUNT [--output FILE]
Matches the files on their column KEY, and totals AMOUNT in FACTS for each GROUP in LOOKUP, as CSV.
Facts that match nothing are totalled as (unmatched).
Try: jobs/run joinreport jobs/samples/orders.csv jobs/samples/customers.csv customer country amount
]], { output = "-" }, 5, 5)
local factsPath, lookupPath, key, group, amount = table.unpack(words)

local function column(row, name) return row[name] or error("there is no column '" .. name .. "'") end

local facts = sc:csvFile(factsPath, { types = { [amount] = "number" } })
  :map(function(row) return column(row, key), row[amount] or 0 end)

-- A key that is listed twice would count its facts twice.
local groups = sc:csvFile(lookupPath)
  :map(function(row) return column(row, key), column(row, group) end)
  :reduceByKey(function(a, b) return a == b and a or error("one key is in both '" .. a .. "' and '" .. b .. "'") end)

facts:leftOuterJoin(groups)
  :map(function(_, both) return both[2] or "(unmatched)", { rows = 1, total = both[1] } end)
  :reduceByKey(function(a, b) return { rows = a.rows + b.rows, total = a.total + b.total } end)
  :sortBy(function(name, sum) return { -sum.total, name } end)
  :map(function(name, sum) return { group = name, rows = sum.rows, total = ("%.15g"):format(sum.total) } end)
  :saveAsCsvFile(options.output, { single = true, columns = { "group", "rows", "total" } })
