--- Lua as people write it compiles, and gives what the interpreter gives.
local t = require("harness")
local scripts = require("scripts")
local twins = require("twins")

local LINES = { "the quick brown fox", "jumps over the lazy dog", "", "a b a c b a", "10 2.5 -3 0x10" }
local NUMBERS = { 1, 2, 3, 10, 27, 64 }
local MIXED = { 0, -1, 7, 2.5, -0.0, 1e300, math.mininteger, math.maxinteger, 2 ^ 53, (1 << 53) + 1, 1 / 0 }
local ORDERS = {
  { id = 1, who = { name = "ann", vip = true }, items = { { price = 2.5, n = 2 }, { price = 4, n = 1 } } },
  { id = 2, who = { name = "bob" }, items = {}, note = "late" },
  { id = 3, who = { name = "cy", vip = false }, items = { { price = 9.75, n = 3 } } },
}

---@param name string
---@param records any[]
---@param f function
local function maps(name, records, f)
  twins.compiles("records of numbers are stored as the interpreter stores them", function(context)
  local numbers = context:range(1, 300, 1, 1)
  local rows = numbers:map(function(i) return { x = i << i % 40 } end)
    :union(numbers:map(function(i) return { sevench = i / 2, b = -i } end))
    :union(numbers:map(function(i) return { longerThanAWord = i % 2 == 0 and i or 0.5, y = i, z = i % 3 } end))
  return rows:collect()
end)

twins.compiles(name, function(sc) return sc:parallelize(records, 1):map(f):collect() end)
end

