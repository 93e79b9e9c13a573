-- A pivot table of orders: by the customer's region and the size of the order, with doubtful rows counted.
local REGIONS = { "north", "east", "south", "west" }
local doubtful = sc:accumulator(0)

local function band(cents)
  if cents < 1000 then
    return "small"
  elseif cents < 20000 then
    return "medium"
  end
  return "large"
end

local cells = sc:csvFile(arg[1] .. "/orders.csv", { header = false })
  :filterMap(function(row)
    local customer, cents = tonumber(row[2]), tonumber(row[3])
    if not customer or not cents or cents > 49900 then
      doubtful:add(1)
      return nil
    end
    return { REGIONS[customer % #REGIONS + 1], band(cents) }, cents
  end)
  :aggregateByKey({ orders = 0, cents = 0, endings = {} }, function(cell, cents)
    cell.orders, cell.cents = cell.orders + 1, cell.cents + cents
    local ending = tostring(cents):sub(-1)
    cell.endings[ending] = (cell.endings[ending] or 0) + 1
    return cell
  end, function(a, b)
    a.orders, a.cents = a.orders + b.orders, a.cents + b.cents
    for ending, n in pairs(b.endings) do a.endings[ending] = (a.endings[ending] or 0) + n end
    return a
  end)

for key, cell in cells:sortByKey():toLocalIterator() do
  print(key[1], key[2], cell.orders, cell.cents, cell.endings["9"])
end
print(doubtful:value())
