-- Groups points into clusters with k-means.
local paths, options = require("lib.arguments")([[
Usage: kmeans PATH... [--clusters 3] [--rounds 50]
Reads a point on each line, as numbers between spaces or commas. Prints each cluster's size and centre.
Try: jobs/run kmeans jobs/samples/points.txt
]], { clusters = 3, rounds = 50 }, 1)
local parse = require("lib.parse")

local points = sc:textFile(paths):filter(parse.isData):map(parse.numbers):cache()

local function nearest(point, centres)
  local best, least = 1, math.huge
  for c, centre in ipairs(centres) do
    if #point ~= #centre then error(("expected %d numbers"):format(#centre)) end
    local squares = 0.0
    for i = 1, #point do squares = squares + (point[i] - centre[i]) * (point[i] - centre[i]) end
    if squares < least then best, least = c, squares end
  end
  return best, least
end

-- k-means++: each new centre is a point drawn with odds in proportion to its squared distance from the others.
local centres = points:takeSample(false, 1)
if #centres == 0 then error("there are no points") end
for c = 2, options.clusters do
  centres[c] = points:max(function(point)
    local _, squares = nearest(point, centres)
    return squares / -math.log(math.random())
  end)
end

local function add(a, b)
  for i = 1, #a.sum do a.sum[i] = a.sum[i] + b.sum[i] end
  a.size = a.size + b.size
  return a
end

local clusters = {}
for _ = 1, options.rounds do
  clusters = points:map(function(point) return nearest(point, centres), { size = 1, sum = point } end)
    :reduceByKey(add)
    :collectAsMap()
  local moved = false
  for c, cluster in pairs(clusters) do
    for i, sum in ipairs(cluster.sum) do
      moved = moved or centres[c][i] ~= sum / cluster.size
      centres[c][i] = sum / cluster.size
    end
  end
  if not moved then break end
end

local rows = {}
for c, cluster in pairs(clusters) do
  local centre = ("%.6g"):rep(#centres[c], " "):format(table.unpack(centres[c]))
  rows[#rows + 1] = { points = cluster.size, centre = centre }
end
sc:parallelize(rows):sortBy(function(row) return { -row.points, row.centre } end):show(#rows)
