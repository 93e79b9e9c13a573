-- Small vector functions that take functions, and no mutation.
local function map(list, f)
  local result = {}
  for i, item in ipairs(list) do result[i] = f(item) end
  return result
end

local function zipWith(a, b, f)
  local result = {}
  for i = 1, #a do result[i] = f(a[i], b[i]) end
  return result
end

local function squaredDistance(a, b)
  local sum = 0
  for i, x in ipairs(a) do sum = sum + (x - b[i]) ^ 2 end
  return sum
end

local function argmin(list, cost)
  local best, least
  for i, item in ipairs(list) do
    local value = cost(item)
    if least == nil or value < least then best, least = i, value end
  end
  return best
end

local points = sc:textFile(arg[1] .. "/points.txt")
  :map(function(line) return map(sparkl.split(line, " "), tonumber) end)
  :cache()

local centres = points:take(10)
for _ = 1, 10 do
  local means = points
    :map(function(p) return argmin(centres, function(c) return squaredDistance(p, c) end), { p, 1 } end)
    :reduceByKey(function(a, b) return { zipWith(a[1], b[1], function(x, y) return x + y end), a[2] + b[2] } end)
    :mapValues(function(total) return map(total[1], function(x) return x / total[2] end) end)
  for _, pair in ipairs(means:collect()) do centres[pair[1]] = pair[2] end
end
for _, centre in ipairs(centres) do print(table.unpack(centre)) end
