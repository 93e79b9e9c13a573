-- Random pipelines of interpreted functions over tables, with stand-ins and without. A worker that has used the
-- debug library gives every function its whole record.
local t = require("harness")

local function idOf(row) return row.id end
local function rowOf(i)
  local row = { id = i, name = "n" .. i % 7, tags = { i % 3, { deep = i } } }
  if i % 4 == 0 then row.extra = i / 2 end
  return row
end

local function partitionLoop(items)
  local rows = {}
  for row in items do rows[#rows + 1] = rowOf(row.id + (row.extra and 1 or 0)) end
  return rows
end

local function keepingLoop(items)
  local rows, last = {}, nil
  for row in items do rows[#rows + 1], last = last or row, row end
  return rows
end

local function lazyLoop(items)
  return coroutine.wrap(function()
    for row in items do coroutine.yield({ id = row.id, name = row.name, tags = row.tags }) end
  end)
end

local function pairLoop(items)
  local list = {}
  for key, row in items do list[#list + 1] = { rowOf(key.id % 5), rowOf(#row.name + row.tags[2].deep) } end
  return list
end

local function addRow(state, row) return { id = state.id + row.id, name = row.name, tags = row.tags } end

-- Each is a method and its arguments. Every record, key and value has the fields of `rowOf`.
local OVER_VALUES = {
  { "map", function(row) return rowOf(idOf(row) + 1) end },
  { "map", function(row) return { id = row.id, name = row.name, tags = row.tags } end },
  { "map", function(row) return row.id % 2 == 0 and row or rowOf(3) end },
  { "map", function(row) row.id = row.id + 2 return row end },
  { "map", function(row) return rowOf(row.id % 5), rowOf(row.tags[1]) end },
  { "map", function(row) return rowOf(row.id % 3), row end },
  { "filter", function(row) return idOf(row) % 5 ~= 0 end },
  { "filter", function(row) row.tags[1] = row.tags[1] + 1 return row.name end },
  { "filterMap", function(row) return not row.extra and rowOf(row.id) end },
  { "flatMap", function(row) return { rowOf(row.id), rowOf(#row.name) } end },
  { "keyBy", function(row) return rowOf(row.id % 4) end },
  { "sortBy", function(row) return -row.id end },
  { "distinctBy", function(row) return row.id % 23 end },
  { "mapPartitions", partitionLoop }, { "mapPartitions", keepingLoop }, { "mapPartitions", lazyLoop },
  { "cache" }, { "repartition", 2 }, { "coalesce", 1 },
}
local OVER_PAIRS = {
  { "map", function(key, row) return rowOf(key.id + row.id) end },
  { "map", function(key, row) return rowOf(row.id % 4), key end },
  { "filter", function(key, _) return key.id ~= 1 end },
  { "filter", function(_, row) return row.id % 3 ~= 0 end },
  { "filter", function(key, row) return key.name ~= row.name or next(row) end },
  { "mapValues", function(row) return rowOf(row.id + 1) end },
  { "flatMapValues", function(row) return { rowOf(row.id), { id = 1, name = "", tags = row.tags } } end },
  { "sortBy", function(key, row) return key.id - row.id end },
  { "reduceByKey", addRow }, { "reduceByKey", function(a, b) return a.id < b.id and b or a end },
  { "aggregateByKey", rowOf(1), addRow, addRow },
  { "mapPartitionsToPair", pairLoop },
  { "keys" }, { "values" }, { "cache" }, { "partitionBy", 2 },
}
local hasPairs = require("sparkl.base").hasPairs

local function run(context, seed)
  math.randomseed(seed)
  local rows, names = {}, {}
  for i = 1, 40 do rows[i] = rowOf(math.random(100)) end
  local rdd = context:parallelize(rows, 2)
  for i = 1, math.random(6) do
    local steps = hasPairs(rdd) and OVER_PAIRS or OVER_VALUES
    local step = steps[math.random(#steps)]
    rdd, names[i] = rdd[step[1]](rdd, table.unpack(step, 2)), step[1]
  end
  return rdd:collect(), ("seed %d: %s"):format(seed, table.concat(names, " "))
end

t.test("stand-ins change no result", function()
  local settings = { master = "local[1]", jit = "off" }
  t.withContext(settings, function(whole)
    whole:range(1, 1):foreach(function() debug.getregistry() end)
    t.withContext(settings, function(context)
      for seed = 1, t.long and 20000 or 600 do t.equal(run(context, seed), run(whole, seed)) end
    end)
  end)
end)

t.finish()
