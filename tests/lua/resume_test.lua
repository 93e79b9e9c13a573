-- Going on after a crash: named checkpoints from their finished partitions, and loops from their last round.
local scripts = require("scripts")
local t = require("harness")

-- Kills its own process when the file "crash" names this moment. A rename, unlike a read, leaves no trace in
-- the checkpoint's history.
local CRASH = scripts.log .. [[
local function crashAt(moment)
  if not os.rename("crash-" .. moment, "crashed") then return end
  while true do end
end
]]

local function crash(folder, moment, flags)
  folder:write("crash-" .. moment, "")
  folder:shell(([[rm -f crashed; $sparkl %s job.lua & job=$!
    until [ -e crashed ] || ! kill -0 $job; do sleep 0.01; done; sleep 0.15; kill -9 $job; wait]]):format(flags or ""))
  assert(folder:count("./crashed") == 1, "the moment never came")
  return folder:logged()
end

local ONE_WORKER = "--master 'local[1]'"

t.test("finished partitions are not computed again, and accumulators come out whole", function()
  local folder = scripts.folder({ ["job.lua"] = CRASH .. [[
    local before, after = sc:accumulator(0), sc:accumulator(0)
    local rdd = sc:range(1, 4, 1, 2):map(function(x) before:add(x) return x end)
      :sortBy(function(x) return x end, true, 4)
      :map(function(x) crashAt(x) after:add(x * 10) return log(x) end):checkpoint("numbers")
    print(table.concat(rdd:collect(), " "), before:value(), after:value())
  ]] })
  t.equal(crash(folder, 3, ONE_WORKER), { "1", "2" })
  t.contains(folder:shell("$sparkl checkpoints list"), "unfinished")
  local output, messages = folder:run(ONE_WORKER)
  t.contains(messages, "resuming with 2 of its 4 partitions")
  t.equal({ output, folder:logged() }, { "1 2 3 4\t10\t100\n", { "3", "4" } })
  t.equal({ (folder:run(ONE_WORKER)), folder:logged() }, { output, {} })
  t.equal({ folder:count("*/.sparkl-pending-*"), folder:count("*/_JOURNAL"), folder:count("./scratch/*") }, { 0, 0, 0 })
end)

t.test("accumulators merge in the same order whether their partitions ran, were resumed or were reused", function()
  local folder = scripts.folder({ ["job.lua"] = CRASH .. [[
    local trail = sc:accumulator("", function(a, b) return a .. b end)
    local function mark(x) trail:add(x) return x:upper() end
    sc:parallelize({ "a", "b", "c" }, 3):map(function(x) crashAt(x) return mark(x) end):map(mark)
      :checkpoint("letters"):count()
    print(trail:value())
  ]] })
  crash(folder, "a", "--master 'local[2]'")
  for _, how in ipairs({ "resuming", "reusing", "computing" }) do
    local output, messages = folder:run(how == "computing" and "--fresh")
    t.contains(messages, how)
    t.equal(output, "abcABC\n", how)
  end
end)

t.test("it starts over if the shuffle before it came out differently", function()
  local folder = scripts.folder({ ["job.lua"] = CRASH .. [[
    local function inSomeOrder() return os.remove("crashed") and { 2, 1, 4, 3 } or { 1, 2, 3, 4 } end
    local rdd = sc:range(1, 1, 1, 1):flatMap(inSomeOrder):repartition(4)
      :map(function(x) crashAt(sparkl.task().partition) return x end):checkpoint("numbers")
    print(table.concat(rdd:takeOrdered(9), " "))
  ]] })
  crash(folder, 2, ONE_WORKER)
  local output, messages = folder:run(ONE_WORKER)
  t.contains(messages, "starting over")
  t.equal(output, "1 2 3 4\n")
end)

t.test("it starts over if a file that the finished partitions read has changed", function()
  local folder = scripts.folder({ rate = "1", ["job.lua"] = CRASH .. [[
    print(sc:range(1, 3, 1, 3):map(function(x) crashAt(x) return io.open("rate"):read("n") end)
      :checkpoint("rates"):sum())
  ]] })
  crash(folder, 3, ONE_WORKER)
  folder:write("rate", "10")
  t.equal(folder:run(ONE_WORKER), "30\n")
end)

