--- Modules travel by name, and what the script has changed in them travels with them.
-- luacheck: allow defined, ignore 111 112 113 122 131 142 143
---@diagnostic disable: lowercase-global, undefined-global, undefined-field, inject-field
local t = require("harness")

local function inTask(f) return sc:parallelize({ 1 }, 1):map(f):first() end

--- Writes a module where `require` finds it, and returns the file.
local function write(name, text)
  local path = t.path(name .. ".lua", text)
  package.path = path:gsub("[^/]*$", "?.lua;") .. package.path
  return path
end

local function module(name, text)
  write(name, text)
  return (require(name))
end

t.test("a module keeps private state, even what could not travel", function()
  local counter = module("counter", [[
    local M, count, log = {}, 0, nil
    function M.next() log = log or io.tmpfile() count = count + 1 return count end
    return M]])
  counter.next()
  local step = counter.next
  t.equal(inTask(function()
    local first = step()
    return counter.next() - first
  end), 1)
end)

t.test("the script's write into a module's table is an error in foreach", function()
  local store = module("store", "return { n = 0, rows = {}, seen = {}, groups = { { list = {} }, { list = {} } } }")
  local rows, Counted = store.rows, sparkl.class("Counted", { n = 0 })
  local function append(list, x) list[#list + 1] = x end
  local function appendTo(owner, x) append(owner.rows, x) end
  for _, lost in ipairs({
    function(x) store.n = store.n + x end,
    function(x) rows[#rows + 1] = x end,
    function(x) store.seen[x] = (store.seen[x] or 0) + 1 end,
    function(x) table.insert(store.rows, x) end,
    function(x) table.move({ x }, 1, 1, #rows + 1, rows) end,
    function(x) table.insert(store.groups[x].list, x) end,
    function(x) appendTo(store, x) end,
    function(x) pcall(function() append(store.rows, x) end) end,
    function(x) table.insert(require("store").rows, x) end,
    function(x) Counted.n = Counted.n + x end,
  }) do
    t.raises(function() sc:range(1, 2):foreach(lost) end, "modules_test.lua:", "a module or a class", "accumulator")
    t.raises(function()
      sc:range(1, 2):foreachPartition(function(items) for x in items do lost(x) end end)
    end, "a module or a class")
  end
  t.equal(sc:range(1, 2):map(function(x) store.n = x return store.n end):collect(), { 1, 2 })
end)

t.test("in foreach, a module's own functions may keep a connection or a cache", function()
  local db = module("db", [[
    local M = { cache = {}, settings = {} }
    function M:connect() self.connection = self.connection or { sent = 0 } return self.connection end
    function M.lookUp(x) M.cache[x] = M.cache[x] or 2 * x return M.cache[x] end
    return M]])
  local sum = sc:accumulator(0)
  sc:range(1, 4):foreach(function(x)
    if x < 0 then db.settings.failed = true end
    local row, connection = {}, db:connect()
    row.value, connection.sent = db.lookUp(x), connection.sent + 1
    sum:add(row.value)
  end)
  t.equal(sum:value(), 20)
end)

t.test("changes to a module travel, as they were at each definition", function()
  local config = module("config", "return { limit = 1, nested = { on = true }, gone = 1 }")
  local reader = module("reader", "local c = require 'config' return { limit = function() return c.limit end }")
  local function note(list)
    list[#list + 1] = reader.limit()
    return list
  end
  local rdd = sc:parallelize({ {}, {} }, 1):map(note)
  config.limit = 5
  rdd = rdd:map(note)
  config.limit, config.nested.on, config.gone = 1, false, nil
  t.equal(rdd:map(note):collect(), { { 1, 5, 1 }, { 1, 5, 1 } })
  t.equal(inTask(function() return require("config") end), { limit = 1, nested = { on = false } })
  config.nested.log = io.tmpfile()
  t.raises(function() inTask(note) end, "config.nested.log")
  t.equal(inTask(tostring), "1")
  config.nested.log = nil
end)

t.test("what a module's own functions have set travels", function()
  local scale = module("scale", [[
    local M, factor, out = {}, 1, io.stderr
    function M.set(f) factor = f end
    function M.logTo(file) out = file end
    function M.apply(x) return x * factor, out end
    return M]])
  scale.set(3)
  t.equal(inTask(function(x) return (scale.apply(x)) end), 3)
  scale.logTo(io.tmpfile())
  t.raises(function() inTask(function(x) return (scale.apply(x)) end) end, "'out'", "file handle")
  scale.logTo(io.stderr)
end)

t.test("a table is the same one in a module and in a capture", function()
  local FAST = {}
  local mode = module("mode", "return {}")
  mode.current = FAST
  t.equal(inTask(function() return FAST == mode.current end), true)
end)

t.test("a module sees the script's globals, and keeps what it read as it loaded", function()
  SIZE, SETTINGS = 1, { n = 1 }
  local sized = module("sized", [[
    local first, settings = SIZE, SETTINGS
    function ownHelper() return 7 end
    return {
      get = function() return { first, SIZE, settings.n, ownHelper() } end,
      run = function() return sc:range(1, 2) end,
    }]])
  SIZE, SETTINGS.n = 2, 3
  t.equal(inTask(sized.get), { 1, 2, 3, 7 })
  t.raises(function() inTask(sized.run) end, "'sc'", "not sent")
  SIZE = nil
  t.equal(inTask(sized.get), { 1, nil, 3, 7 })
end)

t.test("a module's globals are those of each definition, whatever has run since", function()
  local probe = module("probe", [[
    LEVEL = 1
    return function() return { VERBOSE or false, LEVEL, rawlen("ab") } end]])
  t.withContext({ master = "local[1]" }, function(single)
    local before = single:range(1, 1):map(probe)
    local original = rawlen
    VERBOSE, LEVEL, rawlen = true, 2, string.upper
    local after = single:range(1, 1):map(probe)
    VERBOSE, rawlen = nil, original
    t.equal({ after:first(), before:first() }, { { true, 2, "AB" }, { false, 1, 2 } })
  end)
end)

t.test("additions to the string library travel, and go again", function()
  function string.shout(text) return text:upper() .. "!" end
  t.equal(inTask(function() return ("a"):shout() end), "A!")
  string.shout = nil
  t.equal(inTask(function() return ("a").shout == nil end), true)
end)

t.test("changes to the strings' metatable travel", function()
  local strings = getmetatable("")
  local remainder = strings.__mod
  function strings.__index(text, key) return math.type(key) and string.sub(text, key, key) or string[key] end
  strings.__mod = string.format
  local changed = sc:range(1, 2):map(function(i) return ("%s!" % ("ab")[i]):upper() end)
  strings.__index, strings.__mod = string, remainder
  t.equal(changed:collect(), { "A!", "B!" })
  t.equal(inTask(function() return ("ab")[1] == nil and "7" % 4 end), 3)
end)

t.test("an object of a module keeps its private metatable", function()
  local boxes = module("boxes", [[
    local Box = {}
    return { new = function() return setmetatable({}, Box) end, is = function(x) return getmetatable(x) == Box end }]])
  local box = boxes.new()
  t.equal(inTask(function() return boxes.is(box) end), true)
end)

t.test("a class that a module registers needs no mention", function()
  local money = module("money", [[
    local Money = sparkl.class("Money", {})
    function Money.__add(a, b) return setmetatable({ a[1] + b[1] }, Money) end
    return function(n) return setmetatable({ n }, Money) end]])
  t.equal(sc:parallelize({ money(1), money(2), money(3) }, 2):reduce(function(a, b) return a + b end), { 6 })
end)

t.test("a module that is loaded again is loaded again by the workers", function()
  local path = write("edited", "return { get = function() return 1 end }")
  local function everywhere(f) return sc:range(1, 16, 1, 16):map(f):distinct():collect() end
  t.equal(everywhere(require("edited").get), { 1 })
  assert(io.open(path, "w")):write("return { get = function() return 2 end }"):close()
  package.loaded.edited = nil
  t.equal(everywhere(require("edited").get), { 2 })
end)

t.test("workers run the code that the driver loaded, whenever its file is edited", function()
  local text = "return { get = function() return 10 * %d end }"
  for i, isUsedFirst in ipairs({ false, true }) do
    local name = "changing" .. i
    local path = write(name, text:format(1))
    local function edit(content) assert(io.open(path, "w")):write(content):close() end
    local get = require(name).get
    if isUsedFirst then sc:range(1, 1):map(get) end
    edit(text:format(2))
    t.raises(function() inTask(get) end, path, "not the code that the script loaded")
    edit("-- only a comment is new\n" .. text:format(1))
    t.equal(inTask(get), 10)
  end
end)

t.test("a module that a task loaded first gives way to the driver's", function()
  local path = write("early", "return function() return 1 end")
  t.withContext({ master = "local[1]" }, function(single)
    t.equal(single:range(1, 1):map(function() return require("early")() end):first(), 1)
    assert(io.open(path, "w")):write("return function() return 2 end"):close()
    t.equal(single:range(1, 1):map((require("early"))):first(), 2)
  end)
end)

t.test("a task may require what the driver has not", function()
  write("unloaded", "return 42")
  t.equal(inTask(function() return (require("unloaded")) end), 42)
  t.raises(function() inTask(function() return require("absent") end) end, "module 'absent' not found")
end)

t.test("lpeg, cjson and penlight work in tasks", function()
  local lpeg, cjson = require("lpeg"), require("cjson")
  local List, stringx, re = require("pl.List"), require("pl.stringx"), require("re")
  local list, decode = List({ 3, 1 }), cjson.decode
  assert(re.match("a", "'a'"))
  t.equal(inTask(function()
    return {
      lpeg.match(lpeg.C(lpeg.R("09") ^ 1), "12x"),
      decode('{"a": [1, null]}'),
      list:clone():sort():join("-"),
      stringx.strip(" a "),
      re.match("b1", "{[a-z]}"),
    }
  end), { "12", { a = { 1.0, sparkl.null } }, "1-3", "a", "b" })
  local digit = lpeg.R("09")
  t.raises(function() inTask(function() return digit:match("1") end) end, "'digit'", "module")
end)

t.finish()
