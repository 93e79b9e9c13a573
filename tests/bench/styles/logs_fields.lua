-- As in awk: by the numbers of the fields.
local common = require("common")
local HOST, METHOD, SIZE = 1, 6, 10

local bytesByHost = sc:textFile(arg[1] .. "/access.log")
  :filterMap(function(line)
    local field = sparkl.split(line, " ")
    if field[METHOD]:sub(2) ~= "GET" then return nil end
    return field[HOST], tonumber(field[SIZE]) or 0
  end)
  :reduceByKey(function(total, size) return total + size end)
common.printTop(bytesByHost)
