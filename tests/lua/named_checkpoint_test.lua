-- When a later run reuses a named checkpoint, and when it must not.
local scripts = require("scripts")
local t = require("harness")

local WORDS = scripts.log .. [[
local least = 1
local counts = sc:textFile("in.txt")
  :flatMap(function(line) return log(line):gmatch("%S+") end)
  :filter(function(word) return #word >= least end)
  :map(function(word) return word, 1 end)
  :reduceByKey(function(a, b) return a + b end)
  :checkpoint("counts")
for word, n in counts:sortByKey():toLocalIterator() do io.write(word .. n, " ") end
]]

local function afterFirstRun(job, files)
  local folder = scripts.folder(files or { ["in.txt"] = "a bb\nbb a a\n" })
  folder:write("job.lua", job)
  local output = folder:run()
  folder:logged()
  return folder, output
end

local function reuses(folder, wanted, flags, before)
  local output, messages = folder:run(flags, before)
  t.contains(messages, "reusing")
  t.equal({ output, folder:logged() }, { wanted, {} })
end

local function computes(folder, wanted, why, flags, before)
  local output, messages = folder:run(flags, before)
  t.contains(messages, "computing", why)
  t.equal(output, wanted)
  folder:logged()
end

local function replace(text, old, new)
  local first, last = assert(text:find(old, 1, true))
  return text:sub(1, first - 1) .. new .. text:sub(last + 1)
end

t.test("a rerun reads the checkpoint, whatever comments, lines and later code change", function()
  local folder, output = afterFirstRun(WORDS)
  t.equal(output, "a3 bb2 ")
  reuses(folder, output)
  folder:write("job.lua", "-- a comment\n\nsc:range(1, 2):count()\n" .. WORDS:gsub("end%)", "\nend)")
    .. "io.write('!')")
  reuses(folder, output .. "!", "--jit off")
  t.equal(folder:count("./.sparkl/checkpoints/counts/generation-*/_MANIFEST"), 1)
end)

t.test("a change of code, captured value, partitioning or seed recomputes", function()
  local folder = afterFirstRun(WORDS)
  folder:write("job.lua", replace(WORDS, "word, 1", "word, 1.0"))
  computes(folder, "a3.0 bb2.0 ", "code or captured values")
  folder:write("job.lua", replace(WORDS, "least = 1", "least = 2"))
  computes(folder, "bb2 ", "code or captured values")
  folder:write("job.lua", replace(WORDS, "a + b end", "a + b end, 5"))
  computes(folder, "a3 bb2 ", "partitioning")
  computes(folder, "a3 bb2 ", "seed", "--seed 7")
  computes(folder, "a3 bb2 ", "fresh", "--seed 7 --fresh")
  t.equal(folder:count("./.sparkl/checkpoints/counts/generation-*/_MANIFEST"), 1)
end)

t.test("a changed input recomputes, even with its old size and modification time", function()
  local folder = afterFirstRun(WORDS)
  folder:shell("touch -r in.txt when; sleep 0.02; printf 'c bb\\nbb a a\\n' > in.txt; touch -r when in.txt")
  computes(folder, "a2 bb2 c1 ", "input files")
end)

t.test("a file that is rewritten at once, with the same size, recomputes", function()
  local folder = scripts.folder({ ["job.lua"] = [[
    for i = 10, 29 do
      io.open("in.txt", "w"):write(i):close()
      assert(sc:textFile("in.txt"):map(tonumber):checkpoint("x"):sum() == i)
    end
  ]] })
  t.equal(select(2, folder:run()):find("reusing"), nil)
end)

t.test("a new file in a folder recomputes", function()
  local folder = afterFirstRun(replace(WORDS, "in.txt", "*.txt"))
  folder:write("more.txt", "a\n")
  computes(folder, "a4 bb2 ", "input files")
end)

t.test("broadcast values, parallelized lists and modules count", function()
  local job = [[
    local scale, offset = require("scale"), sc:broadcast({ %d })
    local numbers = sc:parallelize({ %d }):map(function(x) return scale.of(x) + offset.value[1] end)
    print(numbers:checkpoint("numbers"):sum())
  ]]
  local module = "local by = %d return { of = function(x) return x * by end }"
  local folder = afterFirstRun(job:format(1, 2), { ["scale.lua"] = module:format(10) })
  reuses(folder, "21\n")
  folder:write("job.lua", job:format(2, 2))
  computes(folder, "22\n", "captured values")
  folder:write("job.lua", job:format(2, 3))
  computes(folder, "32\n", "captured values")
  folder:write("scale.lua", module:format(20))
  computes(folder, "62\n", "")
end)

t.test("a module that is edited in mid-run, and then put back, leaves nothing stale", function()
  local original = "return function(x) return x * 10 end"
  local folder = scripts.folder({ ["scale.lua"] = original, ["job.lua"] = [[
    local numbers = sc:range(1, 2):map((require("scale"))):checkpoint("numbers")
    os.rename("edited.lua", "scale.lua")
    print(numbers:sum())
  ]], ["edited.lua"] = "return function(x) return x * 20 end" })
  t.contains(select(2, folder:shell("$sparkl --master 'local[2]' job.lua")), "module 'scale'")
  folder:write("scale.lua", original)
  t.equal(folder:run(), "30\n")
end)

t.test("the time zone counts when compiled code uses it", function()
  local folder = scripts.folder({ ["job.lua"] = [[
    print(sc:range(0, 0):map(function(time) return os.date("*t", time).hour end):checkpoint("hours"):sum())
  ]] })
  t.equal(folder:run("--jit always", "TZ=EAST-2"), "2\n")
  computes(folder, "3\n", "variable TZ has changed", "--jit always", "TZ=EAST-3")
end)

t.test("what tasks read as they ran counts, also behind a shuffle, a cache and an unnamed checkpoint", function()
  local folder = afterFirstRun([[
    local read = sc:range(1, 1):map(function()
      local extra = io.open("extra")
      return io.open("rate"):read("n") + (tonumber(os.getenv("BONUS")) or 0) + (extra and 100 or 0) + require("late")
    end):cache()
    if arg[1] then read:count() end
    print(read:checkpoint():repartition(2):checkpoint("read"):sum())
  ]], { rate = "1", ["late.lua"] = "return 0" })
  reuses(folder, "1\n")
  folder:write("rate", "22")
  computes(folder, "22\n", "the file rate has changed")
  computes(folder, "25\n", "variable BONUS has changed", "", "BONUS=3")
  reuses(folder, "25\n", "", "BONUS=3")
  folder:write("extra", "")
  computes(folder, "125\n", "extra", "", "BONUS=3")
  folder:write("late.lua", "return 1000")
  computes(folder, "1125\n", "", "", "BONUS=3")
end)

t.test("random numbers count, which operations defined earlier would change", function()
  local job = scripts.log .. [[
    local noisy = sc:range(1, 20):map(function(x) return x, math.random(2) end)
    local function half(which) return noisy:filter(function(_, drawn) return drawn == which end):keys() end
    print(half(1):checkpoint("first"):union(half(2)):sum())
  ]]
  for _, jit in ipairs({ "--jit off", "--jit always" }) do
    local folder = scripts.folder({ ["job.lua"] = job })
    folder:run(jit)
    reuses(folder, "210\n")
    folder:write("job.lua", "sc:emptyRDD() " .. job)
    computes(folder, "210\n", "random numbers")
  end
end)

t.test("where tasks looked for a module or a file counts", function()
  local job = [[
    package.path = "%s"
    print(sc:range(1, 1):map(function()
      local found, rate = pcall(require, "rate")
      return (found and rate or 0) + (os.rename("bonus", "bonus") and 10 or 0)
        + (package.searchpath("extra", "?.txt") and 100 or 0)
    end):checkpoint("rate"):sum())
  ]]
  local folder = afterFirstRun(job:format("a-?.lua;b-?.lua"), { ["c-rate.lua"] = "return 3" })
  reuses(folder, "0\n")
  for _, step in ipairs({ { "b-rate.lua", 1 }, { "a-rate.lua", 2 }, { "bonus", 12 }, { "extra.txt", 112 } }) do
    folder:write(step[1], "return " .. step[2])
    computes(folder, step[2] .. "\n", step[1])
    reuses(folder, step[2] .. "\n")
  end
  folder:write("job.lua", job:format("c-?.lua"))
  computes(folder, "113\n", "search path")
end)

t.test("a module counts for a task that requires it, though the driver loads it only later", function()
  local folder = afterFirstRun([[
    local scaled = sc:range(1, 1, 1, 1):map(function(x) return require("scale").of(x) end):checkpoint("scaled")
    print(scaled:map(require("scale").of):sum())
  ]], { ["scale.lua"] = "return { of = function(x) return x * 2 end }" })
  reuses(folder, "4\n")
  folder:write("scale.lua", "return { of = function(x) return x * 10 end }")
  computes(folder, "100\n", "scale.lua")
end)

t.test("a module's comments do not count if the driver has loaded it", function()
  local module = "return { of = function(x) return x * 2 end }"
  local folder = afterFirstRun([[
    require("scale")
    print(sc:range(1, 1):map(function(x) return require("scale").of(x) end):checkpoint("scaled"):sum())
  ]], { ["scale.lua"] = module })
  folder:write("scale.lua", "-- Doubles.\n" .. module)
  reuses(folder, "2\n")
end)

t.test("a file counts as it was when a module read it, though it has changed since", function()
  local folder = scripts.folder({ rate = "1", ["rates.lua"] = "return io.open('rate'):read('n')", ["job.lua"] = [[
    local function rate() return (require("rates")) end
    sc:range(1, 1):map(rate):count()
    if os.remove("change") then io.open("rate", "w"):write(20):close() end
    print(sc:range(1, 1):map(rate):checkpoint("rates"):sum())
  ]], change = "" })
  t.equal(folder:run("--master 'local[1]'"), "1\n")
  computes(folder, "20\n", "the file rate has changed", "--master 'local[1]'")
end)

t.test("the locale and the release count", function()
  local folder, output = afterFirstRun(WORDS)
  folder:write("job.lua", "assert(os.setlocale('C.UTF-8')) " .. WORDS)
  computes(folder, output, "code or captured values")
  local release = folder:shell("$sparkl --version"):match("%d+%.%d+%.%d+"):gsub("%.", "\\.")
  local other = release:gsub("%d", "9")
  folder:shell(("sed 's/%s\\x00/%s\\x00/g' $sparkl > other; chmod +x other"):format(release, other))
  computes(folder, output, "another release", "--jit off", "sparkl=./other;")
end)

t.test("what cannot be checked recomputes, unless the script vouches for it", function()
  local sources = {
    'sc:textFile("-")',
    'sc:range(1, 1):map(function(x) return os.time() and x end)',
    'sc:range(1, 1):map(function() return io.popen("echo 1"):read("l") end)',
    'sc:range(1, 1):pipe("cat")',
    'sc:source({ splits = { 1 }, read = function(x) return { x } end })',
  }
  for _, source in ipairs(sources) do
    local folder = scripts.folder()
    local job = "print(" .. source .. ":checkpoint('x'%s):map(tostring):checkpoint('y'):first())"
    folder:write("job.lua", job:format(""))
    folder:run("", "echo 1 |")
    computes(folder, "1\n", "cannot be checked", "", "echo 1 |")
    folder:write("job.lua", job:format(", { version = 1 }"))
    folder:run("", "echo 1 |")
    reuses(folder, "1\n", "", "echo 1 |")
    folder:write("job.lua", job:format(", { version = 2 }"))
    computes(folder, "1\n", "changed", "", "echo 1 |")
  end
end)

t.test("a chain of checkpoints is reused from its last sound link", function()
  local job = scripts.log .. [[
    local first = sc:range(1, 2):map(log):checkpoint("first")
    print(first:repartition(2):map(function(x) return x * %d end):checkpoint("second"):sum())
  ]]
  local folder = afterFirstRun(job:format(10))
  local _, messages = folder:run()
  t.equal(messages:find("first"), nil)
  folder:write("job.lua", job:format(20))
  reuses(folder, "60\n")
  t.contains(select(2, folder:run()), "'second': reusing")
end)

t.test("reuse restores accumulators, which count once if their operation runs again", function()
  local job = [[
    local seen, keys = sc:accumulator(0), sc:accumulator(0)
    local counted = sc:range(1, 10, 1, 3):map(function(x) seen:add(x) return x %% 2, x end)
    local sums = counted:checkpoint():reduceByKey(math.max):mapValues(function(v) keys:add(1) return v end)
    sums:checkpoint("sums"):count()
    io.write(seen:value(), " ", keys:value(), " ")
    counted:count()
    io.write(seen:value())
  ]]
  local folder, output = afterFirstRun(job:format())
  t.equal(output, "55 2 55")
  reuses(folder, output)
  folder:write("job.lua", "sc:range(1, 2):map(tostring) " .. job:format())
  reuses(folder, output)
end)

t.test("a sorted checkpoint keeps its bounds, so a join still lines up", function()
  local folder, output = afterFirstRun(scripts.log .. [[
    local function keyed(n) return sc:range(1, n, 1, 3):map(function(i) return i * 37 % 101, i end) end
    local sorted = keyed(100):mapValues(log):sortByKey(true, 4):checkpoint("sorted")
    print(sorted:join(keyed(50)):count(), sorted:lookup(37)[1], sc:checkpointFile("sorted"):join(keyed(60)):count())
  ]])
  t.equal(output, "50\t1\t60\n")
  reuses(folder, output)
end)

t.test("bounds sampled from another RDD count", function()
  local job = [[
    local function keyed(n) return sc:range(1, n):map(function(i) return i, true end) end
    local sizes = keyed(8):partitionBy(sparkl.RangePartitioner(2, keyed(%d))):glom():map(rawlen):checkpoint("sizes")
    print(sizes:first())
  ]]
  local folder, output = afterFirstRun(job:format(4))
  reuses(folder, output)
  folder:write("job.lua", job:format(100))
  computes(folder, "8\n", "partitioning")
end)

t.test("so does what the tasks of that RDD read", function()
  local folder, output = afterFirstRun([[
    local sampled = sc:range(1, 8):map(function(i) return i * io.open("scale"):read("n"), true end)
    local keyed = sc:range(1, 8):map(function(i) return i, true end)
    print(keyed:partitionBy(sparkl.RangePartitioner(2, sampled)):glom():map(rawlen):checkpoint("sizes"):first())
  ]], { scale = "1" })
  reuses(folder, output)
  folder:write("scale", "10")
  computes(folder, "8\n", "the file scale has changed")
end)

t.test("damage recomputes, and verify names the file", function()
  local damages = { "rm part-00001", "truncate -s -1 part-00000", "printf x >> _MANIFEST", "echo x > ../_CURRENT" }
  for _, damage in ipairs(damages) do
    local folder, output = afterFirstRun(WORDS)
    local file = damage:match("[%w_-]+$")
    t.equal({ folder:shell("$sparkl checkpoints verify") }, { "counts: ok\n", "", 0 })
    folder:shell("(cd .sparkl/checkpoints/counts/generation-* && " .. damage .. ")")
    local _, messages, status = folder:shell("$sparkl checkpoints verify counts")
    t.contains(messages, file)
    t.equal(status, 1)
    computes(folder, output, file)
    reuses(folder, output)
  end
end)

t.test("list and remove, which leaves what sparkl did not write", function()
  local folder = afterFirstRun(WORDS)
  assert(folder:shell("$sparkl checkpoints list"):find("\ncounts +2 +2 +%d+ +%d+%-%d+%-%d+ [%d:]+ +job.lua:%d+\n"))
  folder:write(".sparkl/checkpoints/counts/notes.txt", "mine")
  t.equal(folder:shell("$sparkl checkpoints remove counts"), "counts: removed\n")
  t.equal(folder:shell("find .sparkl -type f"), ".sparkl/checkpoints/counts/notes.txt\n")
  t.equal(select(3, folder:shell("$sparkl checkpoints remove counts")), 1)
  t.equal(select(3, folder:shell("$sparkl checkpoints remove .")), 1)
  folder:write("_CURRENT", "mine")
  t.equal({ select(3, folder:shell("$sparkl checkpoints remove .")), folder:read("_CURRENT") }, { 1, "mine" })
  t.equal(select(3, folder:shell("$sparkl checkpoints shred")), 2)
  t.equal(folder:read("in.txt"), "a bb\nbb a a\n")
end)

t.test("a name is one plain path component", function()
  for _, name in ipairs({ "../x", "a/b", "", ".", "..", "a\0b", "a\nb", ("x"):rep(201) }) do
    t.raises(function() sc:range(1, 2):checkpoint(name) end, "a checkpoint's name must")
  end
  sc:setCheckpointDir(t.path("checkpoints"))
  sc:range(1, 2):checkpoint("totals"):count()
  t.raises(function() sc:checkpointFile("total") end, 'named "total"', "totals")
end)

t.test("a reader keeps its records while the name is replaced", function()
  local directory = t.path("checkpoints")
  sc:setCheckpointDir(directory)
  sc:range(1, 3):checkpoint("x"):count()
  do
    local old = sc:checkpointFile("x")
    t.withContext({ checkpointDir = directory }, function(other) other:range(7, 8):checkpoint("x"):count() end)
    t.equal({ old:collect(), sc:checkpointFile("x"):collect() }, { { 1, 2, 3 }, { 7, 8 } })
  end
  collectgarbage()
  t.equal(tonumber((t.shell("ls " .. t.quote(directory) .. "/x | grep -c generation"))), 1)
end)

t.test("processes that race for a name never mix their data", function()
  local folder = scripts.folder({ ["job.lua"] = [[
    local mine = tonumber(arg[1])
    for round = 1, 5 do
      local written = sc:range(1, 400, 1, 4):map(function() return mine + round end):checkpoint("shared")
      assert(written:sum() == 400 * (mine + round) and written:sum() == 400 * (mine + round))
      assert(sc:checkpointFile("shared"):distinct():count() == 1)
    end
    print("fine")
  ]] })
  t.equal(folder:shell("for i in 100 200 300; do $sparkl job.lua $i & done; wait"), ("fine\n"):rep(3))
  t.equal(folder:count("./.sparkl/checkpoints/shared/generation-*/_MANIFEST"), 1)
end)

t.test("a checkpoint of format version 1 opens", function()
  local stored = sc:checkpointFile("tests/stored/version-1")
  t.equal(stored:partitioner() == sparkl.HashPartitioner(3), true)
  local Point = sparkl.class("Point", {})
  local records = dofile("tests/stored/records.lua")(Point)
  t.sameItems(stored:collect(), records)
  for _, pair in ipairs(records) do t.equal(stored:lookup(pair[1]), { pair[2] }) end
  t.equal(getmetatable(stored:lookup("object")[1]) == Point, true)
end)

t.test("a loop of format version 1 opens, with its range bounds", function()
  local stored = sc:checkpointFile("tests/stored/version-1-loop")
  t.equal(stored:partitioner() ~= nil and stored:getNumPartitions(), 3)
  for i = 1, 30 do t.equal(stored:lookup(i), { i + 2 }) end
  t.contains(t.shell(t.program .. " checkpoints list tests/stored/version-1-loop"), "round 2")
end)

t.finish()
