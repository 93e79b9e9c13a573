-- Counts the words of a file, in sparkl or in a stock Lua, and fails unless compiled code took part.
local sc = sc or require("sparkl").context({ master = "local[2]", jit = "always" })

local counts = sc:textFile(arg[1])
  :flatMap(function(line) return line:gmatch("%S+") end)
  :map(function(word) return word, 1 end)
  :reduceByKey(function(a, b) return a + b end)

assert(counts:count() > 0)
assert(sc:lastJob().stages[1].compiledRecords > 0, "no record was compiled")
for word, count in counts:sortByKey():toLocalIterator() do print(word, count) end
