-- As a PySpark user would: a list of words, and pairs as lists.
local common = require("common")

local function words(line)
  local result = {}
  for word in string.gmatch(line, "[^ ]+") do
    table.insert(result, word)
  end
  return result
end

local counts = sc:textFile(arg[1] .. "/text.txt")
  :flatMap(words)
  :map(function(word) return { word, 1 } end)
  :reduceByKey(common.add)
common.printTop(counts)
