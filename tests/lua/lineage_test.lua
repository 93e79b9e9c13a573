--- What an RDD says about itself, and how long it lives.
local t = require("harness")

local function add(a, b) return a + b end
local function identity(...) return ... end

--- Text without the places in this file.
---@param text string
---@return string
local function placeless(text) return (text:gsub(" %[%d+%] at [^\n]-lineage_test.lua:%d+", "")) end

---@param path string
---@return boolean
local function exists(path) return os.execute("test -e " .. t.quote(path)) == true end

t.test("dependencies give the parents themselves", function()
  local parent = sc:range(1, 4):keyBy(identity)
  local children = { OneToOne = parent:keys(), Shuffle = parent:partitionBy(2), Narrow = parent:cartesian(parent) }
  for kind, child in pairs(children) do
    local dependency = child:dependencies()[1]
    t.equal({ dependency.kind, rawequal(dependency.rdd, parent) }, { kind, true })
  end
end)

t.test("a parent that the script has dropped can still be reached", function()
  local child = sc:range(1, 4):setName("numbers"):map(tostring)
  collectgarbage()
  local parent = child:dependencies()[1].rdd
  t.equal({ parent:name(), parent:sum() }, { "numbers", 10 })
end)

t.test("toDebugString shows stages, storage and shared parents", function()
  local keyed = sc:range(1, 4, 1, 2):keyBy(identity):cache()
  local rdd = keyed:union(keyed):partitionBy(3):values():setName("result")
  t.equal(placeless(rdd:toDebugString()), table.concat({
    "(3) result",
    " |  partitionBy",
    " +-(4) union",
    "    |  keyBy, cached (MEMORY_AND_DISK)",
    "    |  range",
    "    |  keyBy, cached (MEMORY_AND_DISK), as above",
  }, "\n"))
end)

t.test("explain lists stages in the order that they run, and each function", function()
  t.withContext({ jit = "off" }, function(sc)
    local sums = sc:range(1, 4, 1, 2):keyBy(identity):reduceByKey(add, 1)
    t.equal(placeless(sums:values():explain()):gsub(": interpreted[^\n]*", ": why"), table.concat({
      "Stage 1: ShuffleMap, 2 partitions",
      "  range",
      "  keyBy: why",
      "Stage 2: Result, 1 partition, after 1",
      "  reduceByKey: why",
      "  values",
    }, "\n"))
  end)
end)

t.test("explain has the stages that the job has", function()
  local keyed = sc:range(1, 4):keyBy(identity)
  local rdd = keyed:reduceByKey(add):join(keyed):values():zipWithIndex():sortByKey()
  rdd:count()
  t.equal(select(2, rdd:explain():gsub("Stage %d+:", "")), #sc:lastJob().stages)
end)

t.test("deep lineage and repeated parents are described in linear space", function()
  local rdd = sc:range(1, 2, 1, 1):keyBy(identity)
  local depth = t.long and 30000 or 1000
  for i = 1, depth do rdd = rdd:zip(rdd):partitionBy(i % 2 + 1) end
  assert(#rdd:toDebugString() < depth * 1000 and #rdd:explain() < depth * 1000)
end)

t.test("a dropped RDD is freed without the script's help", function()
  local function checkpointed()
    local rdd = sc:range(1, 10):checkpoint()
    rdd:count()
    return rdd:getCheckpointFile()
  end
  local folder, busy = checkpointed(), sc:range(1, 200000):map(tostring)
  for _ = 1, 2000 do
    if not exists(folder) then return end
    busy:count()
  end
  error("the checkpoint is still there")
end)

t.test("a checkpoint lets go of its old parents", function()
  local older = sc:range(1, 10):checkpoint()
  older:count()
  local folder, newer = older:getCheckpointFile(), older:map(tostring)
  older = nil ---@diagnostic disable-line: cast-local-type
  collectgarbage()
  t.equal({ older, exists(folder) }, { nil, true })
  newer:checkpoint():count()
  t.equal({ exists(folder), newer:count() }, { false, 10 })
end)

t.finish()
