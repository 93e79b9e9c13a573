--- Inside a task: its context, accumulators, failures and limits.
local t = require("harness")

local function add(a, b) return a + b end

local function counting(rdd, accumulator)
  return rdd:map(function(x)
    accumulator:add(1)
    return x
  end)
end

t.test("a task knows where it is", function()
  local seen = sc:range(1, 2, 1, 2):map(function()
    local task = sparkl.task()
    return { task.partition, task.attempt, math.type(task.stage), type(task.location) }
  end)
  t.equal(seen:collect(), { { 1, 1, "integer", "string" }, { 2, 1, "integer", "string" } })
  t.equal(sparkl.task(), nil)
end)

t.test("onCompletion runs after success, an early stop and a failure", function()
  local traced, calls = t.traced()
  local rdd = sc:range(1, 5000, 1, 1):mapPartitions(function(items)
    sparkl.task():onCompletion(traced)
    return items
  end)
  t.equal({ rdd:count(), calls() }, { 5000, 1 })
  t.equal({ rdd:first(), calls() }, { 1, 2 })
  t.raises(function() rdd:foreach(error) end)
  t.equal(calls(), 3)
  t.raises(function()
    rdd:foreachPartition(function() sparkl.task():onCompletion(function() error("on closing") end) end)
  end, "on closing")
end)

t.test("an accumulator counts a partition of each step once", function()
  local seen = sc:accumulator(100)
  local rdd = counting(counting(sc:range(1, 3000, 1, 2), seen), seen)
  rdd:first()
  assert(seen:value() > 100 and seen:value() < 3100)
  rdd:count()
  rdd:first()
  rdd:cartesian(sc:range(1, 2, 1, 2)):count()
  seen:add(0.5)
  t.equal(seen:value(), 6100.5)
end)

t.test("each action adds again", function()
  local seen, rdd = sc:accumulator(0), sc:range(1, 4, 1, 2)
  local function count(sum) seen:add(1) return sum end
  for _ = 1, 2 do
    rdd:foreach(function() seen:add(1) end)
    rdd:aggregate(0, count, add)
    rdd:foreachPartition(function() sparkl.task():onCompletion(function() seen:add(100) end) end)
  end
  t.equal(seen:value(), 416)
end)

t.test("a retried task counts once", function()
  t.withContext({ maxFailures = 3 }, function(patient)
    local seen = patient:accumulator(0)
    counting(patient:range(1, 10, 1, 2), seen):foreach(function(x) assert(x % 5 ~= 3 or sparkl.task().attempt == 3) end)
    t.equal(seen:value(), 10)
  end)
end)

