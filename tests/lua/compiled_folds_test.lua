--- Steps and the fold that follows them, in one loop.
local t = require("harness")
local twins = require("twins")

local function add(a, b) return a + b end

--- True, by a way that only the interpreter can take.
local function interpreted() return os.time() > 0 end

--- Depends on the order of all its values.
local function digest(state, n) return state * 31 + n end

--- The interpreter makes each task's first state, and so runs some records, only where the loop is one.
---@param name string
---@param job fun(sc: sparkl.Context): any of one partition
local function folds(name, job)
  t.test(name, function()
    local result, share = twins.run(job)
    assert(share, result)
    assert(share > 0.99 and share < 1, share)
  end)
end

folds("maps and a reduce", function(sc)
  return sc:range(1, 40000, 1, 1):map(function(n) return { x = n, y = n % 7 } end)
    :map(function(p) return p.x * p.y end):reduce(digest)
end)

folds("floats are added in order", function(sc)
  return ("%a"):format(sc:range(1, 40000, 1, 1):map(function(n) return (-1) ^ n * 1e9 / n end):reduce(add))
end)

folds("a filter, and strings", function(sc)
  return sc:range(1, 5000, 1, 1):filter(function(n) return n % 5 == 0 end):map(function(n) return "n" .. n end)
    :aggregate(7, function(state, text) return digest(state, #text) end, add)
end)

folds("a state that becomes a float", function(sc)
  local records = {}
  for i = 1, 3000 do records[i] = i end
  local sum = sc:parallelize(records, 1):map(function(n) return n == 2000 and 0.5 or n end):reduce(add)
  return { sum, math.type(sum) }
end)

folds("the steps' draws and accumulators", function(sc)
  local total = sc:accumulator(0)
  local result = sc:range(1, 5000, 1, 1):map(function(n)
    total:add(n)
    return math.random(100)
  end):reduce(digest)
  return { result, total:value() }
end)

twins.compiles("a declined record is added once, in its place", function(sc)
  local records = {}
  for i = 1, 9000 do records[i] = i % 2500 == 0 and tostring(i) or i end
  return sc:parallelize(records, 2):map(function(n) return n * 2 end):reduce(digest)
end, 0.99)

twins.compiles("a state that stops being a number", function(sc)
  return sc:range(1, 3000, 1, 1):map(function(n) return n * 2 end):reduce(function(a, b)
    if b == 2000 then return tostring(a) end
    return a + b
  end)
end, 0.99)

twins.compiles("a state that is a table", function(sc)
  return sc:range(1, 3000, 1, 3):map(function(n) return n * 2 end)
    :aggregate({ 0 }, function(state, n) return { digest(state[1], n) } end, function(a, b) return { a[1] + b[1] } end)
end, 0.99)

twins.compiles("records that are tables", function(sc)
  return sc:range(1, 3000, 1, 3):map(function(n) return { n = n } end)
    :aggregate(0, function(state, record) return digest(state, record.n) end, add)
end, 0.99)

twins.compiles("few records pass the filter, or none", function(sc)
  return sc:range(1, 9000, 1, 3):filter(function(n) return n > 5990 end):fold(0, digest)
end, 0.98)

twins.compiles("a combiner that draws, or counts", function(sc)
  local calls, doubled = sc:accumulator(0), sc:range(1, 3000, 1, 1):map(function(n) return n * 2 end)
  local counted = doubled:aggregate(0, function(a, b)
    calls:add(1)
    return a + b
  end, add)
  return { counted, calls:value(), doubled:reduce(function(a, b) return digest(a, b + math.random(9)) end) }
end, 0.99)

twins.compiles("a step with a memo, or a branch for the interpreter", function(sc)
  local seen = {}
  return sc:range(1, 3000, 1, 1):map(function(n)
    seen[n % 9] = (seen[n % 9] or 0) + 1
    return n == 1500 and interpreted() and 0 or seen[n % 9]
  end):reduce(digest)
end, 0.99)

twins.compiles("the steps and the combiner each see a module as it was when they were defined", function(sc)
  local original = math.maxinteger
  rawset(math, "maxinteger", 3)
  local scaled = sc:range(1, 9000, 1, 3):map(function(n) return n * math.maxinteger end)
  rawset(math, "maxinteger", 5)
  local succeeded, sum = pcall(scaled.aggregate, scaled, 0, function(a, b) return a + b * math.maxinteger end, add)
  rawset(math, "maxinteger", original)
  assert(succeeded and sum == 15 * 9000 * 9001 // 2, sum)
  return sum
end, 0.99)

t.test("an error names the function and the record that it does apart", function()
  for _, bad in ipairs({ { 1500, 2500 }, { 2500, 1500 } }) do
    local message = twins.run(function(sc)
      return sc:range(1, 3000, 1, 1):map(function(n) return n + 1 // (n - bad[1]) * 0 end)
        :reduce(function(a, b) return a + 1 % (b - bad[2]) end)
    end)
    assert(message:find(bad[1] < bad[2] and "divide by zero" or "n%0", 1, true), message)
  end
end)

t.finish()
