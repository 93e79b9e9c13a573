--- An interpreted function that only indexes its records is given one table again and again, and cannot tell.
local t = require("harness")

local sc = sparkl.context({ master = "local[1]", jit = "off" })
local Point = sparkl.class("Point", { __index = { name = "inherited" } })

local function samples()
  return {
    { id = 1, name = "a", tags = { "x" } }, { id = 2, name = "b", tags = { "y" } }, { name = "c", other = 1 },
    { id = 4, ["id\0"] = 5, zone = 6 }, { 10, nil, 30 }, { 11, 21, id = 6, [0] = 1 }, {}, { id = false },
    setmetatable({ id = 9 }, Point), { id = 10, name = "j", tags = { "z" } },
  }
end

local function rows() return sc:parallelize(samples(), 1) end
local function same(x) return x end
local function idOf(row) return row.id or 0 end
local function second(_, row) return row.name or "" end
local function first(...) return (...) end

t.test("a function sees each record as plain Lua would show it", function()
  local kept, field = {}, "name"
  local cases = {
    function(r) return { r.id, r.name, r.zone, r.absent, r.tags } end,
    function(r) return { r[0], r[1], r[2], r[3], r[255], r.id } end,
    function(r) return { r["id\0"] } end,
    function(r) return { r[field], r.id } end,
    function(r) return { #r % 2, r.id } end,
    function(r) return { idOf(r), second(r, r), second(r, {}) } end,
    function(r) return { first(r) } end,
    function(r) return same(r) end,
    function(r) return { (r.id and same or idOf)(r) } end,
    function(r) return r.id and r or 0 end,
    function(r) return (function() return { r.name } end)() end,
    function(r) return { next(r) == nil } end,
    function(r)
      local copy = {}
      for _ = 1, 2 do copy = copy.id and {} or r end
      return copy
    end,
    function(r)
      local before = r.mark
      r.mark = true
      return { before }
    end,
    function(r)
      local before = kept[1]
      kept[1] = r
      return { before and before.id, before == r }
    end,
    function(r, ...)
      local a
      local alias = r
      a = ...
      return { a, alias }
    end,
  }
  for i, f in ipairs(cases) do
    local got, wanted = rows():map(f):collect(), {}
    for at, row in ipairs(samples()) do wanted[at] = f(row) end
    t.equal(got, wanted, "case " .. i)
  end
end)

t.test("records that are only indexed take no memory", function()
  local function growth(mapper)
    local wide = sc:parallelize(sc:range(1, 1000):map(function(i) return { id = i, name = "n" .. i } end):collect(), 1)
    local sizes = mapper(wide, function(row)
      collectgarbage(idOf(row) < 1000 and "stop" or "restart")
      return collectgarbage("count")
    end):collect()
    return sizes[900] - sizes[100]
  end
  t.equal(growth(function(rdd, f) return rdd:map(f) end), 0.0)
  t.equal(growth(function(rdd, f) return rdd:filter(idOf):map(f) end), 0.0)
  t.equal(growth(function(rdd, f)
    return rdd:mapPartitions(function(items)
      local sizes = { string.byte(("x"):rep(1000), 1, -1) }
      for row in items do sizes[row.id] = f(row) end
      return sizes
    end)
  end), 0.0)
end)

t.test("a filter passes on whole records, with what it has changed in them", function()
  local all = samples()
  t.equal(rows():filter(function(r) return r.name end):collect(), { all[1], all[2], all[3], all[9], all[10] })
  t.equal(rows():filter(function(r) return r.zone end):map(same):collect(), { all[4] })
  t.equal(rows():filter(function(r) return r.name end):filter(function(r) return r.id end):count(), 4)
  local marked = rows():filter(function(r)
    if r.tags then r.tags[2] = r.id end
    return r.tags
  end)
  t.equal(marked:map(function(r) return r.tags end):collect(), { { "x", 1 }, { "y", 2 }, { "z", 10 } })
end)

local tablePairs = { { { 1, 2 }, { id = 3, x = 0 } }, { { 4, 5 }, { id = 6, x = 0 } } }
local keyed = sc:parallelize(tablePairs, 1):toPairs():repartition(1) -- so that the next step is a chain's first

t.test("a filter passes on a whole pair, when it only indexes half of it", function()
  t.equal(keyed:filter(function(k, v) return k[1] and next(v) end):collect(), tablePairs)
  t.equal(keyed:filter(function(k, v) return next(k) and v.id end):collect(), tablePairs)
  local marked = keyed:filter(function(k, v) return k[1] and v.id end):filter(function(k, v)
    v.x = k[2]
    return true
  end)
  t.equal(marked:collect(), { { { 1, 2 }, { id = 3, x = 2 } }, { { 4, 5 }, { id = 6, x = 5 } } })
end)

t.test("keys, values and folds", function()
  t.equal(keyed:map(function(k, v) return k[2] + v.id end):collect(), { 5, 11 })
  t.equal(keyed:mapValues(idOf):collect(), { { { 1, 2 }, 3 }, { { 4, 5 }, 6 } })
  t.equal(keyed:flatMapValues(function(v) return { v.id, v.x } end):values():collect(), { 3, 0, 6, 0 })
  t.equal(keyed:filter(function(k, v) return k[1] < v.id end):keys():collect(), { { 1, 2 }, { 4, 5 } })
  t.equal(keyed:values():keyBy(idOf):collect(), { { 3, { id = 3, x = 0 } }, { 6, { id = 6, x = 0 } } })
  local function add(a, b) return { id = a.id + b.id } end
  t.equal(keyed:values():reduce(add), { id = 9 })
  t.equal(keyed:values():reduce(function(_, b) return b end), { id = 6, x = 0 })
end)

t.test("a partition's records may be in use together", function()
  local cases = {
    function(items)
      local ids, last = {}, {}
      for row in items do ids[#ids + 1], last = { last.id, row.id }, row end
      return ids
    end,
    function(items)
      local ids = {}
      for outer in items do
        for inner in items do ids[#ids + 1] = { outer.id, inner.id } end
      end
      return ids
    end,
    function(items)
      local ids = {}
      for row in items do ids[#ids + 1] = { (items() or {}).name, row.id } end
      return ids
    end,
    function(items)
      local last
      for row in items do last = row.tags and row or last end
      return { { last.name } }
    end,
    function(items)
      local ids = {}
      for row in items do ids[#ids + 1] = { row.id, row[1] } end
      return ids
    end,
  }
  for i, f in ipairs(cases) do
    local list, at = samples(), 0
    local wanted = f(function()
      at = at + 1
      return list[at]
    end)
    t.equal(rows():mapPartitions(f):collect(), wanted, "case " .. i)
    t.equal(rows():map(same):mapPartitions(f):collect(), wanted, "by reference, case " .. i)
  end
end)

t.test("an error shows the whole record", function()
  local whole = 'record: {id = 1, name = "a", tags = {"x"}}'
  t.raises(function() rows():map(function(r) return r.id + r.absent end):count() end, whole)
  t.raises(function() rows():flatMap(function(r) return { r.id, nil, 3 } end):collect() end, whole)
end)

t.test("the debug library finds whole records", function()
  local function callersLocal() return (select(2, debug.getlocal(2, 1))) end
  t.equal(rows():map(function(_) return (callersLocal()) end):collect(), samples())
end)

t.test("a JSON object keeps its class, and what the script has put in that", function()
  local objects = sc:parallelize({ sparkl.json.decode('{"id":1}'), sparkl.json.decode("{}") }, 1)
  local kept = objects:filter(function(r) return r.id end):map(function(r) r.id = nil return r end)
  t.equal(sparkl.json.encode(kept:collect()), "[{}]")
  t.equal(objects:map(idOf):collect(), { 1, 0 })
  rawset(sparkl.json.Object, "__index", { id = 7 })
  local inherited = objects:map(function(r) return r.id or sparkl.json.Object end)
  rawset(sparkl.json.Object, "__index", nil)
  t.equal(inherited:collect(), { 1, 7 })
end)

t.finish()
