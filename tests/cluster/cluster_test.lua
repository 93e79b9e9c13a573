-- sparkl on a real Spark cluster of two one-core workers, which tests/cluster/run starts. Starting an application is
-- slow, so most tests share one; the last of those takes a worker away.
package.path = "tests/lua/?.lua;" .. package.path
local scripts = require("scripts")
local t = require("harness")

local MASTER, CLUSTER = assert(os.getenv("SPARKL_MASTER")), assert(os.getenv("CLUSTER"))

local cluster = sparkl.context({
  master = MASTER,
  ["spark.executor.extraJavaOptions"] = "-XX:TieredStopAtLevel=1",
  ["spark.locality.wait"] = "10s",
  ["spark.shuffle.readHostLocalDisk"] = false, -- or a dead executor's files would still be read
})

local function add(a, b) return a + b end

--- The executor of the task that calls it: the folder that its worker program was fetched to.
local function executor()
  return io.popen("dirname $(readlink /proc/$PPID/exe)"):read("l"):match("work%-%d/[^/]+/(%d+)")
end

--- A function that is true for its first caller in any process.
local function once()
  local token = t.path("token", "")
  return function() return os.remove(token) == true end
end

local function keyed(context, count)
  return context:range(1, count, 1, 3):map(function(i) return i * 37 % 101, i end)
end

