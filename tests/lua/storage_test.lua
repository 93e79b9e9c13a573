-- The cache under a memory limit, clean-up, and object files.
local scripts = require("scripts")
local t = require("harness")

--- About 9 MiB in three partitions, and a count of the partitions computed.
local function bulky(context, letter)
  local trace, calls = t.traced()
  local rdd = context:range(1, 3000, 1, 3):map(function(i)
    if i % 1000 == 0 then trace() end
    return letter:rep(3000) .. i
  end)
  return rdd, calls
end

local function bytesOf(rdd) return rdd:map(string.len):sum() end

local BULKY_BYTES = 3000 * 3000 + 9 + 90 * 2 + 900 * 3 + 2001 * 4

t.test("what does not fit goes to disk, or is computed again, by its level", function()
  for level, computed in pairs({ MEMORY_AND_DISK = 3, DISK_ONLY = 3, MEMORY_ONLY = 5 }) do
    t.withContext({ master = "local[1]", memory = "16m" }, function(context)
      local rdd, calls = bulky(context, "x")
      rdd:persist(level)
      t.equal({ bytesOf(rdd), bytesOf(rdd), calls() }, { BULKY_BYTES, BULKY_BYTES, computed }, level)
    end)
  end
end)

t.test("a new RDD evicts the one used longest ago", function()
  for level, computed in pairs({ MEMORY_AND_DISK = false, MEMORY_ONLY = true }) do
    t.withContext({ master = "local[1]", memory = "48m" }, function(context)
      local old, oldCalls = bulky(context, "x")
      local new, newCalls = bulky(context, "y")
      t.equal({ bytesOf(old:persist(level)), bytesOf(new:persist("MEMORY_ONLY")) }, { BULKY_BYTES, BULKY_BYTES })
      t.equal({ bytesOf(new), newCalls() }, { BULKY_BYTES, 3 }, level)
      t.equal({ bytesOf(old), oldCalls() > 3 }, { BULKY_BYTES, computed }, level)
    end)
  end
end)

t.test("the files of unreachable RDDs go without a call of collectgarbage", function()
  local scratch = t.path("scratch")
  t.withContext({ scratch = scratch }, function(context)
    local rdd = context:range(1, 1000, 1, 2)
    for _ = 1, 200 do
      rdd = rdd:map(math.abs):persist("DISK_ONLY"):map(math.abs):checkpoint()
      rdd:count()
    end
    local files = tonumber((t.shell("find " .. scratch .. " -type f | wc -l")))
    assert(files > 0 and files < 250, files)
  end)
end)

t.test("scratch is private, and the next run sweeps what a killed one left", function()
  local folder = scripts.folder()
  folder:shell([[mkdir scratch/sparkl-scratch-mine
    $sparkl -e 'local kept = sc:range(1, 9):checkpoint() kept:count() os.execute("kill -9 $PPID")']])
  t.equal(folder:shell("stat -c %a scratch/sparkl-scratch-????????????????"), "700\n")
  folder:shell("$sparkl -e 'sc:range(1, 9):checkpoint():count()'")
  t.equal(folder:shell("ls -A scratch; ls -d .sparkl"), "sparkl-scratch-mine\n")
end)

t.test("checkpoints are compressed, named or not", function()
  t.withContext({ master = "local[2]", checkpointDir = t.path("checkpoints") }, function(context)
    local function mebibytesOnDisk(name)
      local lines = context:range(1, 30 * 1024):map(function() return ("x"):rep(1024) end):checkpoint(name)
      t.equal({ lines:count(), lines:map(string.len):sum() }, { 30 * 1024, 30 << 20 })
      return t.shell("cat " .. t.quote(lines:getCheckpointFile()) .. "/part-* | wc -c") / (1 << 20)
    end
    assert(mebibytesOnDisk() < 0.5 and mebibytesOnDisk("lines") < 0.5)
  end)
end)

t.test("a result past the memory limit says what to do", function()
  t.withContext({ memory = "16m" }, function(context)
    t.raises(function() context:range(1, 4000000, 1, 1):collect() end, "memory limit", "--memory")
    t.raises(function() context:range(1, 4000000, 1, 100):collect() end, "memory limit", "--memory")
    t.equal(context:range(1, 3):collect(), { 1, 2, 3 })
  end)
end)

t.test("results that wait behind a slow task count towards the limit", function()
  t.withContext({ master = "local[2]", memory = "16m" }, function(context)
    local function stallFirst(x)
      while x == 1 do end
      return x
    end
    t.raises(function() context:range(1, 8000000, 1, 20):map(stallFirst):collect() end, "memory limit")
  end)
end)

t.test("whatever else cannot fit says what to do", function()
  local function fill(n)
    local list = {}
    for i = 1, n << 40 do list[i] = i end
    return #list
  end
  for _, jit in ipairs({ "off", "auto" }) do
    t.withContext({ master = "local[2]", memory = "16m", jit = jit }, function(context)
      local numbers = context:range(1, 10000000)
      t.raises(function() numbers:map(fill):sum() end, "for Lua objects", "--memory")
      t.raises(function() numbers:map(function(n) return ("x"):rep(n << 28) end):first() end, "for Lua objects")
      t.raises(function() numbers:glom():count() end, "more partitions", "--memory")
      t.raises(function() numbers:top(9000000) end, "sortBy", "--memory")
      t.equal(numbers:top(1), { 10000000 })
    end)
  end
end)

t.test("object files give back every record exactly, as a folder, one file, a list or a glob", function()
  local records = { false, 1, 1.0, math.mininteger, "\0\255", { 1, nil, 3 }, { a = { b = {} } }, ("x"):rep(200000) }
  local folder, file = t.path("objects"), t.path("objects.bin")
  sc:parallelize(records, 3):saveAsObjectFile(folder)
  sc:parallelize(records, 3):saveAsObjectFile(file, { single = true })
  for _, path in ipairs({ folder, file, folder .. "/", folder .. "/part-*", folder .. "*" }) do
    t.equal(sc:objectFile(path):collect(), records, path)
  end
  t.equal(sc:objectFile({ folder, file }):count(), 2 * #records)
  t.raises(function() sc:range(1, 2):saveAsObjectFile(folder) end, folder)
  sc:emptyRDD():saveAsObjectFile(folder, { overwrite = true })
  sc:emptyRDD():saveAsObjectFile(file, { overwrite = true, single = true })
  t.equal(sc:objectFile({ folder, file }):collect(), {})
end)

t.test("object files keep pairs and their partitioner, and notice what is missing or foreign", function()
  local folder = t.path("pairs")
  sc:range(1, 50):map(function(i) return i, -i end):sortByKey(false, 3):saveAsObjectFile(folder)
  local stored = sc:objectFile(folder)
  t.equal({ stored:first(), stored:lookup(7), stored:partitioner():numPartitions() }, { { 50, -50 }, { -7 }, 3 })
  os.rename(folder .. "/part-00001", folder .. "/part-00002")
  t.raises(function() sc:runJob(stored, next, { 2 }) end, "part-00001")
  t.raises(function() sc:runJob(stored, next, { 3 }) end, "part-00002")
  t.raises(function() sc:objectFile(t.path("text", "not records at all, but long enough\n")) end,
    "text", "not a file of")
  t.raises(function() sc:objectFile(t.path("absent")) end, "absent")
end)

t.finish()
