-- The engine's model, point by point as in docs/architecture.md.
local t = require("harness")

local function add(a, b) return a + b end

local function openFiles(pattern)
  return tonumber((t.shell("ls -l /proc/$PPID/fd | grep -c " .. t.quote(pattern))))
end

local function tasksOf(context)
  local counts = {}
  for i, stage in ipairs(context:lastJob().stages) do counts[i] = { stage.kind, stage.tasks, stage.skipped } end
  return counts
end

t.test("lineage: partitions are fixed when first needed, and only once", function()
  local first = t.path("a.txt", "1\n")
  local lines = sc:textFile((first:gsub("a%.txt$", "*.txt")))
  assert(io.open(first:gsub("a%.txt$", "b.txt"), "w")):write("2\n"):close()
  lines:getNumPartitions()
  assert(io.open(first:gsub("a%.txt$", "c.txt"), "w")):write("3\n"):close()
  t.equal(lines:collect(), { "1", "2" })
end)

t.test("lineage: a checkpointed RDD never runs its old parents, and releases them", function()
  local trace, calls = t.traced()
  local scratch = t.path("scratch")
  t.withContext({ scratch = scratch }, function(context)
    local rdd = context:range(1, 6, 1, 3):map(trace):persist("DISK_ONLY"):map(math.abs):checkpoint()
    t.equal({ rdd:sum(), rdd:isCheckpointed(), rdd:sum(), rdd:repartition(2):sum(), calls() }, { 21, true, 21, 21, 6 })
    local dependencies = rdd:dependencies()
    t.equal({ #dependencies, dependencies[1].kind, dependencies[1].rdd:name() },
      { 1, "OneToOne", "ReliableCheckpointRDD" })
    t.equal(rdd:preferredLocations(1), {})
    collectgarbage()
    t.equal(t.shell("find " .. scratch .. " -name 'spool-*'"), "")
    t.equal(t.shell("ls " .. rdd:getCheckpointFile()), "_MANIFEST\npart-00000\npart-00001\npart-00002\n")
  end)
  t.equal(t.shell("ls " .. scratch), "")
end)

t.test("gate: tasks that want one cached partition at once compute it once", function()
  local trace, calls = t.traced()
  t.withContext({ master = "local[8]" }, function(context)
    local slow = context:range(1, 1, 1, 1):map(function(x) os.execute("sleep 0.1") return trace(x) end):cache()
    t.equal({ slow:cartesian(context:range(1, 8, 1, 8)):count(), calls() }, { 8, 1 })
  end)
end)

t.test("gate: the cache comes before the checkpoint, and the checkpoint before computing", function()
  local trace, calls = t.traced()
  local rdd = sc:range(1, 4, 1, 2):map(trace):cache():checkpoint()
  rdd:count()
  local folder = rdd:getCheckpointFile()
  os.rename(folder, folder .. ".away")
  t.equal(rdd:sum(), 10)
  t.raises(function() rdd:unpersist():sum() end, "part-0000")
  assert(os.rename(folder .. ".away", folder))
  t.equal({ rdd:sum(), calls() }, { 10, 4 })
end)

t.test("gate: a failed computation leaves nothing in the cache", function()
  local switch = t.path("fail", "")
  local rdd = sc:range(1, 5000, 1, 1)
    :map(function(x) return assert(x < 4000 or not io.open(switch), "no") and x end):cache()
  t.raises(function() rdd:count() end, "no")
  os.remove(switch)
  t.equal(rdd:count(), 5000)
end)

t.test("checkpoint: its file is closed after an early stop and after a failure", function()
  local rdd = sc:range(1, 200000, 1, 1):checkpoint()
  rdd:count()
  local function whileReading() return tonumber(io.popen("ls -l /proc/$PPID/fd | grep -c part-00000"):read("l")) end
  t.equal(rdd:mapPartitions(function(items) return { items() and whileReading() } end):first(), 1)
  t.equal({ rdd:take(2), openFiles("part-00000") }, { { 1, 2 }, 0 })
  t.raises(function() rdd:map(function(x) return assert(x < 70000, "late") end):count() end, "late")
  t.equal(openFiles("part-00000"), 0)
end)

t.test("checkpoint: take computes each record once, and the other partitions after", function()
  local trace, calls = t.traced()
  local rdd = sc:range(1, 3000, 1, 2):map(trace):checkpoint()
  t.equal({ rdd:take(1), rdd:isCheckpointed(), rdd:count(), calls() }, { { 1 }, true, 3000, 3000 })
end)

t.test("checkpoint: a failed action keeps the parts that it finished", function()
  local trace, calls = t.traced()
  local switch = t.path("fail", "")
  t.withContext({ master = "local[1]" }, function(context)
    local rdd = context:range(1, 3, 1, 3)
      :map(function(x) return assert(x < 3 or not io.open(switch), "no") and trace(x) end)
    t.raises(function() rdd:checkpoint():count() end, "no")
    os.remove(switch)
    t.equal({ rdd:isCheckpointed(), rdd:sum(), rdd:isCheckpointed(), calls() }, { false, 6, true, 3 })
  end)
end)

t.test("checkpoint: read twice in one job, empty, and through any size of buffer", function()
  for _, size in ipairs({ 1, 100, 1 << 20 }) do
    t.withContext({ ["sparkl.buffer.size"] = size }, function(context)
      local rdd = context:range(1, 30000, 1, 2):map(function(i) return i, tostring(i) end):checkpoint()
      t.equal({ rdd:union(rdd):join(rdd):count(), rdd:values():map(tonumber):sum() }, { 60000, 450015000 })
      local empty = context:emptyRDD():checkpoint()
      t.equal({ empty:count(), empty:isCheckpointed(), empty:collect() }, { 0, true, {} })
    end)
  end
end)

t.test("inputs: a format's splits are the partitions, with each record's offset", function()
  local lines = sc:textFile(t.path("lines.txt", "ab\ncd\nef\n"), { splitSize = 3, withSource = true })
  t.equal(lines:getNumPartitions(), 3)
  t.equal(lines:map(function(source, line) return source.offset .. line end):collect(), { "0ab", "3cd", "6ef" })
end)

t.test("stages: a second action runs only the missing tasks", function()
  local switch = t.path("fail", "")
  t.withContext({ master = "local[1]" }, function(context)
    local sums = context:range(1, 4, 1, 4)
      :map(function(x) return assert(x < 4 or not io.open(switch), "no") and x % 2, x end):reduceByKey(add, 2)
    t.raises(function() sums:count() end, "no")
    os.remove(switch)
    t.equal(sums:collectAsMap(), { [0] = 6, [1] = 4 })
    t.equal(tasksOf(context), { { "ShuffleMap", 1, 3 }, { "Result", 2, 0 } })
    sums:count()
    t.equal(tasksOf(context), { { "ShuffleMap", 0, 4 }, { "Result", 2, 0 } })
  end)
end)

t.test("locations: the cache, then the RDD's own, then a narrow parent's; a free worker gets its task", function()
  t.withContext({ master = "local[4]" }, function(context)
    local function source(worker)
      return context:source({ splits = { 1 }, read = function() return { sparkl.task().location } end,
        locations = function() return { "elsewhere", worker } end })
    end
    local function here() return sparkl.task().location end
    for _, worker in ipairs({ "worker-3", "worker-1", "worker-4", "worker-2" }) do
      local own = source(worker)
      t.equal({ own:preferredLocations(1), own:collect() }, { { "elsewhere", worker }, { worker } })
      local child = context:range(1, 1, 1, 1):zip(own):map(here)
      t.equal({ child:preferredLocations(1), child:collect() }, { { "elsewhere", worker }, { worker } })
    end
    local cached = source("worker-1"):cache()
    t.equal(source("worker-4"):zip(cached):collect(), { { "worker-4", "worker-4" } })
    t.equal({ cached:preferredLocations(1), cached:map(here):collect() }, { { "worker-4" }, { "worker-4" } })
  end)
end)

t.test("locations: an idle worker takes the tasks of a busy one", function()
  local arrived = t.path("arrived", "")
  t.withContext({ master = "local[2]" }, function(context)
    local function meet()
      io.open(arrived, "a"):write("."):close()
      os.execute(("for i in $(seq 1000); do grep -q '\\.\\.' %s && break; sleep 0.01; done"):format(arrived))
      return { sparkl.task().location }
    end
    local both = context:source({ splits = { 1, 2 }, read = meet, locations = function() return { "worker-1" } end })
    t.sameItems(both:collect(), { "worker-1", "worker-2" })
  end)
end)

t.test("depth: long chains of steps, unions, caches and shuffles", function()
  local function deepen(rounds, grow)
    local rdd = sc:range(1, 2, 1, 1)
    for _ = 1, rounds do rdd = grow(rdd) end
    assert(rdd:preferredLocations(1))
    return rdd:sum()
  end
  local rounds, empty = t.long and 100000 or 5000, sc:emptyRDD()
  t.equal(deepen(rounds, function(rdd) return rdd:union(empty):map(math.abs) end), 3)
  t.equal(deepen(rounds // 5, function(rdd) return rdd:map(math.abs):cache() end), 3)
  t.equal(deepen(rounds // 10, function(rdd) return rdd:repartition(1) end), 3)
end)

t.test("depth: a lineage of diamonds is walked once", function()
  local rdd = sc:range(1, 2, 1, 1)
  for _ = 1, 60 do rdd = rdd:zip(rdd):keys():cache() end
  t.equal({ rdd:preferredLocations(1), rdd:checkpoint():sum() }, { {}, 3 })
end)

t.finish()