t.test("a damaged part of an interrupted run is computed again", function()
  local folder = scripts.folder({ ["job.lua"] = CRASH .. [[
    print(sc:range(1, 3, 1, 3):map(function(x) crashAt(x) return log(x) end):checkpoint("numbers"):sum())
  ]] })
  crash(folder, 3, ONE_WORKER)
  folder:shell("truncate -s 40 .sparkl/checkpoints/numbers/*/part-00001")
  t.equal({ (folder:run(ONE_WORKER)), folder:logged() }, { "6\n", { "2", "3" } })
end)

local KILLED = scripts.log .. [[
local seen = sc:accumulator(0)
local sums = sc:range(1, 6000, 1, 4):map(function(i) seen:add(1) return i % 500, i end)
  :reduceByKey(function(a, b) return a + b end, 12)
  :mapPartitionsWithIndex(function(index, items)
    log(("part-%05d"):format(index - 1))
    local kept = {}
    for key, sum in items do
      for _ = 1, 20000 do sum = (sum * 31 + key) % 1000003 end
      seen:add(1)
      kept[#kept + 1] = sum + math.random(1000)
    end
    return kept
  end):checkpoint("sums")
print(sums:fold(0, function(a, b) return a ~ b end), sums:count(), seen:value())
]]

t.test("a kill at a random moment never changes the answer or loses a finished partition", function()
  local folder, midway = scripts.folder({ ["job.lua"] = KILLED }), 0
  local wanted = folder:run("--jit off")
  math.randomseed(5)
  for _ = 1, t.long and 200 or 6 do
    -- The moment is a number of partitions begun, and then a short while; 0 falls in the map stage.
    local begun, pause = math.random(0, 12), math.random() * 0.02
    folder:shell(([[rm -rf .sparkl; : > log; $sparkl --master 'local[2]' --jit off job.lua & job=$!
      while [ $(wc -l < log) -lt %d ] && kill -0 $job; do :; done
      sleep %.4f; kill -9 $job; wait]]):format(begun, pause))
    folder:logged()
    local finished = folder:shell("ls .sparkl/checkpoints/sums/*/ | grep ^part-")
    t.equal(folder:run("--jit off"), wanted)
    local computed = folder:logged()
    for _, part in ipairs(computed) do t.equal(finished:find(part, 1, true), nil, part .. " was computed again") end
    t.equal(#computed + select(2, finished:gsub("\n", "")), 12)
    if #computed > 0 and #computed < 12 then midway = midway + 1 end
  end
  assert(midway > 0, "no kill came midway")
  if t.long then print(("%d of 200 kills left the checkpoint partly written"):format(midway)) end
end)

local LOOP = CRASH .. [[
local added = sc:accumulator(0)
local steps = sc:textFile("steps.txt"):map(tonumber)
local state, rounds = sc:iterate("loop", tonumber(arg[1] or 5), { at = sc:range(1, 3), fixed = steps, sums = {} },
  function(state, round)
    crashAt(round)
    log(round)
    local step = state.fixed:first() + tonumber(sc:textFile("extra.txt"):first())
    local at = state.at:map(function(x) added:add(1) return x + step + math.random(1000) end)
    state.sums[round] = at:sum()
    return { at = at, fixed = state.fixed, sums = state.sums }, round == 7
  end)
print(table.concat(state.sums, " "), state.at:sum(), added:value(), rounds, state.at:isCheckpointed())
]]

local function loopFolder(job)
  return scripts.folder({ ["job.lua"] = job or LOOP, ["steps.txt"] = "10", ["extra.txt"] = "1" })
end

t.test("a loop goes on from its last round, to the answer of an uninterrupted run", function()
  local wanted, folder = loopFolder():run(), loopFolder()
  t.contains(wanted, "\t15\t5\ttrue\n")
  t.equal(crash(folder, 4, "--master 'local[2]'"), { "1", "2", "3" })
  local output, messages = folder:run()
  t.contains(messages, "reusing its first 3 rounds")
  t.equal({ output, folder:logged() }, { wanted, { "4", "5" } })
  t.equal({ (folder:run()), folder:logged() }, { wanted, {} })
  t.equal(folder:count("*/_MANIFEST"), 3, "the record and the two RDDs of the newest round")
  t.equal({ folder:shell("$sparkl checkpoints verify") }, { "loop: ok\n", "", 0 })
  t.contains(folder:shell("$sparkl checkpoints list"), "round 5")
  t.contains(folder:shell("$sparkl --master 'local[2]' job.lua 99"), "\t21\t7\ttrue\n")
  t.equal(folder:logged(), { "6", "7" })
  folder:shell("$sparkl checkpoints remove loop")
  t.equal(folder:count("./.sparkl/checkpoints/*"), 0)
end)

t.test("a loop whose unsynced rounds are damaged goes on from the synced one", function()
  local job = CRASH .. [[
    function os.time() return 1 end
    print(sc:iterate("loop", 5, sc:range(1, 3, 1, 1), function(rdd, round)
      crashAt(round)
      log(round)
      return rdd:map(function(x) return x * 10 + round end):repartition(round)
    end):sum())
  ]]
  local damages = {
    "truncate -s 0 */_DRAFT", "rm -r $(cat */_DRAFT)", "truncate -s 0 $(cat */_DRAFT)/_MANIFEST",
    "truncate -s 0 */part-00001",
  }
  for _, damage in ipairs(damages) do
    local folder = scripts.folder({ ["job.lua"] = job })
    t.equal(crash(folder, 4), { "1", "2", "3" })
    t.contains(folder:shell("$sparkl checkpoints list"), "round 3")
    folder:shell("cd .sparkl/checkpoints/loop; " .. damage)
    t.equal({ (folder:run()), folder:logged() }, { "637035\n", { "2", "3", "4", "5" } }, damage)
    t.equal({ folder:count("*/_MANIFEST"), folder:count("*/_DRAFT") }, { 2, 0 })
  end
end)

t.test("a loop starts again when its step, first state or inputs change, or its files are damaged", function()
  local folder = loopFolder()
  folder:run()
  local changes = {
    "echo 20 > steps.txt", "echo 22 > extra.txt", "sed -i 's/x + step/x - step/' job.lua",
    "sed -i 's/range(1, 3)/range(1, 4)/' job.lua", "rm .sparkl/checkpoints/loop/*/part-00000",
  }
  for _, change in ipairs(changes) do
    folder:shell(change)
    folder:logged()
    local output, messages = folder:run()
    t.contains(messages, "starting at round 1")
    t.equal(#folder:logged(), 5, change)
    t.equal(folder:run("--fresh"), output, change)
  end
end)

t.test("a loop whose step has state or inputs that cannot be stored starts again", function()
  local bodies = {
    "rate = rate * 2 return n + rate", "return n + (os.clock() and 7)", "return n + (math.random() and 7)",
    "latest = n return n + 7", "math.randomseed(n) return n + 7",
    "calls:add(1) return n + 7", "rates.value[1] = rates.value[1] * 2 return n + rates.value[1]",
  }
  for _, body in ipairs(bodies) do
    local job = "local rate, calls, rates = 1, sc:accumulator(0), sc:broadcast({ 1 }) "
      .. "print((sc:iterate('loop', %d, 0, function(n) " .. body .. " end)))"
    local folder = loopFolder(job:format(2))
    folder:run()
    folder:write("job.lua", job:format(3))
    local output, messages = folder:run()
    t.contains(messages, "cannot be checked")
    t.equal(output, body:find("rate") and "14\n" or "21\n")
  end
end)

--- Checks that two rounds, and then a rerun with four, give what four do at once. Returns the folder.
local function resumesExactly(job)
  local wanted, folder = loopFolder(job:format(4)):run(), loopFolder(job:format(2))
  folder:run()
  folder:write("job.lua", job:format(4))
  local output, messages = folder:run()
  t.contains(messages, "reusing its first 2 rounds")
  t.equal(output, wanted)
  return folder
end

t.test("a resumed loop samples as an uninterrupted one does, and so does the script after it", function()
  resumesExactly([[
    print(sc:iterate("loop", %d, sc:range(1, 1000), function(rdd) return rdd:sample(false, 0.7) end):sum())
    print(sc:range(1, 1000):sample(false, 0.5):sum())
  ]])
end)

t.test("a resumed state keeps its shared tables, stored RDDs and named checkpoints", function()
  resumesExactly([[
    sc:range(1, 3):saveAsObjectFile("objects", { overwrite = true })
    local shared = { n = 0 }
    local first = { a = shared, b = { shared }, read = sc:objectFile("objects") }
    first.all, first.own = first, sc:range(1, 4):checkpoint("own")
    local state = sc:iterate("loop", %d, first, function(state)
      state.all.a.n = state.a.n + state.read:map(function() return math.random(1000) end):sum()
      return state
    end)
    print(state.a.n, state.b[1].n, state.own:sum())
  ]])
end)

t.test("a resumed loop adds floats and texts in the same order, and counts an earlier RDD once", function()
  local folder = resumesExactly([[
    local sum, trail = sc:accumulator(0.1), sc:accumulator("", function(a, b) return a .. b end)
    local early = sc:range(1, 4):map(function(x) sum:add(x / 7) trail:add("e") return x end)
    local state = sc:iterate("loop", %d, sc:range(1, 4), function(rdd, round)
      early:foreach(function(x) sum:add(x / 3) end)
      return rdd:map(function(x) sum:add(1e9 / x) trail:add(round .. x) return x end)
    end)
    print(early:count(), state:map(math.abs):checkpoint("after"):count(), ("%%a"):format(sum:value()), trail:value())
  ]])
  local output = folder:run()
  t.contains(output, "\teeee11121314212223243132333441424344\n")
  t.equal(folder:run("--fresh"), output)
end)

t.test("a reused loop restores what its first state added, also if that was computed before it", function()
  local job = [[
    local seen = sc:accumulator(0)
    local first = sc:range(1, 4):map(function(x) seen:add(1) return x end):cache()
    if arg[1] then first:count() end
    sc:iterate("loop", 1, first, function(rdd) return rdd:map(math.abs) end)
    print(seen:value())
  ]]
  local folder = loopFolder(job)
  for i, command in ipairs({ "$sparkl job.lua count", "$sparkl job.lua", "$sparkl job.lua count" }) do
    local output, messages = folder:shell(command)
    t.equal({ output, messages:find("reusing") ~= nil }, { "4\n", i > 1 })
  end
end)

t.test("an RDD that a step keeps outside its state still counts once", function()
  t.equal(loopFolder([[
    local seen, last = sc:accumulator(0), nil
    sc:iterate("loop", 3, 0, function()
      last = sc:range(1, 4):map(function(x) seen:add(1) return x end)
      return last:sum()
    end)
    print(last:count(), seen:value())
    local keep = coroutine.wrap(function(rdd) while true do coroutine.yield(rdd) end end)
    sc:iterate("hidden", 1, 0, function()
      return keep(sc:range(1, 4):map(function(x) seen:add(1) return x end)):sum()
    end)
    print(keep():count(), seen:value())
  ]]):run(), "4\t12\n4\t16\n")
end)

t.test("a loop's manifests do not grow with what its rounds add", function()
  local folder = loopFolder([[
    local seen = sc:accumulator(0)
    local function see(x) seen:add(1) return x end
    local early = sc:range(1, 4):map(see)
    sc:iterate("loop", tonumber(arg[1]), early, function(rdd) return early:count() and rdd:map(see) end)
    print(seen:value())
  ]])
  local command = "$sparkl --fresh job.lua %d; cat .sparkl/checkpoints/loop/*/_MANIFEST | wc -c"
  local few, small = folder:shell(command:format(2)):match("(%d+)%s+(%d+)")
  local many, large = folder:shell(command:format(20)):match("(%d+)%s+(%d+)")
  t.equal({ few, many, large - small < 50 }, { "12", "84", true })
end)

t.test("accumulators that a step makes leave those of the script alone", function()
  local job = [[
    local state = sc:iterate("loop", %d, sc:range(1, 3), function(rdd)
      local moved = sc:accumulator(0)
      return rdd:map(function(x) moved:add(1) return x + 1 end)
    end)
    local seen = sc:accumulator(0)
    print(state:map(function(x) seen:add(1) return x end):checkpoint("after"):sum(), seen:value())
  ]]
  local folder = resumesExactly(job)
  t.contains(select(2, folder:run()), "'after': reusing")
  folder:run("--fresh")
  t.contains(select(2, folder:run()), "'after': reusing")
  folder:write("job.lua", "local other = sc:accumulator(0) " .. job:format(4) .. "print(other:value())")
  t.equal(folder:run(), "18\t3\n0\n")
end)

t.test("a loop starts again when anything else that its step used has changed", function()
  local cases = {
    { "rate = %d", "n + _G['ra' .. 'te']" },
    { "rate = %d", "n + load('return rate')()" },
    { "local rate = sc:accumulator(%d)", "n + rate:value()" },
    { "local rates = sc:broadcast({ 0 }) rates.value[1] = %d", "n + rates.value[1]" },
    { "local t = { 0 } local b = sc:broadcast({ sc:broadcast(t) }) t[1] = %d", "n + b.value[1].value[1]" },
    { "for _ = 1, %d do sc:emptyRDD() end", "n + sc:range(1, 1):map(function() return math.random(1e9) end):sum()" },
    { "local r = sc:range(1, 999) for _ = 1, %d do r:takeSample(false, 1) end", "n + r:sample(false, 0.5):sum()" },
    { "package.path = 'v%d-?.lua'", "n + sc:range(1, 1):map(function() return (require('rate')) end):sum()" },
  }
  for _, case in ipairs(cases) do
    local job = case[1] .. " print((sc:iterate('loop', 2, 0, function(n) return " .. case[2] .. " end)))"
    local folder = scripts.folder({ ["v1-rate.lua"] = "return 1", ["v2-rate.lua"] = "return 2" })
    folder:write("job.lua", job:format(1))
    local first = folder:run()
    t.contains(select(2, folder:run()), "reusing")
    folder:write("job.lua", job:format(2))
    local second = folder:run()
    assert(second ~= first, job)
    t.equal(second, (folder:run("--fresh")), job)
  end
  local folder = loopFolder("print((sc:iterate('loop', 1, 0, function() return sc:range(1, 9):glom():count() end)))")
  t.equal({ folder:run(), (folder:run("--master 'local[3]'")) }, { "2\n", "3\n" })
end)

t.test("a loop depends on what the reused rounds of a loop inside it had read", function()
  local folder = loopFolder([[
    local function inner(n) return n + io.open("extra.txt"):read("n") end
    print((sc:iterate("outer", 1, 0, function() return (sc:iterate("inner", 2, 0, inner)) end)))
  ]])
  folder:run()
  folder:shell("$sparkl checkpoints remove outer")
  t.contains(select(2, folder:run()), "'inner': reusing")
  folder:write("extra.txt", "10")
  t.equal(folder:run(), "20\n")
end)

t.test("a loop's version vouches for its state in later checkpoints too", function()
  local folder = loopFolder([[
    local function step(rdd) return rdd:map(function(x) return os.time() and x end) end
    sc:iterate("loop", 1, sc:range(1, 2), step, { version = 1 }):map(tostring):checkpoint("after"):count()
  ]])
  folder:run()
  t.contains(select(2, folder:run()), "'after': reusing")
end)

t.test("a running loop does not break a reader of its state", function()
  local folder = loopFolder([[
    sc:iterate("loop", 1e6, sc:range(1, 3), function(rdd) return rdd:map(math.abs) end)
  ]])
  -- The reader is held up between the loop's record and its state, until the loop has replaced both.
  folder:write("read.lua", [[
    local core = require("sparkl.core")
    local open, waits = core.openStored, 1
    function core.openStored(context, path)
      local file = waits > 0 and path:find("generation") and io.open(path)
      while file and file:close() do waits, file = 0, io.open(path) end
      return open(context, path)
    end
    print(sc:checkpointFile("loop"):sum())
  ]])
  t.equal(folder:shell([[$sparkl job.lua & job=$!
    until [ -e .sparkl/checkpoints/loop/_CURRENT ] || ! kill -0 $job; do sleep 0.01; done
    $sparkl read.lua; kill -9 $job; wait]]), "6\n")
end)

t.test("a long loop keeps its files, descriptors and memory flat", function()
  local folder = loopFolder((([[
    local function use()
      local files = io.popen("find .sparkl scratch | wc -l; ls -l /proc/$PPID/fd 2>&1 | grep -c '> [^p]'")
      return { files:read("n"), files:read("n"), files:close() and collectgarbage("count") }
    end
    local state = sc:iterate("loop", %d, { rdd = sc:range(1, 100) }, function(state, round)
      local rdd = state.rdd:map(function(x) return x + 1 end):repartition(2):cache():checkpoint():map(math.abs)
      return { rdd = rdd, early = round == 5 and use() or state.early, late = round == %d and use() }
    end)
    print(state.rdd:min(), state.late[1] - state.early[1] < 10, state.late[2] - state.early[2],
      state.late[3] - state.early[3] < 100)
  ]]):gsub("%%d", t.long and "1000" or "30")))
  t.equal(folder:run(), (t.long and "1001" or "31") .. "\ttrue\t0\ttrue\n")
end)

t.finish()
