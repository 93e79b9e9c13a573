-- Rows as records with named fields, as they would be in a typed language.
local common = require("common")

local function rows(name)
  return sc:textFile(arg[1] .. "/" .. name):map(function(line) return common.split(line, ",") end)
end

local customers = rows("customers.csv")
  :map(function(row) return { id = tonumber(row[1]), name = row[2], country = row[3] } end)
  :keyBy(function(customer) return customer.id end)
local orders = rows("orders.csv")
  :map(function(row) return { customer = tonumber(row[2]), cents = tonumber(row[3]) } end)
  :keyBy(function(order) return order.customer end)

local revenue = customers:join(orders):values()
  :map(function(match)
    local customer, order = table.unpack(match)
    return customer.country, order.cents
  end)
  :reduceByKey(common.add)
common.printTop(revenue)
