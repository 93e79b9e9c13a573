-- Functions that make many strings or tables for records that they then leave out.
local t = require("harness")
local twins = require("twins")

local COUNT, WANTED = 9000, { 4000, 8999 }

local function isWanted(i) return (("x"):rep(400) .. i):find("x4000$") or (("y"):rep(400) .. i):find("y8999$") end

local function wantedOnes(items)
  return function()
    for i in items do
      if isWanted(i) then return i end
    end
  end
end

local SELECTIONS = {
  filter = function(rdd) return rdd:filter(isWanted) end,
  filterMap = function(rdd) return rdd:filterMap(function(i) return isWanted(i) and i end) end,
  flatMap = function(rdd) return rdd:flatMap(function(i) return { isWanted(i) and i or nil } end) end,
  mapPartitions = function(rdd) return rdd:mapPartitions(wantedOnes) end,
  ["map and filter"] = function(rdd)
    return rdd:map(function(i) return { ("z"):rep(400) .. i, i } end)
      :filter(function(row) return row[2] == 4000 or row[2] == 8999 end):map(function(row) return row[2] end)
  end,
}

local CONSUMERS = {
  { WANTED, function(rdd) return rdd:collect() end },
  { WANTED, function(rdd) return rdd:take(5) end },
  { WANTED, function(rdd) return rdd:cache():sortBy(math.abs):collect() end },
  { 2, function(rdd) return rdd:count() end },
  { 12999, function(rdd) return rdd:reduce(function(a, b) return a + b end) end },
  { 12999, function(rdd) return rdd:keyBy(math.type):reduceByKey(function(a, b) return a + b end):values():sum() end },
}

for name, selection in pairs(SELECTIONS) do
  t.test(name .. " goes on after a batch that gave nothing", function()
    for _, consumer in ipairs(CONSUMERS) do
      local function job(context) return consumer[2](selection(context:range(1, COUNT, 1, 1))) end
      t.equal(twins.run(job), consumer[1])
    end
  end)
end

t.finish()
