--- What a record may be, and what becomes of the results of a function.
local t = require("harness")

local function one(value) return sc:parallelize({ value }, 1) end
local function gives(f) return function() one(1):map(f):collect() end end
local function same(x) return x end

t.test("values come back from a function as they went in", function()
  local wide = {}
  for i = 1, 100 do wide["field" .. i] = { i } end
  local values = {
    false, true, 0, -0.0, 1.0, math.mininteger, math.huge, "", "\0\255", ("x"):rep(1000), {}, { 1, nil, 3 },
    { nil, 2 }, { [1000] = 1 }, { 1, 2, x = 3 }, { [0] = 0, 1 }, { [1.5] = 1, [true] = 2, [-1] = 3 },
    { b = 1, a = { d = 1, c = 2 } }, { sparkl.null }, wide,
  }
  t.equal(sc:parallelize(values, 3):map(same):collect(), values)
end)

t.test("rows are stored alike when their shape has been met before, or nearly so", function()
  local rows, long = {}, ("n"):rep(50)
  for i = 1, 2000 do
    local row, names = {}, { "id", "name", "score", "zone", long .. i // 500 }
    for at = 1, #names do row[names[(at + i // 100) % #names + 1]] = at == 2 and "v" .. i or i / at end
    if i % 7 == 0 then row[names[i % 5 + 1]] = nil end
    if i % 11 == 0 then row["extra" .. i % 3] = false end
    if i % 13 == 0 then row.zone = { x = i, y = sparkl.null } end
    if i % 19 == 0 then row[1] = true end
    if i % 400 == 0 then collectgarbage() end
    rows[i] = row
  end
  local stored = sc:parallelize(rows, 2)
  t.equal(stored:collect(), rows)
  t.equal(stored:union(sc:range(1, #rows):map(function(i) return rows[i] end)):distinct():count(), #rows)
  rows[1999].name = print
  t.raises(function() sc:parallelize(rows) end, "position 1999", "item.name: it is a function")
end)

t.test("tables with equal content are one key, however they were built", function()
  local keys = sc:range(1, 6):map(function(i)
    local list, map = {}, {}
    for n = 1, 40 do
      local at = (n * (2 * i + 1)) % 41
      list[at], map["k" .. at] = at, at
    end
    return { list, map }
  end)
  t.equal(keys:distinct():count(), 1)
end)

t.test("a table may be a key of a table", function()
  local key, value = next(one({ [{ 1, 2 }] = "x" }):map(same):first())
  t.equal({ key, value }, { { 1, 2 }, "x" })
  t.raises(gives(function() return { [{ 1 }] = 1, [{ 1 }] = 2 } end), "same content")
end)

t.test("what cannot be stored is named by its path", function()
  t.raises(gives(function() return { a = { 1, print } } end), "record.a[2]", "function")
  t.raises(gives(function() return "k", { ["a b"] = io.stdout } end), 'value["a b"]', "userdata")
  t.raises(gives(function() return { o = setmetatable({}, {}) } end), "record.o", "sparkl.class")
  t.raises(gives(function()
    local node = { next = {} }
    node.next.back = node
    return node
  end), "record.next.back", "cycle")
end)

t.test("tables nest 200 deep and no deeper", function()
  local function nested(depth)
    local value = 1
    for _ = 1, depth do value = { value } end
    return value
  end
  t.equal(one(200):map(nested):first(), nested(200))
  t.raises(function() one(201):map(nested):collect() end, "200 deep")
end)

t.test("a record passes between functions by reference, one at a time", function()
  local reused = sc:range(1, 3, 1, 1):flatMap(function(n)
    local box, i = { f = print }, 0
    return function()
      i = i + 1
      box.n = n * i
      return i <= 2 and box or nil
    end
  end)
  local function unbox(box) return box.f == print and box.n end
  t.equal(reused:map(unbox):collect(), { 1, 2, 2, 4, 3, 6 })
  t.equal(reused:mapPartitions(same):mapPartitions(same):map(unbox):collect(), { 1, 2, 2, 4, 3, 6 })
end)

t.test("a record that is kept is a copy", function()
  local shared = { n = 0 }
  local counted = sc:range(1, 3, 1, 1):map(function(n)
    shared.n = n
    return shared
  end)
  t.equal(counted:collect(), { { n = 1 }, { n = 2 }, { n = 3 } })
end)

t.test("map makes pairs when its function is written to return two", function()
  local function pair(x) return x, -x end
  local helpers = { pair = pair }
  local function makesPairs(f)
    return not pcall(function() one(1):filterMap(f):filter(function(_) return true end) end)
  end
  for i, f in ipairs({
    pair,
    function(x) return x, tostring(x) end,
    function(x) return pair(x) end,
    function(x) return helpers.pair(x) end,
    function(x) if x > 0 then return x, 1 end end,
    function(x) for _, y in ipairs({ x }) do if y then return pair(y) end end end,
    function(x)
      local function inner() return pair(x) end
      return inner()
    end,
    function(x)
      local k, v
      for i = 1, x do k, v = i, i end
      return k, v
    end,
  }) do
    assert(makesPairs(f), i)
  end
  local function countDown(n) if n == 0 then return 0 end return countDown(n - 1) end
  for i, f in ipairs({
    countDown,
    function(x) return (pair(x)) end,
    function(x) return { pair(x) } end,
    function(x) if x < 0 then return nil, "why" end return x end,
    function(x) if x < 0 then return false, "why" end return x end,
  }) do
    assert(not makesPairs(f), i)
  end
end)

t.test("only gsub's count and assert's message may be dropped", function()
  local function strip(s) return s:gsub(" ", "") end
  local tools = { strip = strip }
  t.equal(one(" a"):map(function(s) return tools["st" .. "rip"](s) end):collect(), { "a" })
  t.equal(one(" a"):map(function(s) return 1, strip(s) end):collect(), { { 1, "a" } })
  t.equal(one("7"):map(function(s) return assert(tonumber(s), "not a number: " .. s) end):collect(), { 7 })
  t.equal(one("a"):filter(function(s) return s:find("a") end):collect(), { "a" })
  t.raises(gives(function() return ("ab"):find("b") end), "mapToPair", "parentheses")
  t.raises(gives(function() return table.unpack({ "a", 1 }) end), "would be lost")
  t.raises(gives(function() return assert(("k=v"):match("(.)=(.)")) end), '"v"')
  t.raises(gives(function(x)
    if x < 0 then return assert(x, "why") end
    return ("k=v"):match("(.)=(.)")
  end), '"v"')
  t.raises(gives(function() return 1, 2, 3 end), "3 results")
  t.raises(function() one({ 1, 2 }):mapValues(function(v) return v, v end):collect() end, "would be lost")
  t.raises(function() one(1):keyBy(function(v) return v, v end):collect() end, "would be lost")
  t.raises(function() sc:range(1, 2, 1, 1):reduce(function(a, b) return a, b end) end, "would be lost")
end)

t.test("nil is no key, value or state", function()
  t.raises(gives(function(x) return x, tonumber("x") end), "neither of them nil")
  t.raises(function() one({ 1, 2 }):mapValues(function() end):collect() end, "nil")
  t.raises(function() one(1):keyBy(function() end):collect() end, "nil for the key")
  t.raises(function() one(1):aggregate({}, function() end, same) end, "must return")
end)

t.test("flatMap takes lists, iterators and nil", function()
  local function items(f) return one("a b"):flatMap(f):collect() end
  t.equal(items(function() return { false, 1 } end), { false, 1 })
  t.equal(items(function() end), {})
  t.equal(items(function(s) return s:gmatch("%S+") end), { "a", "b" })
  t.equal(items(function() return function(last, i) return i < last and i + 1 or nil end, 3, 1 end), { 2, 3 })
  t.equal(items(function(s) return coroutine.wrap(function() coroutine.yield(s) end) end), { "a b" })
  t.raises(function() items(same) end, "a list, an iterator or nil")
  t.raises(function() items(function() return { x = 1 } end) end, "not a list", '"x"')
  t.raises(function() items(function() return { 1, nil, 3 } end) end, "hole")
  t.raises(function() items(function(s) return s:gmatch("(.) (.)") end) end, "flatMapToPair")
end)

t.test("flatMapToPair takes two results, or lists of two", function()
  t.sameItems(one({ a = 1, b = 2 }):flatMapToPair(pairs):collect(), { { "a", 1 }, { "b", 2 } })
  t.equal(one(1):flatMapToPair(function() return { { 1, 2 } } end):collect(), { { 1, 2 } })
  t.raises(function() one(1):flatMapToPair(function() return { { 1, 2, 3 } } end):collect() end, "{1, 2, 3}")
end)

t.test("an iterator's closing value is closed, at its end or before", function()
  local traced, calls = t.traced()
  local lines = one(5000):flatMap(function(last)
    local closing = setmetatable({}, { __close = function() traced() end })
    return function(_, i) return i < last and i + 1 or nil end, nil, 0, closing
  end)
  t.equal({ lines:count(), calls() }, { 5000, 1 })
  t.equal({ lines:first(), calls() }, { 1, 2 })
end)

t.test("iterators are read only as far as needed", function()
  local endless = one(0):flatMap(function(i)
    return function()
      i = i + 1
      return i
    end
  end)
  t.equal(endless:flatMap(function(i) return { i, -i } end):take(3), { 1, -1, 2 })
  local fragile = sc:range(1, 100, 1, 1):map(function(i) return assert(i <= 10, "too far") and i end)
  t.equal(#fragile:take(10), 10)
  t.equal(sc:runJob(fragile, function(items) return items() end), { 1 })
end)

t.test("flat maps and partition steps nest deeply", function()
  local flat, nested = sc:range(1, 2, 1, 1), sc:range(1, 2, 1, 1)
  for _ = 1, 3000 do
    flat = flat:flatMap(function(x) return { x + 1 } end)
    nested = nested:mapPartitions(function(items)
      return function()
        local x = items()
        return x and x + 1
      end
    end)
  end
  t.equal({ flat:collect(), nested:collect() }, { { 3001, 3002 }, { 3001, 3002 } })
end)

t.test("a function with the wrong number of parameters is refused", function()
  local pairsOf = one({ 1, 2 }):toPairs()
  t.raises(function() pairsOf:map(same) end, "(k, _)")
  t.raises(function() pairsOf:mapValues(function(k, v) return k + v end) end, "value alone")
  t.raises(function() one(1):foreach(function(k, v) return k + v end) end, "toPairs")
  t.equal(pairsOf:map(function(...) return select("#", ...) end):collect(), { 2 })
end)

t.test("a library function of one value is refused over pairs", function()
  local pairsOf = one({ "10", 2 }):toPairs()
  t.raises(function() pairsOf:map(tonumber) end, "tonumber is for one value")
  t.raises(function() pairsOf:map(sparkl.json.encode) end, "sparkl.json.encode", "mapValues")
  t.raises(function() pairsOf:sortBy(string.len) end, "string.len")
  t.equal(pairsOf:map(string.rep):collect(), { "1010" })
  t.equal(pairsOf:mapValues(tostring):collect(), { { "10", "2" } })
end)

t.test("a function that combines is refused if it expects a key too", function()
  local pairsOf = one({ 1, 2 }):toPairs()
  local function first(a, _) return a end
  local function withKey(total, _, value) return total + (value or 0) end
  t.raises(function() pairsOf:reduceByKey(withKey) end, "reduceByKey", "3 parameters")
  t.raises(function() pairsOf:aggregate(0, withKey, first) end, "{key, value} list")
  t.raises(function() pairsOf:aggregateByKey(0, first, withKey) end, "3 parameters")
  t.raises(function() pairsOf:combineByKey(first, first, first) end, "create is given a value alone")
end)

t.test("a function that lacks its return is refused, rather than dropping every record", function()
  t.raises(function() one("a"):filter(function(line) line:find("a") end) end, "filter", "write `return`")
  t.raises(function() one("a"):filterMap(function(line) same(line) end) end, "write `return`")
  t.raises(function() one("a"):flatMap(function(line) line:lower():gmatch("%a") end) end, "write `return`")
  t.raises(function() one("a"):flatMap(function(line) sparkl.split(line, ",") end) end, "write `return`")
  t.equal(one("a"):flatMap(function(line) same(line) end):count(), 0)
  t.equal(one("a"):filter(function(line) if line then return true end same(line) end):count(), 1)
  t.raises(function() one("a"):filter(function(line) error(line .. "!") end):count() end, "a!")
end)

t.finish()