t.test("an accumulator with a merge function keeps copies, in partition order", function()
  local seen = sc:accumulator({}, function(a, b) return table.move(b, 1, #b, #a + 1, a) end)
  sc:range(1, 6, 1, 3):foreachPartition(function(items)
    local reused = {}
    for x in items do
      reused[1] = x
      seen:add(reused)
    end
  end)
  seen:value()[1] = "changed"
  seen:add({ 7 })
  t.equal(seen:value(), { 1, 2, 3, 4, 5, 6, 7 })
end)

t.test("an accumulator refuses what it could not count rightly", function()
  local seen, rdd = sc:accumulator(0), sc:range(1, 4, 1, 2)
  local function merge(a, b) seen:add(1) return a + b end
  t.raises(function() rdd:reduce(merge) end, "merge function")
  t.raises(function() rdd:keyBy(type):reduceByKey(merge):count() end, "merge function")
  t.raises(function() rdd:aggregate(0, add, merge) end, "merge function")
  t.raises(function() rdd:foreach(function() seen:value() end) end, "only on the driver")
  t.raises(function() rdd:foreach(function() seen:add("1") end) end, '"1"', "merge function")
  t.equal(seen:value(), 0)
end)

t.test("an accumulator of integers does not wrap round", function()
  for _, jit in ipairs({ "off", "always" }) do
    t.withContext({ jit = jit }, function(context)
      local function total(amounts, partitions)
        local sum = context:accumulator(0)
        context:parallelize(amounts, partitions):foreach(function(x) sum:add(x) end)
        return sum:value()
      end
      for partitions = 1, 2 do
        t.raises(function() total({ math.maxinteger, 1 }, partitions) end, "overflows")
        t.raises(function() total({ math.mininteger, -1 }, partitions) end, "overflows")
        t.equal(total({ math.maxinteger - 1, 1 }, partitions), math.maxinteger)
        t.equal(total({ math.maxinteger, 1.0 }, partitions), 2.0 ^ 63)
      end
    end)
  end
  local sum = sc:accumulator(0)
  sum:add(math.maxinteger)
  t.raises(function() sum:add(1) end, "overflows")
  t.equal(sum:value(), math.maxinteger)
end)

t.test("a write into a broadcast is an error in foreach, and leaves no trace", function()
  for _, jit in ipairs({ "off", "always" }) do
    t.withContext({ jit = jit, maxFailures = 2 }, function(context)
      local shared, rdd = context:broadcast({ n = 0, seen = {} }), context:range(1, 4000, 1, 4)
      local outer = context:broadcast({ inner = shared })
      for _, case in ipairs({
        { "foreach", "'value'", function(x) shared.value.n = shared.value.n + x end },
        { "foreach", "'value.seen'", function(x) table.insert(shared.value.seen, x) end },
        { "foreach", "'value'", function(_) shared.value = 1 end },
        { "foreachPartition", "'value.seen'", function(_) outer.value.inner.value.seen.x = true end },
        { "foreach", "stop", function(_) shared.value.n = 1 error("stop") end },
      }) do
        t.raises(function() rdd[case[1]](rdd, case[3]) end, case[2])
        t.equal(rdd:map(function(_) return outer.value.inner.value end):distinct():collect(), { { n = 0, seen = {} } })
        t.equal(rdd:map(function(_) return shared.value end):distinct():collect(), { { n = 0, seen = {} } })
      end
      rdd:map(function(x) shared.value.seen[x] = true return x end):count()
      rdd:foreach(function(_) table.insert({}, shared.value.n) end)
      t.raises(function() shared.value = 1 end, "cannot be changed")
    end)
  end
end)

t.test("a write into a broadcast that a class holds is an error in foreach", function()
  local Holder = sparkl.class("Holder", { shared = sc:broadcast({}) })
  t.raises(function() sc:range(1, 2):foreach(function(x) Holder.shared.value[x] = true end) end, "a broadcast's")
  Holder.shared = nil
end)

t.test("flatMap does not take a proxy for an empty list", function()
  local proxy = { __len = function() return 2 end, __index = function(_, i) return i end }
  t.raises(function() sc:range(1, 2):flatMap(function(_) return setmetatable({}, proxy) end):count() end, "__len")
end)

t.test("an accumulator's method called with a dot says so", function()
  local total = sc:accumulator(0)
  t.raises(function() total.value() end, "colon")
  t.raises(function() sc:range(1, 2):foreach(function(x) total.add(x) end) end, "colon")
end)

t.test("a failure names the line, the operation, the record and the input line", function()
  local lines = {}
  for i = 1, 3000 do lines[i] = i == 2500 and "a oops" or i % 3 == 0 and "" or "a 1" end
  local text = sc:textFile(t.path("in.txt", table.concat(lines, "\n")), 2):filter(function(s) return s ~= "" end)
  local fields = text:map(function(s) return s:sub(1, 1), tonumber(s:sub(3)) or s end)
  local line = debug.getinfo(1, "l").currentline + 1
  local function sum(a, b) return a + b end
  t.raises(function() fields:reduceByKey(sum):count() end,
    "tasks_test.lua:" .. line, "in reduceByKey at", '"a", "a oops"', "in.txt:2500")
  t.raises(function() fields:values():map(math.abs):count() end, "in map at", "in.txt:2500")
  t.raises(function()
    text:flatMap(function(s) return s:gmatch("%S+") end):foreach(function(word) assert(word ~= "oops") end)
  end, 'record: "oops"', "in.txt:2500")
  t.raises(function()
    text:foreachPartition(function(items)
      for s in items do assert(s == "a 1") end
    end)
  end, 'record: "a oops"', "in.txt:2500")
end)

t.test("a failure's text is short, and has only the script's calls", function()
  local function inner() error({ code = 7 }) end
  local message = t.raises(function()
    sc:parallelize({ ("\27x"):rep(1e5) }):sortBy(function(s) return (inner(s)) end):count()
  end, "{code = 7}", "in function 'inner'")
  assert(#message < 1000 and not message:find("\27") and not message:find("sparkl/%a+%.lua"), message)
  t.raises(function() sc:range(1, 1):foreach(function() error(("x"):rep(1e5)) end) end, "in foreach at")
end)

t.test("a function cannot hide the failure of its input", function()
  local broken = sc:range(1, 3, 1, 1):map(function() error("upstream") end)
  t.raises(function() broken:foreachPartition(function(items) pcall(items) end) end, "upstream")
  t.equal(sc:range(1, 3):map(tostring):count(), 3)
end)

t.test("os.execute reports as Lua's does", function()
  local function statuses() return { { os.execute() }, { os.execute("exit 3") }, { os.execute("true") } } end
  local wanted = { { true }, { nil, "exit", 3 }, { true, "exit", 0 } }
  t.equal({ statuses(), sc:range(1, 1):map(statuses):first() }, { wanted, wanted })
end)

t.test("os.exit and endless recursion fail only the job", function()
  local function forever(n) return 1 + forever(n) end
  t.raises(function() sc:range(1, 1):foreach(os.exit) end, "os.exit")
  t.raises(function() sc:range(1, 1):foreach(forever) end, "stack overflow")
end)

t.test("a failure stops the endless loops of other tasks", function()
  local function spin()
    while true do end
  end
  for _, loop in ipairs({
    spin,
    function()
      while true do pcall(spin) end
    end,
    function()
      while true do pcall(coroutine.wrap(spin)) end
    end,
  }) do
    local traced, calls = t.traced()
    t.withContext({ master = "local[2]" }, function(two)
      t.raises(function()
        two:range(1, 2, 1, 2):foreach(function(i)
          if i == 1 then
            traced()
            loop()
          end
          repeat until calls() > 0
          error("the other task")
        end)
      end, "the other task")
      t.equal(two:range(1, 4):map(function(x) return -x end):sum(), -10)
    end)
  end
end)

t.test("a function that outgrows its worker's memory is told what to do", function()
  t.withContext({ master = "local[1]", memory = "32m" }, function(small)
    t.raises(function()
      small:range(1, 1):foreach(function()
        local hoard = {}
        while true do table.insert(hoard, {}) end
      end)
    end, "--memory", "in foreach at")
    t.equal(small:range(1, 300000):map(function(i) return { tostring(i) } end):count(), 300000)
  end)
end)

t.test("states that start to grow late are spilled in time", function()
  t.withContext({ master = "local[1]", memory = "16m", jit = "off" }, function(small)
    local records = small:range(1, 100000, 1, 1):map(function(i) return i % 500, i > 70000 and ("x"):rep(300) .. i end)
    local lists = records:aggregateByKey({}, function(list, text)
      list[#list + 1] = text or nil
      return list
    end, function(a, b) return table.move(b, 1, #b, #a + 1, a) end)
    t.equal(lists:values():map(rawlen):sum(), 30000)
  end)
end)

t.finish()
