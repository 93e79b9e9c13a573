-- Counts each partition in a table of its own, then adds the tables up.
local common = require("common")

local counts = sc:textFile(arg[1] .. "/text.txt"):mapPartitionsToPair(function(lines)
  local seen = {}
  for line in lines do
    for word in line:gmatch("%a+") do
      seen[word] = (seen[word] or 0) + 1
    end
  end
  return pairs(seen)
end)
common.printTop(counts:foldByKey(0, common.add))
