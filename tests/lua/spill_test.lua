-- The operations by key against a sequential model, over a grid of workers and of memory limits so small that
-- the operators split. Each value is its record's place in the input, so the checks see any change of order.
local t = require("harness")
local twins = require("twins")

local RECORDS = t.long and 60000 or 30000
local GRID = { { 6, "8m" }, { 1, "8m" } }
if t.long then GRID = { { 6, "8m" }, { 1, "8m" }, { 2, "8m" }, { 8, "16m" }, { 3, "32m" }, { 2, "1g" } } end

--- A scrambled key for place `i`: an integer, a short string or a long one. Some places share a heavy key.
local function keyAt(i, seed, heavyEvery)
  if i % heavyEvery == 0 then return "heavy" end
  local n = (i * 2654435761 + seed * 40503) % 1000003 * 7919 % (RECORDS // 2)
  if n % 3 == 0 then return n end
  return n % 3 == 1 and "k" .. n or "a key that is too long to be inline " .. n
end

---@return sparkl.RDD pairs
---@return table<any, integer[]> model the values of each key
local function input(context, count, seed, heavyEvery)
  local model = {}
  for i = 1, count do
    local key = keyAt(i, seed, heavyEvery)
    model[key] = model[key] or {}
    table.insert(model[key], i)
  end
  return context:range(1, count, 1, seed % 3 + 1):map(function(i) return keyAt(i, seed, heavyEvery), i end), model
end

--- A digest that depends on order, and can be built from parts: `{hash, multiplier}`.
local PRIME = 2147483647
local function digestOf(value) return { value % PRIME, 48271 } end
local function concatenate(a, b) return { (a[1] * b[2] + b[1]) % PRIME, a[2] * b[2] % PRIME } end
local function extend(digest, value) return concatenate(digest, digestOf(value)) end
local function hashStep(hash, value) return ((hash or 0) * 48271 + value) % PRIME end

local function hashOf(values)
  local hash = 0
  for _, value in ipairs(values) do hash = hashStep(hash, value) end
  return hash
end

local function mapped(model, f)
  local result = {}
  for key, values in pairs(model) do result[key] = f(values, key) end
  return result
end

local function sameMap(got, wanted, note)
  for key, value in pairs(wanted) do
    if got[key] ~= value then t.equal(got[key], value, ("%s, key %s"):format(note, key)) end
  end
  for key in pairs(got) do
    if wanted[key] == nil then t.equal(key, nil, note) end
  end
end

--- The RDD has each key of `wanted` once, with that value.
local function expect(rdd, wanted, note)
  local got = {}
  for _, pair in ipairs(rdd:collect()) do
    assert(got[pair[1]] == nil, "a key came twice")
    got[pair[1]] = pair[2]
  end
  sameMap(got, wanted, note)
end

--- The hash of each key's values, in the order in which the RDD has them.
local function hashes(rdd)
  local got = {}
  for _, pair in ipairs(rdd:collect()) do got[pair[1]] = hashStep(got[pair[1]], pair[2]) end
  return got
end

local function packed(both) return (both[1] or 0) * 1000003 + (both[2] or 0) end

local function joinModel(left, right, keepsLeft, keepsRight)
  local wanted = {}
  for key, lefts in pairs(left) do
    for _, l in ipairs(lefts) do
      for _, r in ipairs(right[key] or keepsLeft and { 0 } or {}) do
        wanted[key] = hashStep(wanted[key], packed({ l, r }))
      end
    end
  end
  for key, rights in pairs(right) do
    if keepsRight and not left[key] then wanted[key] = hashOf(rights) end
  end
  return wanted
end

local checks = {}

function checks.combine(context, seed)
  local rdd, model = input(context, RECORDS, seed, 5)
  for _, parent in ipairs({ rdd, rdd:partitionBy(2) }) do
    local digests = parent:combineByKey(digestOf, extend, concatenate, 2)
    expect(digests:mapValues(function(digest) return digest[1] end), mapped(model, hashOf), "combineByKey")
  end
  sameMap(rdd:countByKey(), mapped(model, function(values) return #values end), "countByKey")
  expect(rdd:distinctBy(function(key, _) return key end, 1), mapped(model, function(v) return v[1] end), "distinctBy")
  local lastTwo = mapped(model, function(values) return hashOf({ values[#values], values[#values - 1] }) end)
  expect(rdd:topByKey(2, 1):mapValues(hashOf), lastTwo, "topByKey")
  local padding = ("."):rep(200)
  local texts = rdd:mapValues(function(value) return value .. padding end):reduceByKey(function(a, _) return a end, 1)
  expect(texts, mapped(model, function(values) return values[1] .. padding end), "reduceByKey")
end

function checks.group(context, seed)
  local rdd, model = input(context, RECORDS, seed, 5)
  local other, otherModel = input(context, RECORDS // 2, seed + 1, 50)
  for _, count in ipairs({ 3, 3000 }) do
    sameMap(hashes(rdd:partitionBy(count)), mapped(model, hashOf), "partitionBy")
  end
  expect(rdd:groupByKey(1):mapValues(hashOf), mapped(model, hashOf), "groupByKey")
  local streamed = rdd:groupByKey({ stream = true }, 1):mapValues(function(values)
    local hash = 0
    for value in values do hash = hashStep(hash, value) end
    return hash
  end)
  expect(streamed, mapped(model, hashOf), "streamed")
  local wanted = mapped(otherModel, hashOf)
  for key, values in pairs(model) do wanted[key] = packed({ hashOf(values), wanted[key] }) end
  local both = rdd:cogroup(other, 1):mapValues(function(two) return packed({ hashOf(two[1]), hashOf(two[2]) }) end)
  expect(both, wanted, "cogroup")
end

function checks.join(context, seed)
  local large, largeModel = input(context, RECORDS, seed, 3)
  local small, smallModel = input(context, RECORDS // 4, seed + 1, RECORDS // 12)
  local unique = small:distinctBy(function(key, _) return key end, 3)
  local uniqueModel = mapped(smallModel, function(values) return { values[1] } end)
  local function check(join, left, leftModel, right, rightModel)
    local wanted = joinModel(leftModel, rightModel, join:find("^[lf]"), join:find("^[rf]"))
    sameMap(hashes(left[join](left, right, 1):mapValues(packed)), wanted, join)
  end
  local unmatched = mapped(uniqueModel, function(values, key) return not largeModel[key] and values[1] or nil end)
  expect(unique:subtractByKey(large, 1), unmatched, "subtractByKey")
  check("join", large, largeModel, small, smallModel)
  check("fullOuterJoin", small, smallModel, large:partitionBy(1), largeModel)
  check("leftOuterJoin", unique, uniqueModel, large, largeModel)
  smallModel.heavy = nil
  local light = small:filter(function(key, _) return key ~= "heavy" end)
  check("rightOuterJoin", light, smallModel, large, largeModel)
end

local function precedes(a, b)
  if type(a) ~= type(b) then return type(a) == "number" end
  return a < b
end

function checks.sort(context, seed)
  local rdd, model = input(context, RECORDS, seed, 5)
  local keys = {}
  for key in pairs(model) do keys[#keys + 1] = key end
  table.sort(keys, precedes)
  local function wanted(first, last, step)
    local hash = 0
    for i = first, last, step do
      for _, value in ipairs(model[keys[i]]) do hash = hashStep(hash, value) end
    end
    return hash
  end
  t.equal(hashOf(rdd:sortByKey(true, 5):values():collect()), wanted(1, #keys, 1))
  t.equal(hashOf(rdd:sortBy(function(key, _) return { 0, key } end, false, 2):values():collect()), wanted(#keys, 1, -1))
  t.equal(hashOf(rdd:repartitionAndSortWithinPartitions(1):values():collect()), wanted(1, #keys, 1))
end

for seed, cell in ipairs(GRID) do
  local workers, memory = cell[1], cell[2]
  for _, name in ipairs({ "combine", "group", "join", "sort" }) do
    t.test(("%s with %d workers and %s"):format(name, workers, memory), function()
      local options = { master = ("local[%d]"):format(workers), memory = memory }
      t.withContext(options, function(context) checks[name](context, seed) end)
    end)
  end
end

t.test("a group larger than memory streams, and is an error as a list", function()
  t.withContext({ master = "local[2]", memory = "8m" }, function(context)
    local rdd = context:range(1, 400000, 1, 3):map(function(i) return i % 100 == 0 and i or "hot", i end)
    t.raises(function() rdd:groupByKey():count() end, '"hot"', "stream = true", "--memory")
    local sums = rdd:groupByKey({ stream = true }):mapValues(function(values)
      local sum = 0
      for value in values do sum = sum + value end
      return sum
    end)
    t.equal(sums:lookup("hot"), { 400000 * 400001 // 2 - 100 * 4000 * 4001 // 2 })
  end)
end)

t.test("a shuffle that outgrows memory reports what it spilled", function()
  t.withContext({ master = "local[2]", memory = "8m" }, function(context)
    for count, spills in pairs({ [1000] = false, [500000] = true }) do
      t.equal(context:range(1, count):distinct():count(), count)
      t.equal(context:lastJob().stages[1].spilledBytes > 0, spills)
    end
  end)
end)

--- Compiled code and the interpreter cut the output of this step into different batches.
local function fractions(context, count, keyCount)
  return context:range(1, count, 1, 1):flatMapToPair(function(i)
    local list = {}
    for j = 1, i % 7 + 1 do list[j] = { (i * 7919 + j * 104729) * 48271 % PRIME % keyCount, 1 / (i + j) } end
    return list
  end)
end

local function add(a, b) return a + b end
local function addToSum(state, x) return { sum = state.sum + x } end
local function mergeSums(a, b) return { sum = a.sum + b.sum } end
local function sumOf(state) return state.sum end

--- A hash of every bit of the pairs, in their order.
local function exactly(sums)
  return sums:aggregate(0, function(hash, pair)
    return hash * 31 + pair[1] + string.unpack("i8", string.pack("d", pair[2]))
  end, function(a, b) return a * 31 + b end)
end

local function numbers(count, keyCount)
  return function(context) return fractions(context, count, keyCount):reduceByKey(add) end
end

for name, case in pairs({
  ["numbers that spill"] = { "8m", numbers(100000, 100003) },
  ["keys that seldom repeat"] = { "1g", numbers(220000, 2000003) },
  ["tables that spill"] = { "16m", function(context)
    return fractions(context, 15000, 9001):aggregateByKey({ sum = 0.0 }, addToSum, mergeSums):mapValues(sumOf)
  end },
}) do
  t.test("compiling changes neither the order nor a bit of the sums of " .. name, function()
    local _, share = twins.run(function(context) return exactly(case[2](context)) end, { memory = case[1] })
    assert(share, "the job failed")
  end)
end

t.test("records that pass a futile table uncombined keep their keys and their order", function()
  local count, period = 320000, 150000
  local function keyOf(i) return i % 3 == 0 and "a key that is too long to be inline " .. i % period or i % period end
  t.withContext({ master = "local[1]" }, function(context)
    local digests = context:range(1, count, 1, 1):map(function(i) return keyOf(i), i end)
      :combineByKey(digestOf, extend, concatenate):map(function(key, digest)
        local first, hash = tonumber(key) or tonumber(key:match("%d+")), 0
        for i = first == 0 and period or first, count, period do hash = hashStep(hash, i) end
        return hash == digest[1]
      end)
    t.equal(digests:countByValue(), { [true] = period })
    t.equal(context:lastJob().stages[2].records, count)
  end)
end)

t.test("records larger than a block", function()
  t.withContext({ master = "local[2]", memory = "16m" }, function(context)
    local rdd = context:range(1, 40, 1, 4):map(function(i) return ("k"):rep(70000) .. i % 20, ("v"):rep(100000 + i) end)
    local function total(pairs) return pairs:map(function(_, value) return #value end):sum() end
    t.equal(total(rdd:sortByKey(true, 3)), 4000820)
    t.equal(total(rdd:reduceByKey(function(a, b) return a .. b end, 1)), 4000820)
    t.equal(total(rdd:groupByKey(1):mapValues(table.concat)), 4000820)
    t.equal(rdd:join(rdd, 1):count(), 80)
  end)
end)

t.finish()
