--- What compiled code leaves to the interpreter, it leaves no trace of.
local t = require("harness")
local scripts = require("scripts")
local twins = require("twins")

--- True, by a way that only the interpreter can take.
local function interpreted() return os.time() > 0 end

twins.compiles("a record of a new sort is compiled for", function(sc)
  local records = {}
  for i = 1, 1200 do records[i] = i < 400 and { i, i } or i < 800 and { i, i / 2, i } or { "7", n = i } end
  return sc:parallelize(records, 1):map(function(list) return list[#list] * 2 end):collect()
end, 0.99)

twins.compiles("a write that lengthens a list of the usual length", function(sc)
  return sc:range(1, 600, 1, 1):map(function(n) return 1, n end):aggregateByKey({ 0, 0 }, function(counts, n)
    counts[n // 200 + 1] = (counts[n // 200 + 1] or 0) + 1
    return counts
  end, error):collect()
end, 0.99)

twins.compiles("outputs, draws and sums of a declined record are taken back", function(sc)
  local total = sc:accumulator(0)
  local draws = sc:range(1, 60, 1, 1):flatMap(function(n) return { n, -n } end):map(function(n)
    total:add(1)
    local draw = math.random(1000)
    return n % 20 == 19 and interpreted() and -draw or draw
  end):collect()
  return { draws, total:value() }
end, 0.8)

twins.compiles("writes to a state are taken back", function(sc)
  return sc:range(1, 400, 1, 1):map(function(n) return n % 3, n end)
    :aggregateByKey({ sum = 0, recent = {}, seen = {} }, function(state, n)
      state.sum, state.seen["n" .. n % 40], state.seen["n" .. n % 7] = state.sum + n, n, nil
      table.insert(state.recent, 1, n)
      if #state.recent > 5 then table.remove(state.recent) end
      table.sort(state.recent, function(a, b) return a % 11 < b % 11 end)
      if n % 50 == 0 then interpreted() end
      return state
    end, error):collect()
end, 0.9)

twins.compiles("a hole that is trimmed and then filled is a hole again", function(sc)
  return sc:range(1, 6, 1, 1):aggregate({ list = {}, seen = {} }, function(state, n)
    local list, two = state.list, n // n + 1
    table.insert(state.seen, list[two] or false)
    if n % 2 == 1 then
      list[two - 1], list[two + 1], list[two] = n, n, nil
    else
      list[two + 1] = nil
      list[two] = n
      interpreted()
    end
    return state
  end, function(_, state) return state end)
end, 0.4)

twins.compiles("records that were begun ahead of a declined one leave no trace", function(sc)
  local names, total = {}, sc:accumulator(0)
  for i = 1, 40000 do names[i % 2 == 0 and i // 2 or "k" .. i] = "name " .. i end
  local found = sc:range(1, 3000, 1, 1):map(function(n) return n .. "," .. n * 13 % 40009 .. ",x" end)
    :filter(function(line) return line:byte() ~= 55 end)
    :map(function(line)
      local fields = sparkl.split(line, ",")
      local row = { n = tonumber(fields[1]), id = tonumber(fields[2]) }
      if row.n % 97 == 0 then interpreted() end
      row.name = names[row.n % 3 == 0 and "k" .. row.id or row.id]
      total:add(row.n)
      row.draw, row.last = math.random(100), fields[#fields]
      if row.n % 89 == 0 then interpreted() end
      return row
    end):collect()
  return { found, total:value() }
end, 0.95)

twins.compiles("a state keeps its shared parts when the interpreter takes it", function(sc)
  return sc:range(1, 40, 1, 1):map(function(n) return 1, n end):aggregateByKey({ all = {} }, function(state, n)
    if n % 10 == 1 then
      state.open = { count = 0 }
      table.insert(state.all, state.open)
    end
    if n == 25 then interpreted() end
    state.open.count = state.open.count + 1
    return state
  end, error):collect()
end, 0.7)

twins.compiles("a memo is handed back and forth", function(sc)
  local seen = { count = 0 }
  return sc:range(1, 300, 1, 1):map(function(n)
    local entry = seen[n % 17] or { hits = 0, name = "n" .. n }
    seen[n % 17], seen.count, entry.hits = entry, seen.count + 1, entry.hits + 1
    if n % 100 == 50 then interpreted() end
    return { seen.count, entry.hits, entry.name }
  end):collect()
end, 0.9)

twins.compiles("what the interpreter writes to a captured table is seen", function(sc)
  local settings = { factor = 1, extra = { 0, 0 } }
  return sc:range(1, 90, 1, 1):map(function(n)
    if n % 30 == 10 and interpreted() then settings.factor = n end
    if n % 30 == 20 and interpreted() then settings.extra[1] = n end
    return n * settings.factor + settings.extra[n % 2 + 1]
  end):collect()
end, 0.9)

twins.compiles("the length of a list with holes is the interpreter's", function(sc)
  return sc:range(1, 8, 1, 1):map(function(n)
    local list = { 1, 2, 3, 4, 5, 6, 7, 8 }
    list[n] = nil
    return #list
  end):collect()
end, 1 / 8)

twins.compiles("a function that cannot compile runs between others that do", function(sc)
  return sc:range(1, 3000, 1, 1):map(function(n) return n * 2 end)
    :filter(function(n) return interpreted() and n > 0 end)
    :map(tostring):collect()
end, 2 / 3)

twins.compiles("its tables go on through the functions after it", function(sc)
  local total = sc:accumulator(0)
  local tables = sc:range(1, 3000, 1, 2):map(function(n) return n * 2 end)
    :flatMap(function(n) return interpreted() and { { n = n }, { n = -n } } end)
    :filter(function(item)
      total:add(1)
      return item.n % 3 == 0
    end)
    :map(function(item) return item.n, math.random(9) end)
  local nested = tables:filter(function(_, _) return interpreted() end):keys():map(math.abs)
  return { tables:count(), tables:take(3), tables:collect(), total:value(), nested:collect() }
end, 0.3)

twins.compiles("a table that is given twice stays one table", function(sc)
  local function count(items)
    local counts = {}
    for item in items do
      item.n = item.n + 1
      counts[#counts + 1] = item.n
    end
    return counts
  end
  local shared, source = { n = 0 }, sc:range(1, 3, 1, 1)
  local twice = source:flatMap(function()
    local item = { n = 0 }
    return { item, item }
  end)
  return twice:mapPartitions(count):union(source:map(function() return shared end):mapPartitions(count)):collect()
end, 0)

twins.compiles("a library function that has been replaced is not assumed", function(sc)
  local math = { floor = math.ceil }
  return sc:parallelize({ 1.5 }):map(function(x) return math.floor(x) end):collect()
end)

twins.compiles("a partition that declines is run again", function(sc)
  local total, records = sc:accumulator(0), {}
  for i = 1, 3000 do records[i] = i == 2500 and "12" or i end
  local doubled = sc:parallelize(records, 1):mapPartitions(function(items)
    return function()
      local item = items()
      total:add(1)
      return item and item * 2
    end
  end):collect()
  return { doubled, total:value() }
end, 0)

twins.compiles("very deep recursion is the interpreter's", function(sc)
  local function depth(n) return n == 0 and 0 or 1 + depth(n - 1) end
  return sc:parallelize({ 10, 50000 }, 1):map(depth):collect()
end, 0.5)

t.test("errors are the interpreter's, with the input's line", function()
  local path = t.path("numbers.txt", "1\n2\nthree\n4\n")
  local function parse(line) return tonumber(line) + 1 end
  local function sum(a, b) return a + tonumber(b) end
  for _, job in ipairs({
    function(lines) return lines:map(parse):collect() end,
    function(lines)
      return lines:mapPartitions(function(next) return { parse(next()), parse(next() .. next()) } end):count()
    end,
    function(lines) return lines:filter(string.len):keyBy(type):foldByKey(0, sum):collect() end,
  }) do
    t.contains(twins.run(function(sc) return job(sc:textFile(path, 1)) end), "a nil value", "numbers.txt:3")
  end
end)

t.test("a state that cannot be stored is the interpreter's error", function()
  local problem = twins.run(function(sc)
    return sc:range(1, 3, 1, 1):aggregate({}, function(state, n)
      state[n] = math.floor
      return state
    end, error)
  end)
  t.contains(problem, "function")
end)

t.test("an endless expansion is left to the interpreter, which streams it", function()
  local first = twins.run(function(sc)
    local endless = sc:range(1, 2, 1, 1):flatMap(function(n)
      return function() return n end
    end)
    return sc:runJob(endless, function(items) return items() + items() end)
  end)
  t.equal(first, { 2 })
end)

t.test("an endless loop stops when another task fails", function()
  t.withContext({ master = "local[2]", jit = "always" }, function(sc)
    local spinning = sc:range(1, 2, 1, 2):map(function(n)
      local turns = 0
      while n == 1 or turns < 3000000 do turns = turns + 1 end
      error("the other task")
    end)
    t.raises(function() spinning:count() end, "the other task")
  end)
end)

t.test("garbage is reclaimed, from under states and partitions", function()
  local result, share = twins.run(function(sc)
    return sc:range(1, 60000, 1, 1):mapPartitionsToPair(function(numbers)
      local first, window = ("x"):rep(200) .. numbers(), {}
      return function()
        local n = numbers()
        window[#window % 5 + 1] = nil
        window = { { text = first .. (n or 0) }, window[1] }
        return n and n % 7, window[2] and window[2].text or first
      end
    end):aggregateByKey({ texts = {}, count = 0 }, function(state, text)
      state.count = state.count + 1
      state.texts["t" .. state.count % 3] = { text, state.count }
      return state
    end, error):collect()
  end, { memory = "32m" })
  assert(share == 1, result)
end)

t.test("code and its constants may be mapped far apart, as with many workers", function()
  local folder = scripts.folder({ ["job.lua"] = [[
    local sum = 0
    for round = 0, 2 do
      local parts = {}
      for k = 1, 4 do
        local source = ("return function(n) return n * %d.5 + 0.125 end"):format(4 * round + k)
        parts[k] = sc:range(1, 40, 1, 2):map(load(source)())
      end
      sum = sum + sc:union(parts):sum()
    end
    print(sum)]] })
  for _ = 1, t.long and 100 or 15 do t.equal(folder:run("--master 'local[8]' --jit always"), "68940.0\n") end
end)

t.test("a small job is not compiled unless asked", function()
  t.withContext({ master = "local[1]", jit = "auto" }, function(sc)
    sc:range(1, 3, 1, 1):map(function(n) return n + 1 end):collect()
    t.equal(twins.compiledShare(sc), 0.0)
  end)
end)

t.test("a large job is", function()
  t.withContext({ master = "local[1]", jit = "auto" }, function(sc)
    t.equal(sc:range(1, 50000000, 1, 1):filter(function(n) return n % 5 == 0 end):count(), 10000000)
    assert(twins.compiledShare(sc) > 0.5)
  end)
end)

t.test("so is a partition function over short lines, in its first task", function()
  local folder = scripts.folder({ ["lines.txt"] = ("a;1\n"):rep(3000000) })
  t.withContext({ master = "local[1]" }, function(sc)
    local sizes = sc:textFile(folder.path .. "/lines.txt", 1):mapPartitions(function(lines)
      local size = 0
      for line in lines do size = size + #line end
      return { size }
    end)
    t.equal(sizes:sum(), 9000000)
    assert(twins.compiledShare(sc) > 0.9)
  end)
end)

t.test("a state that outgrows memory is the interpreter's error", function()
  local message = twins.run(function(sc)
    return sc:range(1, 20000000, 1, 1):aggregate({}, function(set, n)
      set["k" .. n] = true
      return set
    end, error)
  end, { memory = "32m" })
  assert(message:find("raise --memory", 1, true), message)
end)

t.test("so are a few records with long loops, from the first", function()
  local rounds = 2e7
  local function work(n)
    local sum = 0
    for i = (n - 1) * rounds // 2 + 1, n * rounds // 2 do sum = sum + i % 3 end
    return sum
  end
  t.withContext({ master = "local[1]", jit = "auto" }, function(sc)
    t.equal(sc:range(1, 2, 1, 2):map(work):count(), 2)
    t.equal(twins.compiledShare(sc), 1.0)
    t.equal(sc:range(1, 2, 1, 2):mapPartitions(function(items) return { work(items()) } end):count(), 2)
    t.equal(twins.compiledShare(sc), 1.0)
  end)
end)

t.test("a partition function that ignores its input leaves it unread", function()
  local result = twins.run(function(sc)
    return sc:range(1, 4, 1, 2):map(error):mapPartitionsWithIndex(function(index)
      math.randomseed(index)
      local hits = 0
      for _ = 1, 1000 do hits = hits + math.random(0, 1) end
      return { index, hits }
    end):collect()
  end)
  t.equal({ #result, result[1], result[3] }, { 4, 1, 2 })
end)

t.test("a metatable that is made on the spot is an object of its own", function()
  local parent = { x = 1 }
  local result = twins.run(function(sc)
    return sc:range(1, 3, 1, 1):map(function(n)
      local metatable = { __index = parent }
      local object = setmetatable({}, metatable)
      if n == 2 then metatable.__index = { x = 5 } end
      local other = setmetatable({}, { __index = parent })
      return { object.x, getmetatable(other) == getmetatable(setmetatable({}, { __index = parent })) }
    end):collect()
  end)
  t.equal(result, { { 1, false }, { 5, false }, { 1, false } })
end)

t.test("of several keys that do not belong in a list, the error names the least", function()
  local function record() return { 1, z = 1, m = 1, b = 1, q = 1, y = 1 } end
  t.contains(twins.run(function(sc) return sc:range(1, 1):flatMap(record):collect() end), 'the key "b"')
end)

local function countRecords(items)
  local counts = {}
  for item in items do counts[item] = (counts[item] or 0) + 1 end
  return pairs(counts)
end

twins.compiles("a partition that is counted by its records", function(sc)
  return sparkl.sort(sc:parallelize({ "a", "b", "a", 7 }, 1):mapPartitionsToPair(countRecords):collect())
end)

t.test("but not if they are tables", function()
  local count = twins.run(function(sc)
    return sc:parallelize({ "a", { 1 }, "a", { 1 } }, 1):mapPartitionsToPair(countRecords):count()
  end)
  t.equal(count, 3)
end)

twins.compiles("a long search for the first record", function(sc)
  return sc:range(1, 1e12, 1, 1):filter(function(n) return n % 200000 == 0 end):first()
end, 0.9)

t.test("the functions that one line applies are judged apart", function()
  t.withContext({ master = "local[1]", jit = "always" }, function(sc)
    local function total(f) return sc:range(1, 3000):map(f):map(math.abs):sum() end
    t.equal(total(function(n) return os.time() and n end), 4501500)
    t.equal(total(function(n) return n end), 4501500)
    t.equal(twins.compiledShare(sc), 1.0)
  end)
end)

t.test("explain names the line that stops a function", function()
  t.withContext({ jit = "always" }, function(sc)
    local numbers, line = sc:range(1, 3), debug.getinfo(1, "l").currentline
    local always = numbers:map(function(n) return os.clock() + n end)
    local seldom = numbers:filter(function(n) return n > 0 or print(n) end)
    t.contains(always:explain(), ("interpreted: line %d of"):format(line + 1), "calls os.clock")
    t.contains(seldom:explain(), ("compiles, but not where line %d of"):format(line + 2), "calls print")
    assert(not numbers:map(math.sqrt):mapPartitions(function(items) return items end):explain():find("interpreted"))
  end)
  t.withContext({ jit = "off" }, function(sc)
    t.contains(sc:range(1, 3):map(math.sqrt):explain(), "compiler is off")
  end)
end)

twins.compiles("a large table of words grows, loses keys and is collected", function(sc)
  return sc:range(1, 30000, 1, 1):map(function(n) return ("w%d %s%d w%d"):format(n, ("x"):rep(n % 16), n, n // 2) end)
    :mapPartitionsToPair(function(lines)
      local seen = {}
      for line in lines do
        for word in line:gmatch("%S+") do
          seen[word] = (seen[word] or 0) + 1
          if seen[word] == 3 then seen[word] = nil end
        end
      end
      return pairs(seen)
    end):collectAsMap()
end)

twins.compiles("a sum over a short list is a float only if the loop has a round", function(sc)
  local weights = { 0.5, 1.5, 2.5 }
  return sc:range(1, 300, 1, 1):map(function(n)
    local sum, best, least = 0, nil, nil
    local step, list = ipairs(weights)
    for i, weight in step, list, n % 100 == 0 and 3 or 0 do
      sum = sum + weight * n
      if least == nil or (n * i) % 5 < least then best, least = i, (n * i) % 5 end
    end
    return { math.type(sum), sum, best }
  end):collect()
end, 0.98)

t.finish()
