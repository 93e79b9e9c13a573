-- Ranks the nodes of a graph, and resumes if it is interrupted.
local paths, options = require("lib.arguments")([[
Usage: pagerank PATH... [--rounds 20] [--top 10]
Reads a link on each line, as "from to". The ranks add up to 1.
Each round is kept as the checkpoint "pagerank", so a rerun goes on from the last one finished.
Try: jobs/run pagerank jobs/samples/links.txt
]], { rounds = 20, top = 10 }, 1)
local parse = require("lib.parse")
local DAMPING = 0.85
local function add(a, b) return a + b end

local edges = sc:textFile(paths):filter(parse.isData):mapToPair(parse.edge)
local links = edges:cogroup(edges:map(function(_, to) return to, true end):distinct())
  :mapValues(function(both) return both[1] end) -- every node, also one that links to nothing
  :cache()
local nodeCount = links:count()
local even = links:mapValues(function() return 1 / nodeCount end)

local ranks = sc:iterate("pagerank", options.rounds, even, function(ranks)
  local received = links:join(ranks)
    :flatMapToPair(function(node, both)
      local targets, rank = both[1], both[2]
      local shares = { { node, 0.0 } }
      for i, target in ipairs(targets) do shares[i + 1] = { target, DAMPING * rank / #targets } end
      return shares
    end)
    :reduceByKey(add, links:partitioner())
  -- What no link has passed on, the rank of dead ends included, is spread evenly.
  local spread = (1 - received:values():sum()) / nodeCount
  return received:mapValues(function(rank) return rank + spread end)
end)

sc:parallelize(ranks:takeOrdered(options.top, function(node, rank) return { -rank, node } end))
  :map(function(pair) return { node = pair[1], rank = ("%.6f"):format(pair[2]) } end)
  :show(options.top)
