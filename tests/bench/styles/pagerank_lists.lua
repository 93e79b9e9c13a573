-- A line-by-line port of the example that comes with Spark.
local common = require("common")
sc:setCheckpointDir(arg[2] .. "/checkpoints")

local function parseNeighbours(line)
  local parts = sparkl.split(line, " ")
  return tonumber(parts[1]), tonumber(parts[2])
end

local function contributions(urls, rank)
  local result = {}
  for _, url in ipairs(urls) do
    result[#result + 1] = { url, rank / #urls }
  end
  return result
end

local links = sc:textFile(arg[1] .. "/links.txt"):map(parseNeighbours):groupByKey():cache()
local ranks = links:map(function(url, _) return url, 1.0 end)
for iteration = 1, 10 do
  ranks = links:join(ranks):values()
    :flatMap(function(both) return contributions(both[1], both[2]) end)
    :reduceByKey(common.add)
    :mapValues(function(rank) return rank * 0.85 + 0.15 end)
  if iteration % 5 == 0 then ranks:checkpoint():count() end
end
common.printTop(ranks)
