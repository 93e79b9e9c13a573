-- Logistic regression by gradient descent: predicts the sign of the last column from the others.
local function dot(a, b)
  local sum = 0
  for i = 1, #a do sum = sum + a[i] * b[i] end
  return sum
end

local function sigmoid(x) return 1 / (1 + math.exp(-x)) end

local examples = sc:textFile(arg[1] .. "/points.txt"):map(function(line)
  local features = {}
  for field in line:gmatch("%S+") do features[#features + 1] = tonumber(field) end
  local last = table.remove(features)
  return { features = features, label = last > 0 and 1 or 0 }
end):cache()

local count = examples:count()
local weights = { 0, 0, 0, 0, 0, 0, 0 }
for _ = 1, 15 do
  local gradient = examples:treeAggregate({ 0, 0, 0, 0, 0, 0, 0 }, function(total, example)
    local miss = sigmoid(dot(weights, example.features)) - example.label
    for i, x in ipairs(example.features) do total[i] = total[i] + miss * x end
    return total
  end, function(a, b)
    for i, x in ipairs(b) do a[i] = a[i] + x end
    return a
  end)
  for i = 1, #weights do weights[i] = weights[i] - 0.1 * gradient[i] / count end
end

print(table.concat(weights, " "))
print(examples:filter(function(e) return (dot(weights, e.features) > 0) == (e.label == 1) end):count())