maps("arithmetic on integers and floats", MIXED, function(x)
  return { x + 1, x - 0.5, x * 3, x / 4, x // 3, x % 5, x % -5, -x, x ^ 2, x - 0, 7 // (x == 0 and 1 or x) }
end)

twins.compiles("integers compare with floats exactly", function(sc)
  local numbers = sc:parallelize(MIXED, 1)
  return numbers:cartesian(numbers):map(function(a, b) return { a < b, a <= b, a == b, math.max(a, b) } end):collect()
end)

maps("long lists of numbers and of strings sort stably", { 30, 500 }, function(count)
  local pools = {
    { 0, 0.0, -0.0, 1, 1.0, -2.5, 1 << 53, (1 << 53) + 1, 2 ^ 53, math.mininteger, math.maxinteger, 2 ^ 63, -1 / 0 },
    { "", "a", "a\0", "a\0\0", "\xff", "same beginning, b", "same beginning, a", "same beg" },
    { 3, 0 / 0, 1.5, -1 },
  }
  local shown = {}
  for p, pool in ipairs(pools) do
    local list, places = {}, {}
    for i = 1, count do list[i], places[i] = pool[(i * i + i // 3) % #pool + 1], i end
    sparkl.sort(places, function(i) return list[i] end)
    table.sort(list)
    shown[p] = table.concat(list, " ") .. table.concat(places, " ")
  end
  return shown
end)

maps("a NaN keeps its sign", NUMBERS, function(x)
  return { tostring(0 / 0), tostring(-(0 / 0) * x), (x - x) / 0 .. "" }
end)
maps("bits and shifts", NUMBERS, function(x) return { x & 6, x | 1, x ~ 3, ~x, 1 << x, -1 >> x, x << -1, 2.0 | x } end)
maps("strings are coerced in arithmetic", { "10", "2.5", "0x10" }, function(s) return { s + 1, -s, s * "2" } end)

maps("a variable that starts as an integer or nil", NUMBERS, function(n)
  local sum, best = 0, nil
  for i = 1, n do
    sum = sum + (i % 3 == 0 and i / 2 or i)
    if not best or i % 7 > best then best = i % 7 end
  end
  return { sum, best }
end)

maps("loops whose first round is unlike the others", NUMBERS, function(n)
  local total, least, last, kept = 0, nil, { 0 }, {}
  for i = 2, n do
    local inner = 0
    for j = 1, i % 4 do inner = inner + j / 3 end
    local cell = { inner + last[1] }
    last, kept[i - 1], total = cell, cell, total + i / 2
    if i == 40 then break end
  end
  for _, cell in ipairs(kept) do
    if not least or cell[1] / 2 < least then least = cell[1] / 2 end
  end
  local halves = 0
  repeat halves = halves + 0.5 until halves > n
  return { total, least or false, kept, halves }
end)

maps("every sort of loop", NUMBERS, function(n)
  local steps = {}
  for i = n, 1, -7 do steps[#steps + 1] = i end
  for x = 0.5, n / 8, 0.75 do steps[#steps + 1] = x end
  for i = math.maxinteger - 2, math.huge, 2 do steps[#steps + 1] = i end
  repeat
    local half = n // 2
    n = half
  until half < 2
  while true do
    n = n + 1
    if n % 2 == 0 then goto continue end
    if n > 6 then break end
    ::continue::
  end
  return { steps, n }
end)

local function fibonacci(n) return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2) end
local isOdd
local function isEven(n) return n == 0 or isOdd(n - 1) end
function isOdd(n) return n ~= 0 and isEven(n - 1) end
maps("recursion", NUMBERS, function(n) return { fibonacci(n % 20), isEven(n) } end)

local function deepCopy(value)
  if type(value) ~= "table" then return value end
  local copy = {}
  for key, item in pairs(value) do copy[key] = deepCopy(item) end
  return copy
end
maps("recursion over nested tables", ORDERS, deepCopy)

maps("a recursive closure that assigns its upvalues", NUMBERS, function(n)
  local visits, leaves = 0, {}
  local function walk(low, high)
    visits = visits + 1
    if low == high then return table.insert(leaves, low) end
    walk(low, (low + high) // 2)
    walk((low + high) // 2 + 1, high)
  end
  walk(1, n)
  return { visits, leaves }
end)

maps("each round of a loop has its own variable", NUMBERS, function(n)
  local counters, seen = {}, {}
  for i = 1, 3 do
    counters[i] = function()
      i = i + n
      return i
    end
  end
  for _, which in ipairs({ 1, 3, 1, 2 }) do seen[#seen + 1] = counters[which]() end
  return seen
end)

local function sum(...)
  local total = 0
  for i = 1, select("#", ...) do total = total + (select(i, ...) or 0) end
  return total, ...
end
maps("varargs and multiple results", NUMBERS, function(n) return table.pack(sum(n, nil, 2.5)) end)

local OPERATIONS = { add = function(a, b) return a + b end, least = math.min, join = function(a, b) return a .. b end }
maps("a table of functions", { "add", "least", "join" }, function(name) return OPERATIONS[name](4, 3) end)

local function compose(f, g)
  return function(...) return f(g(...)) end
end
maps("functions made of functions", LINES, compose(string.upper, compose(string.reverse, tostring)))
maps("pcall of what succeeds", LINES, function(line) return { pcall(string.len, line) } end)

maps("counting in a table, and sorting its keys", LINES, function(line)
  local counts, words = {}, {}
  for word in line:gmatch("%S+") do counts[word] = (counts[word] or 0) + 1 end
  for word in pairs(counts) do table.insert(words, word) end
  table.sort(words, function(a, b) return counts[a] > counts[b] or counts[a] == counts[b] and a < b end)
  return { counts, table.concat(words, ","), next(counts) == nil }
end)

maps("the table library", NUMBERS, function(n)
  local list = { 5, n, 3 }
  table.insert(list, 1, -n)
  local last, second = table.remove(list), table.remove(list, 2)
  table.move(list, 1, #list, 2)
  table.sort(list)
  local a, b, c, d = table.unpack(list)
  return { list, last, second, a, b, c, d, math.max(table.unpack(list)), table.remove({}) }
end)

maps("sparse, float and table keys", NUMBERS, function(n)
  local key, found = {}, {}
  for i = 5, 1, -1 do found[i] = i * n end
  local length = #found
  found[2.0], found[2.5], found[n * 1000], found[true], found[key] = "two", "half", "far", "yes", "table"
  local byTable = found[key]
  found[key], found[4] = nil, nil
  return { found, length, byTable }
end)

maps("a grid", LINES, function(line)
  local other, grid = "the lazy fox", {}
  for i = 0, #line do
    grid[i] = { [0] = i }
    for j = 1, #other do
      local change = i > 0 and grid[i - 1][j - 1] + (line:byte(i) == other:byte(j) and 0 or 1)
      grid[i][j] = i == 0 and j or math.min(grid[i - 1][j] + 1, grid[i][j - 1] + 1, change)
    end
  end
  return grid[#line][#other]
end)

maps("a linked list made in a loop", NUMBERS, function(n)
  local head, values = nil, {}
  for i = 1, n do head = { value = i, next = head } end
  while head do
    values[#values + 1], head = head.value, head.next
  end
  return values
end)

maps("nested records with optional fields", ORDERS, function(order)
  local total = 0
  for _, item in ipairs(order.items) do total = total + item.price * item.n end
  return { order.who, total = total, note = order.note or "none", vip = order.who.vip }
end)

maps("a record that is changed and returned", ORDERS, function(order)
  order.who.name, order.note, order.count = order.who.name:upper(), nil, #order.items
  return order
end)

maps("vectors of one length", { { 1.5, 2.5, 3.5 }, { 4.0, 5.0, 6.0 } }, function(vector)
  for i = 1, #vector do vector[i] = vector[i] * i end
  vector[#vector + 1] = vector[1]
  return vector
end)

maps("sparkl.sort with a key function", LINES, function(line)
  return sparkl.sort(sparkl.split(line, " "), function(word) return { -#word, word } end)
end)

local STOP, WEIGHTS, COLUMN = { the = true, a = true }, { { 1, 2 }, { 3, 4.5 } }, 2
twins.compiles("captured and broadcast tables", function(sc)
  local names = sc:broadcast({ fox = { legs = 4 }, dog = { legs = 4, tame = true } })
  return sc:parallelize(LINES, 1):flatMap(function(line) return line:gmatch("%a+") end)
    :filter(function(word) return not STOP[word] end)
    :map(function(word) return { names.value[word] or "unknown", WEIGHTS[#word % 2 + 1][COLUMN] } end)
    :collect()
end)

twins.compiles("a large captured table serves task after task", function(sc)
  local names, found = {}, sc:accumulator(0)
  for i = 0, 6000 do names[i], names["a key that is long, number " .. i] = "n" .. i % 5, i end
  local results = sc:range(0, 7000, 250, 4):map(function(n)
    found:add(names[n] and 1 or 0)
    return { names[n] or math.random(100), names["a key that is long, number " .. n] }
  end):collect()
  return { results, found:value() }
end)

local Shape = {}
Shape.__index = Shape
function Shape:describe() return ("%s of %g"):format(self.kind, self:area()) end
local Box = setmetatable({ kind = "box" }, Shape)
Box.__index = Box
function Box.new(w, h) return setmetatable({ w = w, h = h }, Box) end
function Box:area() return self.w * self.h end
function Box.__add(a, b) return Box.new(a.w + b.w, a.h + b.h) end
function Box.__lt(a, b) return a:area() < b:area() end
function Box.__eq(a, b) return a:area() == b:area() end
sparkl.class("Box", Box)

twins.compiles("classes, with inheritance and operators", function(sc)
  return sc:range(1, 20, 1, 1):map(function(n) return n % 3, Box.new(n, 2) end)
    :reduceByKey(function(a, b) return a + b end)
    :mapValues(function(box)
      return { box:describe(), box < Box.new(30, 30), box == Box.new(box.h, box.w), getmetatable(box) == Box }
    end)
    :collect()
end)

local Disc = setmetatable({ kind = "disc" }, Shape)
Disc.__index = Disc
function Disc:area() return math.pi * self.r ^ 2 end
maps("objects of two classes in one variable", NUMBERS, function(n)
  local shape = n % 2 == 0 and Box.new(n, n) or setmetatable({ r = n }, Disc)
  return shape:describe()
end)

local squares = setmetatable({}, {
  __index = function(known, n)
    known[n] = n * n
    return known[n]
  end,
})
maps("a table that fills itself", NUMBERS, function(n) return squares[n % 3] + squares[n] end)

maps("JSON", { '{"a":[1,2.5,null],"b":{"c":"x"}}', '{"a":[],"b":{"c":"y","d":true}}' }, function(text)
  local value = sparkl.json.decode(text)
  return sparkl.json.encode({ #value.a, value.b.c, value.b })
end)

twins.compiles("a constructor that sets its class's __index", function(sc)
  local Account = { balance = 0 }
  function Account:new(account)
    self.__index = self
    return setmetatable(account or {}, self)
  end
  function Account:deposit(amount) self.balance = self.balance + amount end
  return sc:range(1, 2000, 1, 1):map(function(n)
    local account = Account:new()
    account:deposit(n)
    return account.balance
  end):collect()
end, 0.99)

maps("metatables that are made on the spot", LINES, function(line)
  local counts = setmetatable({}, { __index = function() return 0 end })
  for word in line:gmatch("%S+") do counts[word] = counts[word] + 1 end
  return { counts.a, counts.the, setmetatable({ 9 }, { __index = NUMBERS })[3] }
end)

maps("lists that are filled out of order", NUMBERS, function(n)
  local falling, scattered, far = {}, {}, {}
  for i = 10 * n, 1, -1 do falling[i] = i end
  for i = 1, 20 * n do
    scattered[i * 37 % 501] = i % 5 ~= 0 and i or nil
    far[1 << i % 60] = i
  end
  local total = 0
  for key, value in pairs(scattered) do total = total + key * value end
  return { #falling, falling, scattered, far, total }
end)

maps("a record with fields that may be missing", LINES, function(line)
  local first, second = line:match("(%S*)%s*(%S*)")
  return { { tonumber(first), tonumber(second) }, { word = first, n = tonumber(second), long = #line > 12 } }
end)

maps("a long count, on either side of where it looks for cancellation", { 0, 5, (1 << 24) + 3 }, function(n)
  local count = 0
  for i = 1, n do count = count + (i * i & 4) end
  return count
end)

twins.compiles("the words of lines, counted in a large table", function(sc)
  local lines = sc:range(1, 20000, 1, 1):map(function(n) return ("a%d b%d,%d long%016d"):format(n, n, n % 7, n) end)
  return lines:mapPartitionsToPair(function(items)
    local counts = {}
    for line in items do
      for word in line:gmatch("%w+") do counts[word] = (counts[word] or 0) + 1 end
    end
    return pairs(counts)
  end):collectAsMap()
end)

twins.compiles("sums in a large table are up to date whenever it is read", function(sc)
  return sc:range(1, 60000, 1, 1):mapPartitions(function(items)
    local sums, seen = {}, {}
    for n in items do
      local key = ("k"):rep(n % 997 == 0 and 70000 or n * n % 3 * 12) .. n * n % 7001
      sums[key] = (sums[key] or 0) + (n % 5 == 0 and 1 / n or n % 11 == 0 and math.maxinteger or 1)
      if n % 700 == 0 then seen[#seen + 1], sums[key] = sums[key], nil end
      if n % 20001 == 0 then
        for other in pairs(sums) do sums[other] = 1 + (sums[other] or 0) end
      end
    end
    return { seen, sums }
  end):collect()
end)

twins.compiles("a sum starts from what the table held before its amount was worked out", function(sc)
  return sc:parallelize(LINES, 1):mapPartitions(function(lines)
    local sums = {}
    local function spoil(key)
      sums[key] = 100
      return 1
    end
    for line in lines do
      sums[line] = (sums[line] or 0) + spoil(line)
      local key = line:sub(1, 1)
      local next = (sums[key] or 0) + 1
      for _ = 1, #line do sums[key] = next end
    end
    return { sums }
  end):collect()
end)

--- Adds each amount to its key's entry, with a statement on `t`, `k` and `x`, which may leave something in `seen`.
---@param statement string
---@param amounts any[]
---@param start? string the expression for `t`
---@return fun(sc: sparkl.Context): any job
local function tallying(statement, amounts, start)
  local tally = assert(load(([[return function(records)
    local t, seen = %s, 0
    for i = 1, 3000 do t["filler" .. i] = i end
    for record in records do
      local k, x = record[1], record[2]
      %s
    end
    local shown = { seen = seen }
    for k, v in pairs(t) do shown[k] = tostring(v) end
    return { shown }
  end]]):format(start or "{}", statement), "=tally"))()
  local records = {}
  for i, amount in ipairs(amounts) do
    for _, key in ipairs({ "once" .. i, "twice" .. i, "twice" .. i, "shared with a neighbour" .. i // 2 }) do
      records[#records + 1] = { key, amount }
    end
  end
  return function(sc) return sc:parallelize(records, 1):mapPartitions(tally):collect()[1] end
end

for _, statement in ipairs({
  "if t[k] then t[k] = t[k] + 1 else t[k] = 1 end",
  "if t[k] == nil then t[k] = x else t[k] = x + t[k] end",
  "if not t[k] then t[k] = 0 end t[k] = t[k] + x seen = seen + 1",
  "local n = t[k] t[k] = n and n + x or x",
  "local n = t[k] if n ~= nil then t[k] = n + 0.5 else t[k] = 0.5 end",
  "repeat if t[k] then t[k] = t[k] + x else t[k] = x end seen = seen + 1 until seen % 2 == 0",
  "local zero = -0.0 if t[k] then t[k] = t[k] + zero else t[k] = zero end",
  "while seen < 99 do seen = seen + 1 if t[k] then t[k] = t[k] + x else t[k] = x end end",
  "for _ = 1, 2 do while true do if t[k] then t[k] = t[k] + 1 else t[k] = 1 end break end end",
  -- These only look alike.
  "if t[k] then t[k] = t[k] + 1 else t[k] = 1.0 end",
  "if t[k] then t[k] = t[k] - 1 else t[k] = -1 end",
  "if t[k] then t[k] = t[k] + x end",
  "if t[k] == false then t[k] = 1 else t[k] = 2 end",
  "if not t[k] then t[k] = 0.0 end t[k] = t[k] + x",
  "if not t[k] then t[k] = 0 end repeat t[k] = t[k] + 1 until t[k] % 3 == 0",
  "local n = t[k] t[k] = n and n + 1 or 1 seen = seen + (n or 10)",
  "local n = t[k] t[k] = n and n + 1 or 1 seen = seen + (function() return n or 10 end)()",
  "if t[k] then t[k] = t[k] + 1 else t[k] = 1 seen = seen + 1 end",
}) do
  twins.compiles("a tally: " .. statement, tallying(statement, MIXED))
end

t.test("a tally's first amount is stored as it is", function()
  local statement = "if t[k] then t[k] = t[k] + x else t[k] = x end"
  local shown = twins.run(tallying(statement, { -0.0, 2, 0.5, "3" }))
  t.equal({ shown.once1, shown.twice1, shown.once2, shown.twice3, shown.twice4 }, { "-0.0", "-0.0", "2", "1.0", "6" })
  t.equal(twins.run(tallying("if not t[k] then t[k] = 0 end t[k] = t[k] + x", { -0.0 })).once1, "0.0")
  assert(twins.run(tallying(statement, { 1, true })):find("arithmetic on a boolean"))
end)

t.test("a tally tells false from nil, and sees defaults", function()
  local byTruth = "if t[k] then t[k] = t[k] + 1 else t[k] = 1 end"
  local byNil = "if t[k] ~= nil then t[k] = t[k] + 1 else t[k] = 1 end"
  t.equal(twins.run(tallying(byTruth, { 1 }, "{ once1 = false }")).once1, "1")
  assert(twins.run(tallying(byNil, { 1 }, "{ once1 = false }")):find("arithmetic on a boolean"))
  t.equal(twins.run(tallying(byNil, { 1 }, "setmetatable({}, { __index = function() return 7 end })")).once1, "8")
end)

t.test("the rows of a large broadcast table keep their identity", function()
  local rows = {}
  for i = 1, 5000 do rows[i] = i % 10 == 0 and rows[i // 10] or { id = i, tags = { "t" .. i } } end
  rows[4999].extra, rows[7].parent = 0.5, rows[4999]
  local found, share = twins.run(function(sc)
    local shared = sc:broadcast(rows)
    return sc:parallelize({ 7, 70, 4990, 4999 }, 1):map(function(n)
      local row = shared.value[n]
      return { row.id, row.tags[1], row == shared.value[7], (row.parent or row).extra or 0 }
    end):collect()
  end)
  local seventh = { 7, "t7", true, 0.5 }
  t.equal(found, { seventh, seventh, { 499, "t499", false, 0 }, { 4999, "t4999", false, 0.5 } })
  t.equal(share, 1.0)
end)

maps("records that lack some of their fields", NUMBERS, function(n)
  local row = { a = n % 2 == 0 and n or nil, b = ("x"):rep(n * 3), c = { n }, d = n / 2 }
  if n % 3 == 0 then row.b, row.c = nil, nil end
  if n > 20 then row.d = nil end
  return row
end)

maps("a loop that finds a separator, from anywhere in a long text", LINES, function(line)
  local text, found = (line .. "      "):rep(7, ("x"):rep(#line * 4)), {}
  for step = -3, 80, 7 do
    local from = 1
    for _ = 1, 40 do
      local at = text:find(" ", from, true)
      found[#found + 1], from = at or 0, (at or -9) + step
    end
  end
  return found
end)

maps("whole floats modulo others", MIXED, function(x) return { x % 2 ^ 32, (x + 0.0) % 7, 2 ^ 62 % (x + 0.0) } end)

maps("seeded random numbers", NUMBERS, function(n)
  return { math.random(), { math.randomseed(n) }, math.random(100), { math.randomseed() }, math.random() }
end)

t.test("os.time agrees across changes of the clocks", function()
  local folder = scripts.folder({ ["job.lua"] = [[
    print(table.concat(sc:range(0, 40000, 1, 1):map(function(n)
      local date = { year = 2021, month = 1, day = n // 96, hour = n // 4 % 24, min = n % 4 * 15, sec = n % 60 }
      local seconds = os.time(date)
      return ("%d %d %d %s"):format(seconds, date.hour, date.yday, date.isdst) .. os.date(" %Y%m%d %H%M%S", seconds)
    end):collect(), "\n"))]] })
  for _, zone in ipairs({ "UTC0", "CET-1CEST,M3.5.0,M10.5.0/3", "BRT3BRST,M10.3.0/0,M2.3.0/0" }) do
    assert(folder:run("--jit always", "TZ=" .. zone) == folder:run("--jit off", "TZ=" .. zone), zone)
  end
end)

twins.compiles("each sort of step", function(sc)
  return sc:parallelize(LINES, 1)
    :flatMapToPair(function(line)
      local found = {}
      for word in line:gmatch("%S+") do found[#found + 1] = { word, #line } end
      return found
    end)
    :flatMapValues(function(n)
      if n < 12 then return {} end
      return function(_, last) return last < 2 and last + 1 or nil end, nil, 0
    end)
    :filterMap(function(word, n)
      if #word > 2 then return word:sub(1, 1), n end
    end)
    :keyBy(function(letter, _) return letter:byte() end)
    :values():toPairs():mapValues(math.sqrt):keys():collect()
end)

twins.compiles("a result that is a pair in one of two ways", function(sc)
  return sc:parallelize(NUMBERS, 1):mapToPair(function(n)
    if n % 2 == 0 then return { n, "even" } end
    return n, "odd"
  end):collect()
end)

twins.compiles("random numbers and accumulators", function(sc)
  local total = sc:accumulator(0)
  local draws = sc:range(1, 50, 1, 2):map(function(n)
    total:add(n % 2 == 0 and 1 or 0.25)
    return { math.random(), math.random(n), math.random(-n, n), math.random(0) }
  end):collect()
  return { draws, total:value() }
end)

twins.compiles("accumulators with merge functions", function(sc)
  local most, digits = sc:accumulator(0, math.max), sc:accumulator(0, function(a, b) return (a * 10 + b) % 1000003 end)
  sc:range(1, 50, 1, 2):foreach(function(n)
    most:add(n % 7 == 0 and n + 0.5 or n)
    digits:add(n % 10)
  end)
  return { most:value(), digits:value() }
end)

t.test("an accumulator's sum may stop being a number, and its merge function may not add", function()
  t.equal(twins.run(function(sc)
    local total = sc:accumulator(0, function(a, b) return b == 3 and tostring(a + b) or tonumber(a) + b end)
    sc:range(1, 6, 1, 1):foreach(function(n) total:add(n) end)
    return total:value()
  end), 21)
  t.contains(twins.run(function(sc)
    local calls = sc:accumulator(0)
    local total = sc:accumulator(0, function(a, b) return a + b, calls:add(1) end)
    sc:range(1, 6, 1, 1):foreach(function(n) total:add(n) end)
  end), "cannot add to an accumulator inside a merge function")
end)

twins.compiles("a memo", function(sc)
  local lengths = { 1 }
  local function collatz(n)
    lengths[n] = lengths[n] or 1 + collatz(n % 2 == 0 and n // 2 or 3 * n + 1)
    return lengths[n]
  end
  return sc:range(1, 3000, 1, 2):map(collatz):collect()
end)

twins.compiles("combiners of scalars, strings, records and lists", function(sc)
  local words = sc:parallelize(LINES, 2):flatMap(function(line) return line:gmatch("%S+") end)
    :map(function(word) return #word, word end)
  return words:aggregateByKey({ count = 0, seen = {}, all = {} }, function(state, word)
    state.count, state.seen[word], state.all[#state.all + 1] = state.count + 1, true, word
    return state
  end, function(a, b)
    for word in pairs(b.seen) do a.seen[word] = true end
    return { count = a.count + b.count, seen = a.seen, all = table.move(b.all, 1, #b.all, #a.all + 1, a.all) }
  end, 2)
    :union(words:reduceByKey(function(a, b) return a < b and a .. b or b end, 2))
    :union(words:combineByKey(string.len, function(n, word) return n + #word / 2 end, math.max, 2))
    :collect()
end)

twins.compiles("a partition that is summed up", function(sc)
  return sc:parallelize(LINES, 2):mapPartitionsWithIndex(function(index, lines)
    local header, longest, counts = lines(), "", {}
    for line in lines do
      if #line > #longest then longest = line end
      for word in line:gmatch("%S+") do counts[word] = (counts[word] or 0) + 1 end
    end
    return { { index, header, longest, counts } }
  end):collect()
end)

twins.compiles("a partition that is streamed", function(sc)
  return sc:range(1, 5000, 1, 2):map(function(n) return "k" .. n // 700, n end):mapPartitionsToPair(function(items)
    local previous, run
    return function()
      for key, n in items do
        run = key == previous and run + 1 or 1
        previous = key
        if n % 3 > 0 then return key, run end
      end
    end
  end):collect()
end)

twins.compiles("partitions that are read side by side", function(sc)
  local numbers = sc:range(1, 3000, 1, 2)
  local rows = numbers:map(function(n) return "k" .. n % 7, { n = n, text = ("x"):rep(n % 40) } end)
  local words = sc:range(1, 1000, 1, 2):map(tostring)
  return numbers:zipPartitions(rows, words, function(left, middle, right)
    local _, first = middle()
    return function()
      local key, row = middle()
      if key then return { left(), key, row, first.n, right() or false } end
    end
  end):collect()
end)

twins.compiles("a source that makes its records", function(sc)
  local function read(split)
    local n = 0
    return function()
      n = n + 1
      if n <= split.count then return split.name .. n, math.random(n) end
    end
  end
  return sc:source({ splits = { { name = "a", count = 2000 }, { name = "b", count = 3 } }, read = read, pairs = true })
    :mapValues(math.sqrt):collect()
end)

twins.compiles("streamed groups, with the function that reads them", function(sc)
  local total = sc:accumulator(0)
  local groups = sc:range(1, 9000, 1, 2):map(function(n) return ("key %020d"):format(n * n % 11), { n = n } end)
    :groupByKey({ stream = true }, 2)
  local function last(rows)
    local seen
    for row in rows do seen = row end
    return seen
  end
  groups:foreach(function(_, rows) total:add(last(rows).n) end)
  local firsts = groups:filterMap(function(key, rows) return rows().n % 2 == 0 and key end)
  return { total:value(), firsts:collect(), groups:mapValues(last):collect() }
end, 0.99)

t.finish()
