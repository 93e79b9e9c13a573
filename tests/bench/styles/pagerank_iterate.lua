-- Settings in a table, lists grown in a fold, and a loop that can resume.
local common = require("common")
local config = { damping = 0.85, rounds = 10 }
sc:setCheckpointDir(arg[2] .. "/checkpoints")

local graph = sc:textFile(arg[1] .. "/links.txt")
  :map(function(line)
    local space = line:find(" ")
    return tonumber(line:sub(1, space - 1)), tonumber(line:sub(space + 1))
  end)
  :aggregateByKey({}, function(targets, target)
    targets[#targets + 1] = target
    return targets
  end, function(a, b) return table.move(b, 1, #b, #a + 1, a) end)
  :cache()

local function spread(_, node)
  local targets, shares = node[1], {}
  for i = 1, #targets do shares[i] = { targets[i], node[2] / #targets } end
  return shares
end

local function step(ranks)
  return graph:join(ranks):flatMapToPair(spread):foldByKey(0, common.add)
    :mapValues(function(sum) return 1 - config.damping + config.damping * sum end)
end

common.printTop(sc:iterate("ranks", config.rounds, graph:mapValues(function() return 1 end), step))
