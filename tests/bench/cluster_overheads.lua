-- What Spark adds to a stage, a task, a shuffle block and a shuffled byte:
--
--   tests/cluster/run sh -c 'build/sparkl --master $SPARKL_MASTER tests/bench/cluster_overheads.lua'
local cores = sc:range(1, 1):getNumPartitions()

--- The best of several runs, in seconds of all the cores.
local function coreSeconds(action)
  local best = math.huge
  for _ = 1, 4 do
    action()
    best = math.min(best, sc:lastJob().seconds)
  end
  return best * cores
end

local function shuffle(records, width, partitions)
  return coreSeconds(function()
    local noise = {}
    for i = 1, width // 8 do noise[i] = math.random(0) end
    sc:range(1, records, 1, partitions):map(function(i)
      for j = 1, #noise do noise[j] = noise[j] * 6364136223846793005 + i end
      return noise
    end):repartition(partitions):count()
  end)
end

local task = coreSeconds(function() sc:range(1, 1000, 1, 1000):count() end) / 1000
print(("a task: %.1f ms of a core"):format(task * 1e3))
print(("a stage of one task: %.0f ms"):format(coreSeconds(function() sc:range(1, 1, 1, 1):count() end) / cores * 1e3))
print(("a shuffle block: %.0f us of a core"):format((shuffle(150 * 150, 8, 150) - 300 * task) / (150 * 150) * 1e6))
print(("shuffled bytes that do not compress: %.0f MB/s a core"):format(400000 * 909 / 1e6 / shuffle(400000, 800, 8)))
