-- Fits a logistic regression by gradient descent.
local paths, options = require("lib.arguments")([[
Usage: logistic PATH... [--rounds 200] [--rate 1]
Reads an example on each line: 0 or 1, then its features, between spaces or commas.
Prints the intercept, a weight for each feature, and the accuracy on the same examples.
Try: jobs/run logistic jobs/samples/exams.txt
]], { rounds = 200, rate = 1.0 }, 1)
local parse = require("lib.parse")

-- An example's first number is its label, and the first weight is the intercept.
local examples = sc:textFile(paths):filter(parse.isData):map(parse.numbers):cache()
local width, count = #examples:first(), examples:count()

--- The mean over all examples of a vector, which `addTo(sum, example)` adds to a sum.
local function meanOf(addTo)
  local zero = {}
  for i = 1, width do zero[i] = 0.0 end
  local mean = examples:aggregate(zero, addTo, function(a, b)
    for i = 1, width do a[i] = a[i] + b[i] end
    return a
  end)
  for i = 1, width do mean[i] = mean[i] / count end
  return mean
end

local means = meanOf(function(sum, example)
  if #example ~= width then error(("expected %d numbers"):format(width)) end
  if example[1] ~= 0 and example[1] ~= 1 then error("the label must be 0 or 1") end
  for i = 2, width do sum[i] = sum[i] + example[i] end
  return sum
end)
local variances = meanOf(function(sum, example)
  for i = 2, width do sum[i] = sum[i] + (example[i] - means[i]) ^ 2 end
  return sum
end)

local weights = {}
for i = 1, width do weights[i] = 0.0 end

local function chance(example)
  local score = weights[1]
  for i = 2, width do score = score + weights[i] * example[i] end
  return 1 / (1 + math.exp(-score))
end

-- Each step is taken as if the features had mean 0 and variance 1, so one rate suits any units.
for _ = 1, options.rounds do
  local gradient = meanOf(function(sum, example)
    local miss = chance(example) - example[1]
    sum[1] = sum[1] + miss
    for i = 2, width do sum[i] = sum[i] + miss * (example[i] - means[i]) end
    return sum
  end)
  weights[1] = weights[1] - options.rate * gradient[1]
  for i = 2, width do
    local step = variances[i] > 1e-24 * means[i] ^ 2 and options.rate * gradient[i] / variances[i] or 0
    weights[i], weights[1] = weights[i] - step, weights[1] + step * means[i]
  end
end

local correct = examples:filter(function(example) return (chance(example) > 0.5) == (example[1] == 1) end):count()
print(("intercept %.4g"):format(weights[1]))
for i = 2, width do print(("weight %d  %.4g"):format(i - 1, weights[i])) end
print(("accuracy  %.1f%% of %d"):format(100 * correct / count, count))
