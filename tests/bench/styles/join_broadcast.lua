-- The smaller side is looked up in a broadcast table.
local common = require("common")

local countryOf = sc:broadcast(sc:csvFile(arg[1] .. "/customers.csv", { header = false })
  :map(function(row) return math.tointeger(tonumber(row[1])), row[3] end)
  :collectAsMap())

local revenue = sc:textFile(arg[1] .. "/orders.csv")
  :map(function(line)
    local _, _, customer, cents = line:find(",(%d+),(%d+)")
    return countryOf.value[tonumber(customer)] or "unknown", cents + 0
  end)
  :reduceByKey(common.add)
common.printTop(revenue)