local pipelines = {
  function(c) return keyed(c, 5000):reduceByKey(add, 4):collect() end,
  function(c) return keyed(c, 300):groupByKey(3):mapValues(table.concat):collect() end,
  function(c)
    return keyed(c, 200):fullOuterJoin(keyed(c, 50):filter(function(k, _) return k % 2 == 0 end), 3):collect()
  end,
  function(c)
    return keyed(c, 40000):mapValues(tostring):sortByKey(false, 5):zipWithIndex():sample(false, 0.01, 1):collect()
  end,
  function(c) return keyed(c, 300):sortByKey(true, 3):join(keyed(c, 100)):collect() end,
  function(c)
    return keyed(c, 30):repartition(4):coalesce(2):union(keyed(c, 5)):cartesian(c:range(1, 2, 1, 2)):collect()
  end,
  function(c)
    return { c:parallelize({ "a", { x = 1.5 }, false }, 2):collect(), c:range(1, 99):stats(), c:emptyRDD():count() }
  end,
  function(c)
    local values = {}
    for x in c:range(1, 9, 1, 5):toLocalIterator() do values[#values + 1] = x end
    return values
  end,
}

t.test("pipelines give what they give locally, in the same order", function()
  t.withContext({ master = "local[2]" }, function(here)
    for i, pipeline in ipairs(pipelines) do t.equal(pipeline(cluster), pipeline(here), "pipeline " .. i) end
  end)
end)

t.test("a task's error comes back as it does locally, is not retried, and leaves the context usable", function()
  local trace, calls = t.traced()
  local switch = t.path("fail", "")
  local sums = cluster:range(1, 4, 1, 1)
    :map(function(x) return assert(trace(x) < 4 or not io.open(switch), "too big") and x % 2, x end)
    :cache():reduceByKey(add)
  t.raises(function() sums:count() end, "cluster_test.lua:", "too big", "record")
  t.equal(calls(), 4)
  os.remove(switch)
  t.equal(sums:collectAsMap(), { [0] = 6, [1] = 4 })
  t.raises(function() keyed(cluster, 1):join(cluster:parallelize({ { "37", 1 } }), 7):count() end, "number", "string")
end)

t.test("broadcasts, accumulators, compiled code and the script's modules reach the workers", function()
  local module = t.path("travelling.lua", "return { twice = function(x) return 2 * x end }")
  package.path = module:gsub("travelling", "?") .. ";" .. package.path
  local travelling, offsets, seen = require("travelling"), cluster:broadcast({ 100 }), cluster:accumulator(0)
  local numbers = cluster:range(1, 3, 1, 3)
    :map(function(x) seen:add(x) return travelling.twice(x) + offsets.value[1] end)
  t.equal({ numbers:collect(), numbers:count(), seen:value() }, { { 102, 104, 106 }, 3, 6 })
  t.equal(cluster:range(1, 3e7):filter(function(i) return i % 3 == 0 end):count(), 10000000)
  assert(cluster:lastJob().stages[1].compiledRecords > 0)
end)

t.test("cached blocks are computed once, and their tasks go to the executor that has them", function()
  local trace, calls = t.traced()
  local cached = cluster:range(1, 8, 1, 8):map(function(x) return trace(x) and executor() end):cache()
  local places = cached:collect()
  for _ = 1, 3 do t.equal(cached:map(executor):collect(), places) end
  t.equal({ calls(), cached:unpersist():count(), calls() }, { 8, 8, 16 })
end)

t.test("a source's preferred locations reach Spark's scheduler", function()
  local wanted = { "1", "0", "0", "1", "1", "1" }
  local source = cluster:source({
    splits = wanted,
    read = function() return { executor() } end,
    locations = function(id) return { "executor_127.0.0.1_" .. id } end,
  })
  t.equal(source:map(tostring):collect(), wanted)
end)

t.test("URLs go through Hadoop's file systems, for input and output", function()
  local folder = t.path("in.csv", 'id;note\r\n1;"a\nb"\r\n2;c\r\n'):match("^(.*)/")
  local url = "file://" .. folder
  t.equal(cluster:csvFile(url .. "/*.csv", { splitSize = 7 }):collect(),
    { { id = "1", note = "a\nb" }, { id = "2", note = "c" } })
  cluster:range(1, 4, 1, 2):saveAsTextFile(url .. "/out", { compression = "gzip" })
  t.raises(function() cluster:range(1, 2):saveAsTextFile(url .. "/out") end, "already exists")
  t.equal(cluster:textFile(url .. "/out"):collect(), { "1", "2", "3", "4" })
  cluster:range(5, 6, 1, 2):saveAsTextFile(url .. "/out", { overwrite = true })
  cluster:range(1, 3, 1, 3):saveAsTextFile(url .. "/one.txt", { single = true })
  t.equal({ sc:textFile(url .. "/out"):collect(), t.read(folder .. "/one.txt") }, { { "5", "6" }, "1\n2\n3\n" })
  t.equal(t.shell("cd " .. folder .. "; ls -A . out"),
    ".:\nin.csv\none.txt\nout\n\nout:\n_SUCCESS\npart-00000\npart-00001\n")
  t.raises(function() cluster:textFile(url .. "/absent"):count() end, "absent")
  t.raises(function() cluster:textFile("nosuch://host/x"):count() end, "nosuch")
  t.raises(function() sc:textFile("nosuch://host/x"):count() end, "needs a Spark cluster")
end)

t.test("a checkpoint written on the cluster opens locally, and the reverse", function()
  local directory = t.path("checkpoints")
  local trace, calls = t.traced()
  local function sums(context) return keyed(context, 20):mapValues(trace):reduceByKey(add, 2):checkpoint("sums") end
  cluster:setCheckpointDir("file://" .. directory)
  sc:setCheckpointDir(directory)
  local wanted = sums(cluster):collect()
  t.equal({ sc:checkpointFile("sums"):collect(), sums(sc):collect(), sums(cluster):collect(), calls() },
    { wanted, wanted, wanted, 20 })
  sc:range(1, 3):checkpoint("numbers"):count()
  t.equal(cluster:checkpointFile("numbers"):checkpoint():collect(), { 1, 2, 3 })
  local function triple(rdd) return rdd:map(function(x) return x * 3 end) end
  t.equal(cluster:iterate("loop", 2, cluster:range(1, 2), triple):sum(), 27)
end)

t.test("killing a sparkl worker in mid-task leaves the answer and the accumulators right", function()
  local first, seen = once(), cluster:accumulator(0)
  local sums = cluster:range(1, 1000, 1, 4):map(function(i)
    seen:add(1)
    if i == 600 and first() then os.execute("kill -9 $PPID") end
    return i % 3, i
  end):reduceByKey(add, 2)
  t.equal({ sums:values():sum(), seen:value(), first() }, { 500500, 1000, false })
  t.raises(function() cluster:range(1, 1):foreach(function() os.execute("kill -SEGV $PPID") end) end, "signal 11")
end)

t.test("killing a Spark worker in mid-shuffle leaves the answer and the accumulators right", function()
  local first, mapped, reduced = once(), cluster:accumulator(0), cluster:accumulator(0)
  local trace, calls = t.traced()
  local kill = ("kill -9 -$(cat %s/worker-2.pid)"):format(CLUSTER)
  local counted = cluster:range(1, 8000, 1, 8):map(function(i)
    mapped:add(1)
    return i % 1000 == 0 and trace(i % 100) or i % 100, i
  end)
  local sums = counted:sortByKey(true, 4):cache():map(function(k, v) return k, v end):reduceByKey(add, 6)
  sums = sums:mapValues(function(sum)
    reduced:add(1)
    if first() then os.execute(kill) end
    return sum
  end)
  t.equal({ sums:values():sum(), mapped:value(), reduced:value(), first() }, { 8000 * 8001 // 2, 8000, 100, false })
  assert(calls() > 8, "no map task had to run again")
end)

cluster:stop()

t.test("Ctrl-C cancels the job, and a script's modules travel without their files", function()
  local folder = scripts.folder({ ["helper.lua"] = "return function(x) return -x end", ["job.lua"] = [[
    local negate = require("helper")
    print(sc:range(1, 2):map(function(x) os.remove("helper.lua") return negate(x) + require("late") end):sum())
    io.stdout:flush()
    sc:range(1, 1):foreach(function() io.open("looping", "w"):close() while true do end end)
  ]], ["late.lua"] = "return 10" })
  local output, _, status = folder:shell(([[
    (until [ -e looping ] || [ -e over ]; do sleep 0.1; done; kill -INT $(cat pid)) &
    sh -c 'echo $$ > pid; exec "$0" --master %s job.lua' $sparkl; status=$?; touch over; exit $status]]):format(MASTER))
  t.equal({ output, status }, { "17\n", 130 })
end)

t.test("a worker of another release is a clear error", function()
  local other = t.path("other-worker", [[#!/bin/sh
    printf '\031\0\0\0\5\0\0\0hello\14\0\0\0sparkl 0.0.0'; sleep 5]])
  os.execute("chmod +x " .. other)
  local options = { master = MASTER, ["sparkl.cluster.worker"] = other, ["spark.task.maxFailures"] = 1 }
  t.withContext(options, function(context)
    t.raises(function() context:range(1, 2):count() end, "is sparkl 0.0.0, but the driver is sparkl")
  end)
end)

t.finish()
