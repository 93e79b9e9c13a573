--- What travels with a function, and what is refused.
-- luacheck: allow defined, ignore 111 112 113 122 131 142 143
---@diagnostic disable: lowercase-global, undefined-global
local t = require("harness")

--- What the function returns in a task.
local function inTask(f) return sc:parallelize({ 1 }, 1):map(f):first() end

t.test("each step has the globals of the moment it was defined", function()
  offset = 1
  function shifted(x) return x + offset end
  local rdd = sc:range(1, 2):map(function(x) return shifted(x) end)
  offset = 10
  rdd = rdd:map(function(x) return shifted(x) end)
  offset, shifted = nil, nil
  t.equal(rdd:collect(), { 12, 13 })
end)

t.test("globals with long names, and past 255 constants, travel", function()
  local name, constants = ("g"):rep(60), {}
  for i = 1, 300 do constants[i] = ("'c%d'"):format(i) end
  local prefix = ("local _ = {%s} "):format(table.concat(constants, ","))
  _G[name], late = 1, 2
  t.equal(inTask(load("return " .. name)), 1)
  t.equal(inTask(load(prefix .. "return late")), 2)
  t.raises(function() inTask(load(name .. " = tostring(1)")) end, "assigns to the global", name)
  t.raises(function() inTask(load(prefix .. "late = 3")) end, "assigns to the global 'late'")
  _G[name], late = nil, nil
end)

t.test("a global that was not sent raises when read, and an unset one is nil", function()
  secret = 1
  t.raises(function() inTask(function() return _G["sec" .. "ret"] end) end, "'secret'", "not sent")
  t.raises(function() inTask(function() return load("return secret")() end) end, "'secret'", "not sent")
  t.equal(inTask(function() return { unset == nil, _G["un" .. "set"] == nil, _G["ty" .. "pe"](1) } end),
    { true, true, "number" })
  t.raises(function() inTask(function() _G["a" .. "b"] = 1 end) end, "'ab'")
  secret = nil
end)

t.test("arg travels without the interpreter's options", function()
  t.equal(inTask(function() return { arg[0], arg[-1] } end), { arg[0] })
end)

t.test("sharing, cycles and metatables survive", function()
  local shared = setmetatable({}, { __index = function(_, key) return key .. "!" end })
  shared.self, shared[shared] = shared, "key"
  local function get() return shared end
  t.equal(inTask(function() return { get() == shared, shared.self == shared, shared[shared], shared.hi } end),
    { true, true, "key", "hi!" })
end)

