-- One loop over each partition, with the centres broadcast.
local K, DIMENSIONS = 10, 8

local points = sc:textFile(arg[1] .. "/points.txt"):map(function(line)
  local point = {}
  for number in line:gmatch("[-+%d.e]+") do table.insert(point, tonumber(number)) end
  return point
end):cache()

local centres = points:take(K)
for _ = 1, 10 do
  local shared = sc:broadcast(centres)
  local totals = points:mapPartitionsToPair(function(items)
    local current, clusters = shared.value, {}
    for point in items do
      local best, bestDistance = 0, math.huge
      for k = 1, K do
        local distance = 0
        for d = 1, DIMENSIONS do
          distance = distance + (point[d] - current[k][d]) * (point[d] - current[k][d])
        end
        if distance < bestDistance then best, bestDistance = k, distance end
      end
      local cluster = clusters[best]
      if not cluster then
        cluster = { count = 0, sum = {} }
        clusters[best] = cluster
      end
      cluster.count = cluster.count + 1
      for d = 1, DIMENSIONS do cluster.sum[d] = (cluster.sum[d] or 0) + point[d] end
    end
    return pairs(clusters)
  end):reduceByKey(function(a, b)
    for d = 1, DIMENSIONS do a.sum[d] = a.sum[d] + b.sum[d] end
    a.count = a.count + b.count
    return a
  end)
  for k, cluster in totals:toLocalIterator() do
    for d = 1, DIMENSIONS do centres[k][d] = cluster.sum[d] / cluster.count end
  end
end
for k = 1, K do print(table.concat(centres[k], " ")) end
