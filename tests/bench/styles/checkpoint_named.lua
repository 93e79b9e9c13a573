-- A named checkpoint of the records that a module's parser makes.
local common = require("common")
sc:setCheckpointDir(arg[2] .. "/checkpoints")

local hits = sc:textFile(arg[1] .. "/access.log")
  :map(function(line)
    local hit = assert(common.parseHit(line))
    hit.time, hit.method = nil, nil
    return hit
  end)
  :checkpoint("hits")

print(hits:count())
print(hits:map(function(hit) return hit.status end):countByValue()[500])
common.printTop(hits
  :keyBy(function(hit) return hit.path end)
  :aggregateByKey(0, function(total, hit) return total + hit.size end, common.add))