t.test("a long linked list travels", function()
  local list
  for i = 1, 50000 do list = { value = i, next = list } end
  t.equal(inTask(function()
    local sum, node = 0, list
    while node do sum, node = sum + node.value, node.next end
    return sum
  end), 50000 * 50001 // 2)
end)

t.test("every task starts from the defined copy", function()
  local function counts(make)
    return make(sc:range(1, 40, 1, 20), { n = 0, text = "a", list = {} }):distinct():count()
  end
  t.equal(counts(function(rdd, state)
    return rdd:map(function() state.n = state.n + 1 return state.n end)
  end), 2)
  t.equal(counts(function(rdd, state)
    return rdd:map(function() state.text = state.text .. "a" return state.text end)
  end), 2)
  t.equal(counts(function(rdd, state)
    return rdd:map(function() table.insert(state.list, 1) return #state.list end)
  end), 2)
  t.equal(counts(function(rdd, state)
    return rdd:map(function(x)
      local target = x > 0 and state or {}
      target.n = (target.n or 0) + 1
      return target.n
    end)
  end), 2)
  t.equal(counts(function(rdd, state)
    return rdd:map(function() return state end):map(function(s) s.n = s.n + 1 return s.n end)
  end), 2)
end)

t.test("a captured table is restored however a task got at it", function()
  local prefix = [[
    local root = { n = 0, rows = { { n = 0 } } }
    local function bump(table) table.n = table.n + 1 return table.n end
    local function peek() return root.rows[1].n end
  ]]
  for _, source in ipairs({
    "return function() return bump(root) end",
    "return function(x) local rows = root.rows if x < 0 then rows = nil end return bump(rows[1]) end",
    "return function() local row = root.none or root.rows[1] return bump(row) end",
    "return function() local last for _ = 1, 2 do if last then return bump(last) end last = root.rows[1] end end",
    "return function() local last for _ in pairs({ 1, 2 }) do if last then return bump(last) end last = root end end",
    "return function() local row = root.rows[1] return (function() return bump(row) end)() end",
    "return function() local row local function later() return bump(row) end row = root.rows[1] return later() end",
    "return function() return bump(({ root.rows[1] })[1]) end",
    "return function() for _, row in next, root.rows do bump(row) end return peek() end",
    "local alias = root.rows[1] return function() local _ = root.rows[1].n return bump(alias) end",
    "local function late() return bump(root.rows[1]) end local far = { { { { late } } } } "
      .. "return function() local _ = root.rows[1].n return far[1][1][1][1]() end",
    "setmetatable(root, { __index = bump }) return function() return root.missing end",
    "local a = setmetatable({}, { __add = function(_, b) return bump(b) end }) return function() return a + root end",
    "exposed = root return function() local _ = exposed.n return bump(_G['expo' .. 'sed'] or exposed) end",
  }) do
    t.equal(sc:range(1, 8, 1, 8):map(assert(load(prefix .. source))()):distinct():collect(), { 1 }, source)
  end
  exposed = nil
end)

t.test("two steps of one function have a copy each", function()
  local state = { n = 0 }
  local function count(list)
    state.n = state.n + 1
    list[#list + 1] = state.n
    return list
  end
  t.equal(sc:parallelize({ {}, {} }, 1):map(count):map(count):collect(), { { 1, 1 }, { 2, 2 } })
end)

t.test("a write into a captured table is an error in foreach", function()
  local results = { seen = {} }
  t.raises(function() sc:range(1, 3):foreach(function(x) results.seen[x] = true end) end, "results.seen", "accumulator")
  t.raises(function() sc:range(1, 3):foreach(function(x) table.insert(results, x) end) end, "'results'")
  t.raises(function() sc:range(1, 3):foreachPartition(function(items) results.first = items() end) end, "'results'")
  sc:range(1, 3):foreach(function(x)
    local own = { results.seen }
    table.insert(own, x)
  end)
end)

t.test("assignments are refused wherever they are, but for a function's own locals", function()
  local calls = 0
  local tools = { count = function() calls = calls + 1 end }
  t.raises(function() sc:range(1, 2):map(function() return tools.count() end) end, "'tools.count'", "'calls'")
  t.raises(function() sc:range(1, 2):map(function() return function() leaked = 1 end end) end, "'leaked'", "local")
  t.equal(inTask(function(x)
    local function twice() x = x * 2 end
    twice()
    return x
  end), 2)
end)

t.test("what cannot travel is named by its path", function()
  local function refused(value, ...)
    local cfg = { items = { 1, value } }
    t.raises(function() sc:range(1, 2):map(function() return cfg end) end, "'cfg.items[2]'", ...)
  end
  refused(io.tmpfile(), "file handle")
  refused(coroutine.create(print), "coroutine")
  refused(("a"):gmatch("a"), "C function")
  refused(sc, "context")
  refused(sc:range(1, 2), "RDD")
  t.raises(function() sc:range(1, 2):map(function() return sc end) end, "'sc'")
  t.raises(function() sc:range(1, 2):fold({ print }, print) end, "zero value", "[1]")
end)

t.test("steps agree on a class, and on what its methods capture", function()
  local Shape = { kind = function() return "shape" end }
  local Square = setmetatable({}, { __index = Shape })
  Square.__index = Square
  sparkl.class("Square", Square)
  local squares = sc:range(1, 2):map(function(side) return setmetatable({ side = side }, Square) end)
  local function describe(square)
    return { getmetatable(square) == Square, getmetatable(Square).__index == Shape, square:kind() }
  end
  t.equal(squares:map(describe):first(), { true, true, "shape" })
  t.equal(squares:repartition(1):map(describe):first(), { true, true, "shape" })
  assert(getmetatable(squares:first()) == Square)
  function Square:area() return self.side ^ 2 end
  t.equal(squares:map(function(square) return square:area() end):collect(), { 1.0, 4.0 })
end)

t.test("a class that cannot travel stops only the steps that need it", function()
  local Logged = sparkl.class("Logged", { log = io.tmpfile() })
  t.equal(inTask(tostring), "1")
  t.raises(function() inTask(function() return Logged end) end, "Logged.log")
  t.raises(function() sc:parallelize({ setmetatable({}, Logged) }):map(type):collect() end, "Logged.log")
  Logged.log = nil
end)

t.test("a broadcast holds anything that a function can capture, as it was", function()
  local inner = sc:broadcast(2)
  local value = { n = 1, times = function(x) return math.floor(x * inner.value) end }
  local shared = sc:broadcast(value)
  value.n = 5
  t.equal(inTask(function() return shared.value.times(shared.value.n) end), 2)
  t.raises(function() sc:broadcast({ log = io.tmpfile() }) end, "value.log")
  t.withContext({}, function(other)
    t.raises(function() other:range(1, 2):map(function() return shared.value.n end) end, "another context")
  end)
end)

t.test("a broadcast does not pass for its value, on the driver or in a task", function()
  local words = sc:broadcast({ "a", a = true })
  for _, mistake in ipairs({
    function() return words.a or false end,
    function() return words[1] or false end,
    function() return #words end,
    function() return pairs(words) ~= nil end,
  }) do
    t.raises(mistake, "its content is in .value")
    t.raises(function() inTask(mistake) end, "its content is in .value")
  end
  t.withContext({ jit = "always" }, function(other)
    local shared = other:broadcast({ 5 })
    t.raises(function() other:range(1, 9):filter(function(i) return shared[i] end):count() end, ".value")
  end)
end)

t.test("a partitioner's function may use a broadcast", function()
  local homes = sc:broadcast({ a = 2, b = 1 })
  local byHome = sparkl.Partitioner(2, function(key) return homes.value[key] end)
  t.equal(sc:parallelize({ { "a", 1 }, { "b", 2 } }):partitionBy(byHome):keys():collect(), { "b", "a" })
end)

t.test("a worker decodes a broadcast once", function()
  t.withContext({ master = "local[1]" }, function(single)
    local shared = single:broadcast({})
    local addresses = single:range(1, 8, 1, 8):map(function() return tostring(shared.value) end)
    local later = addresses:repartition(2):map(function() return tostring(shared.value) end)
    t.equal(addresses:union(later):distinct():count(), 1)
  end)
end)

t.test("random numbers follow the seed, the operation and the partition", function()
  local function draws(seed)
    local list
    t.withContext({ seed = seed }, function(seeded)
      local function draw() return math.random(0) end
      local four = seeded:range(1, 4, 1, 2)
      list = four:map(draw):union(four:map(draw)):collect()
    end)
    return list
  end
  t.equal(draws(1), draws(1))
  t.equal(sc:parallelize(draws(1)):union(sc:parallelize(draws(2))):distinct():count(), 16)
  t.equal(inTask(function()
    math.randomseed(7)
    local first = math.random()
    math.randomseed(7)
    return { math.random() == first, math.random(3, 3), (pcall(math.random, 2, 1)) }
  end), { true, 3, false })
end)

t.test("table.sort is stable, on the driver and in tasks", function()
  local function sorted()
    local list = {}
    for i = 1, 500 do list[i] = i end
    table.sort(list, function(a, b) return a % 3 < b % 3 end)
    return list
  end
  local wanted = {}
  for _, first in ipairs({ 3, 1, 2 }) do
    for i = first, 500, 3 do wanted[#wanted + 1] = i end
  end
  t.equal({ sorted(), inTask(sorted) }, { wanted, wanted })
end)

t.test("patterns and numbers are read in a task as Lua reads them", function()
  local function outcomes()
    local list = {}
    local function note(...) list[#list + 1] = table.pack(...) end
    local function all(...)
      for a, b in string.gmatch(...) do note(a, b) end
    end
    for _, text in ipairs({ "", "a=1, b=22", " 0x10 ", "1e2", "^a)", 12 }) do
      note(tonumber(text))
      for _, pattern in ipairs({ "", "%d*", "^a", "(%a)=(%d+)", "()%s()", "a)", "%", ("(.?)"):rep(32), 2 }) do
        for _, start in ipairs({ false, 0, 3, -2, 10, 11, 2.0 }) do
          note(pcall(string.find, text, pattern, start or nil))
          note(pcall(string.match, text, pattern, start or nil))
          note((pcall(all, text, pattern, start or nil)))
        end
        note((pcall(all, text, pattern)))
      end
    end
    return list
  end
  t.equal(inTask(outcomes), outcomes())
end)

t.finish()
