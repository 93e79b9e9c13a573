-- Fails the first call at a fault point, then the second, and so on through a whole job. Each time there must be a
-- clear error or the right answer; and afterwards no open file, earlier data whole, and a context that works.
-- Leaks of memory show in the build with AddressSanitizer.
package.path = "tests/lua/?.lua;" .. package.path
local t = require("harness")

local CAUSES = {
  alloc = "memory", open = "Too many open files", read = "Input/output error", write = "No space left",
  fsync = "Input/output error", rename = "Input/output error", mkdir = "No space left",
}

local function add(a, b) return a + b end

local lines = {}
for i = 1, 300 do lines[i] = ("k%d %d"):format(i % 7, i) end
local input = t.path("input.txt", table.concat(lines, "\n"))

local function keyed(context)
  return context:textFile(input, 2):mapToPair(function(line) return line:match("(%S+) (%d+)") end):mapValues(tonumber)
end

-- Each job is given a number that changes from try to try, and returns 45150 plus that number. `kept` reads what
-- the last job that succeeded left, or the one that failed too late to matter.
local jobs = {}

jobs["a named checkpoint"] = {
  run = function(context, _, n)
    local sums = keyed(context):reduceByKey(add, 2):values():union(context:parallelize({ n }, 1))
    return sums:checkpoint("sums"):sum()
  end,
  kept = function(context) return context:checkpointFile("sums"):sum() end,
}

jobs["a loop"] = {
  run = function(context, _, n)
    local function step(rdd, round) return rdd:map(function(x) return round == 2 and x + n or x end) end
    return context:iterate("loop", 3, context:parallelize({ 45150 }, 1), step):sum()
  end,
}

jobs["caches and an unnamed checkpoint"] = {
  run = function(context, _, n)
    local seen = context:accumulator(n)
    local values = keyed(context):values():map(function(x) seen:add(x) return x end)
    local stored = values:persist("DISK_ONLY"):map(math.abs):cache():checkpoint()
    assert(stored:take(1)[1] == 1 and stored:unpersist():sum() == 45150, "wrong records")
    return seen:value()
  end,
}

jobs["a sort, a join and a group"] = {
  run = function(context, _, n)
    local pairs, offset = keyed(context), context:broadcast(n)
    local joined = pairs:groupByKey(2):join(pairs:keys():distinct(2):map(function(key) return key, offset.value end))
    local rows = joined:sortByKey(true, 2):flatMap(function(_, both) return both[1] end):collect()
    return context:parallelize(rows):fold(0, add) + joined:first()[2][2]
  end,
}

for save, read in pairs({ saveAsObjectFile = "objectFile", saveAsTextFile = "textFile" }) do
  local function kept(context, folder) return context[read](context, folder .. "/out"):map(tonumber):sum() end
  jobs[save] = {
    run = function(context, folder, n)
      local numbers = context:parallelize({ 45150, n }, 2)
      numbers[save](numbers, folder .. "/out", { overwrite = true })
      return kept(context, folder)
    end,
    kept = kept,
  }
end

jobs["a spill"] = {
  points = { open = true, read = true, write = true },
  run = function(context, _, n)
    local wide = context:range(1, 300, 1, 2):map(function(i) return -i, ("x"):rep(30000) end)
    return n - wide:sortByKey(true, 2):groupByKey(3):keys():sum()
  end,
}

local function openFileCount() return tonumber((t.shell("ls -l /proc/$PPID/fd 2>&1 | grep -c '> [^p]'"))) end

local function sweep(context, job, point, folder)
  local stored, failures, n = job.run(context, folder, 0), 0, 1
  collectgarbage()
  local files = openFileCount()
  repeat
    os.remove(("fault %s %d"):format(point, n))
    local succeeded, result = pcall(job.run, context, folder, n)
    local hit, where = os.remove("fault off"), ("%s call %d"):format(point, n)
    if succeeded then
      t.equal(result, 45150 + n, where)
    else
      t.contains(where .. ": " .. tostring(result), CAUSES[point])
    end
    if job.kept then
      local kept = job.kept(context, folder)
      assert(kept == 45150 + n or not succeeded and kept == stored, where .. " lost what was stored")
      stored = kept
    end
    assert(hit or succeeded, where .. " failed, though no fault came")
    failures = failures + (succeeded and 0 or 1)
    n = n + (t.long and 1 or 1 + n // 12)
  until not hit
  collectgarbage()
  t.equal(openFileCount(), files, "open files")
  return failures
end

for point in pairs(CAUSES) do
  t.test(point .. " fails", function()
    local failures = 0
    for name, job in pairs(jobs) do
      local folder = t.path("job")
      t.withContext({ master = "local[2]", memory = "16m", jit = "off", checkpointDir = folder }, function(context)
        if job.points and not job.points[point] then return end
        local succeeded, result = pcall(sweep, context, job, point, folder)
        os.remove("fault off")
        failures = failures + assert(succeeded and result, ("in %s: %s"):format(name, result))
      end)
    end
    assert(failures > 0, "no fault came")
    if t.long then print(("%s: %d clear errors"):format(point, failures)) end
  end)
end

t.finish()
