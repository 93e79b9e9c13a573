-- Parses every line into a record first, with a parser from a module.
local common = require("common")

local bytesByHost = sc:textFile(arg[1] .. "/access.log")
  :filterMap(common.parseHit)
  :filter(function(hit) return hit.method == "GET" end)
  :map(function(hit) return hit.host, hit.size end)
  :reduceByKey(common.add)
common.printTop(bytesByHost)
