-- Rows as lists, and an accumulator for the failures.
local common = require("common")
sc:setCheckpointDir(arg[2] .. "/checkpoints")

local rows = sc:textFile(arg[1] .. "/access.log"):map(function(line)
  local row = { line:match('^(%S+).-"%S+ (%S+).-" (%d+) (%d+)') }
  row[3], row[4] = tonumber(row[3]), tonumber(row[4])
  return row
end)
rows:checkpoint()
print(rows:count())

local failures = sc:accumulator(0)
rows:foreach(function(row)
  if row[3] >= 500 then failures:add(1) end
end)
print(failures:value())

common.printTop(rows:mapToPair(function(row) return row[2], row[4] end):reduceByKey(common.add))
