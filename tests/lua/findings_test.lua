-- What the report concludes from a run. The jobs are made up, so that no result depends on a clock.
local Recorder = require("sparkl.shell.report.recorder")
local t = require("harness")

local METRICS = {
  "records", "functionRecords", "compiledRecords", "skippedRecords", "inputBytes", "outputBytes", "spilledBytes",
  "cacheHits", "cacheMisses", "checkpointReads", "checkpointWrites",
}

--- A stage whose tasks take these times, each on the first of two workers to be free.
---@param taskSeconds number[]
---@param fields? table
---@return table
local function stageOf(taskSeconds, fields)
  local stage = { id = 1, name = "count", site = "job.lua:9", started = 0, parents = {}, rdds = {}, attempts = {} }
  for _, name in ipairs(METRICS) do stage[name] = 0 end
  local free = { 0, 0 }
  for i, seconds in ipairs(taskSeconds) do
    local worker = free[1] <= free[2] and 1 or 2
    stage.attempts[i] = { partition = i, worker = worker, started = free[worker], seconds = seconds, records = 1 }
    free[worker] = free[worker] + seconds
  end
  stage.tasks, stage.finished, stage.seconds = #taskSeconds, #taskSeconds, math.max(free[1], free[2])
  for name, value in pairs(fields or {}) do stage[name] = value end
  return stage
end

--- The page for a script that runs each stage as a job, and then works on for `pause` seconds.
---@param stages table[]
---@param pause? number
---@return string
local function pageOf(stages, pause)
  local now, path = 0, t.path("report.html")
  local host = { version = "0", clock = function() return now end }
  local recorder = assert(Recorder.open(host, { report = path, chunks = { "" } }, sc))
  recorder.settings.workers = 2
  for id, stage in ipairs(stages) do
    now = now + stage.seconds
    recorder:addJob({ id = id, name = "count", site = "job.lua:9", seconds = stage.seconds, stages = { stage } })
  end
  now = now + (pause or 0)
  t.equal(recorder:save(), nil)
  local file <close> = assert(io.open(path))
  return file:read("a")
end

---@param page string
---@return string[]
local function causesIn(page)
  local causes = {}
  for cause in page:gmatch('class="cause">(.-)<') do causes[#causes + 1] = cause end
  return causes
end

t.test("a balanced, compiled run has no finding", function()
  t.equal(causesIn(pageOf({ stageOf({ 1, 1.1, 1, 1 }, { functionRecords = 100, compiledRecords = 97 }) }, 0.01)), {})
end)

t.test("idle workers are put down to too few tasks, to skew or to the script", function()
  t.equal(causesIn(pageOf({ stageOf({ 4 }) })), { "It had 1 task for 2 workers." })
  t.equal(causesIn(pageOf({ stageOf({ 9, 1, 1, 1 }) })),
    { "Its slowest task took 3.0× the mean, while other workers waited." })
  t.equal(causesIn(pageOf({ stageOf({ 1, 1 }) }, 3)), { "No stage was running for 3.0 s." })
end)

t.test("the costliest cause comes first", function()
  local stage = stageOf({ 2, 2, 2, 2 }, { functionRecords = 100, compiledRecords = 10, spilledBytes = 3 << 20 })
  stage.attempts[1].failed, stage.tasks, stage.finished = true, 3, 3
  t.equal(causesIn(pageOf({ stage })),
    { "90% of its calls ran in the interpreter.", "It spilled 3.0 MiB to disk.", "1 attempt failed." })
end)

t.test("input counts as read again only if the same RDD read all of it", function()
  local function reading(id, bytes)
    return stageOf({ 1, 1 }, { inputBytes = bytes, rdds = { { id = id, name = "textFile", site = "job.lua:1" } } })
  end
  t.equal(causesIn(pageOf({ reading(1, 50), reading(1, 50) })), { "The same input was read 2 times." })
  t.equal(causesIn(pageOf({ reading(1, 5), reading(1, 50), reading(2, 50) })), {})
end)

t.test("a long loop makes one row, and a timeline of bounded size that loses no task", function()
  local stages = {}
  for i = 1, 2000 do stages[i] = stageOf({ 1, 1, 1, 1, 1, 1 }) end
  local page, spans, tasks = pageOf(stages), 0, 0
  for merged in page:gmatch("<title>stage 1, (%d*)") do spans, tasks = spans + 1, tasks + (tonumber(merged) or 1) end
  t.equal(tasks, 12000)
  assert(spans < 5000, spans)
  t.equal(select(2, page:gsub('<td class="bar">', "")), 1)
end)

t.finish()
