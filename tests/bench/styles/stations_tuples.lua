-- Every reading becomes a summary of itself, and summaries are merged without being changed.
local min, max = math.min, math.max

local stats = sc:textFile(arg[1] .. "/stations.txt")
  :map(function(line)
    local at = line:find(";", 1, true)
    local degrees = tonumber(line:sub(at + 1))
    return line:sub(1, at - 1), { degrees, degrees, degrees, 1 }
  end)
  :reduceByKey(function(a, b) return { min(a[1], b[1]), max(a[2], b[2]), a[3] + b[3], a[4] + b[4] } end)

for _, pair in ipairs(stats:sortByKey():collect()) do
  local low, high, sum, count = table.unpack(pair[2])
  print(pair[1], low, sum / count, high)
end
