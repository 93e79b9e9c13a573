--- Gathers what --report shows. Jobs and stages are added up by the line that defines them, so a loop of a
--- million jobs takes no more memory than one round.
local core = require("sparkl.core")
local Timeline = require("sparkl.shell.report.timeline")

local MAX_MESSAGES = 100
local SUMMED = {
  "seconds", "finished", "records", "functionRecords", "compiledRecords", "skippedRecords", "inputBytes",
  "outputBytes", "spilledBytes", "cacheHits", "cacheMisses", "checkpointReads", "checkpointWrites",
}

--- All the runs of one stage of the script.
---@class sparkl.shell.StageTotals: sparkl.Metrics
---@field number integer in the order of first runs
---@field name string
---@field site string
---@field rdds { name: string, site: string }[]
---@field runs integer
---@field finished integer tasks
---@field failed integer attempts
---@field preferring integer attempts that had a preferred location
---@field placed integer those of them that ran there
---@field busySeconds number of all tasks
---@field slowestSeconds number the sum of each run's slowest task
---@field meanSeconds number the sum of each run's mean task
---@field mostTasks integer in one run

--- All the runs of one action of the script.
---@class sparkl.shell.Action
---@field runs integer
---@field seconds number
---@field shown sparkl.JobReport the run that failed, or else the slowest

---@class sparkl.shell.Function
---@field name string
---@field site string
---@field verdict string "compiles", or why it does not

--- Files that one line of the script reads.
---@class sparkl.shell.Source
---@field name string
---@field site string
---@field id integer of the latest RDD that the line defined
---@field bytes integer in the fullest read of that RDD
---@field reads integer one, and one more for each time that the same RDD was read again
---@field seconds number

--- A list that can also be looked up by key.
---@class sparkl.shell.Index<T>: { [integer]: T, byKey: table<string, T> }

---@class sparkl.shell.Recorder
---@field host sparkl.shell.Host
---@field path string
---@field title string
---@field interactive boolean
---@field settings sparkl.Settings
---@field started number
---@field seconds number of the whole session, once it has ended
---@field jobSeconds number
---@field stageSeconds number during which some stage was running
---@field jobCount integer
---@field failure? string
---@field stages sparkl.shell.Index<sparkl.shell.StageTotals>
---@field actions sparkl.shell.Index<sparkl.shell.Action>
---@field functions sparkl.shell.Index<sparkl.shell.Function>
---@field sources sparkl.shell.Index<sparkl.shell.Source>
---@field messages string[]
---@field timeline sparkl.shell.Timeline
---@field latest? { job: sparkl.JobReport, start: number } not yet added up: its action may run more jobs
local Recorder = {}
Recorder.__index = Recorder

---@param item { name: string, site: string }
---@return string
local function keyOf(item) return item.name .. "\0" .. item.site end

--- Stages are the same if the same calls made them, however often a loop repeated each.
---@param stage sparkl.StageReport
---@return string
local function stageKey(stage)
  local keys, seen = { keyOf(stage) }, {}
  for _, rdd in ipairs(stage.rdds) do
    local key = keyOf(rdd)
    if not seen[key] then keys[#keys + 1], seen[key] = key, true end
  end
  return table.concat(keys, "\0")
end

---@generic T
---@param index sparkl.shell.Index<T>
---@param key string
---@param item T
---@return T
local function add(index, key, item)
  index[#index + 1], index.byKey[key] = item, item
  return item
end

--- The compiler is asked about a function when its RDD is defined, because a job's report outlives its RDDs.
function Recorder:watchDefinitions()
  local define, asked = core.rdd, {}
  rawset(core, "rdd", function(...)
    local rdd = define(...)
    local info = core.info(rdd)
    local key = keyOf(info)
    if (asked[key .. info.kind] or 0) < 4 then -- one call may define several RDDs
      asked[key .. info.kind] = (asked[key .. info.kind] or 0) + 1
      for _, verdict in ipairs(core.explain(rdd)) do
        local known = self.functions.byKey[key] or add(self.functions, key, { name = info.name, site = info.site })
        if (known.verdict or "compiles") == "compiles" then known.verdict = verdict end
      end
    end
    return rdd
  end)
end

--- Fails before the job rather than after it. `--report job.lua` is a slip, and must not cost the script.
---@param path string
---@return string? problem
local function checkPath(path)
  local file <close>, problem = io.open(path, "a")
  if not file then return "cannot write the report: " .. problem end
  if (file:seek("end") or 0) > 0 and not path:lower():find("%.html?$") then
    return ("--report would overwrite %s, which is not an .html file"):format(path)
  end
end

---@param host sparkl.shell.Host
---@param command sparkl.shell.Command
---@param sc sparkl.Context
---@return sparkl.shell.Recorder? recorder
---@return string? problem
function Recorder.open(host, command, sc)
  local problem = checkPath(command.report)
  if problem then return nil, problem end
  local self = setmetatable({
    host = host,
    path = command.report,
    title = command.script and table.concat(command.arg, " ", 0) or command.chunks[1] or "REPL session",
    interactive = command.interactive or not command.script and not command.chunks[1],
    settings = core.settings(sc),
    started = host.clock(),
    jobSeconds = 0,
    stageSeconds = 0,
    jobCount = 0,
    stages = { byKey = {} },
    actions = { byKey = {} },
    functions = { byKey = {} },
    sources = { byKey = {} },
    messages = {},
    timeline = Timeline.new(),
  }, Recorder)
  self:watchDefinitions()
  return self
end

---@param stage sparkl.StageReport
---@return sparkl.shell.StageTotals? totals nil if it never ran
function Recorder:totalsOf(stage) return self.stages.byKey[stageKey(stage)] end

---@param item { name: string, site: string }
---@return sparkl.shell.Function?
function Recorder:functionOf(item) return self.functions.byKey[keyOf(item)] end

---@param stage sparkl.StageReport
---@param number integer
---@return sparkl.shell.StageTotals
local function newTotals(stage, number)
  local totals = { number = number, name = stage.name, site = stage.site, rdds = stage.rdds, runs = 0, failed = 0,
    preferring = 0, placed = 0, busySeconds = 0, slowestSeconds = 0, meanSeconds = 0, mostTasks = 0 }
  for _, field in ipairs(SUMMED) do totals[field] = 0 end
  return totals
end

---@param stage sparkl.StageReport
---@param jobStart number
function Recorder:addStage(stage, jobStart)
  local totals = self:totalsOf(stage) or add(self.stages, stageKey(stage), newTotals(stage, #self.stages + 1))
  for _, field in ipairs(SUMMED) do totals[field] = totals[field] + stage[field] end
  local busy, slowest = 0, 0
  for _, attempt in ipairs(stage.attempts) do
    busy, slowest = busy + attempt.seconds, math.max(slowest, attempt.seconds)
    if attempt.failed then totals.failed = totals.failed + 1 end
    if attempt.ranWherePreferred ~= nil then totals.preferring = totals.preferring + 1 end
    if attempt.ranWherePreferred then totals.placed = totals.placed + 1 end
    self.timeline:add(totals.number, jobStart + attempt.started, attempt)
  end
  self:addRead(stage)
  totals.runs, totals.mostTasks = totals.runs + 1, math.max(totals.mostTasks, stage.tasks)
  totals.busySeconds, totals.slowestSeconds = totals.busySeconds + busy, totals.slowestSeconds + slowest
  totals.meanSeconds = totals.meanSeconds + busy / #stage.attempts
end

---@param stage sparkl.StageReport
function Recorder:addRead(stage)
  local rdd = stage.rdds[1]
  if not rdd or not rdd.name:find("Files?$") or stage.inputBytes == 0 or stage.cacheHits > 0 then return end
  local source = self.sources.byKey[keyOf(rdd)]
    or add(self.sources, keyOf(rdd), { name = rdd.name, site = rdd.site, reads = 1, seconds = 0, bytes = 0 })
  if source.id == rdd.id and stage.inputBytes == source.bytes then source.reads = source.reads + 1 end
  if source.id ~= rdd.id or stage.inputBytes > source.bytes then source.id, source.bytes = rdd.id, stage.inputBytes end
  source.seconds = source.seconds + stage.seconds
end

--- Stages may overlap.
---@param stages sparkl.StageReport[]
---@return number seconds
local function covered(stages)
  local ordered, seconds, reached = table.move(stages, 1, #stages, 1, {}), 0, 0
  table.sort(ordered, function(a, b) return a.started < b.started end)
  for _, stage in ipairs(ordered) do
    local ended = math.max(reached, stage.started + stage.seconds)
    seconds, reached = seconds + ended - math.max(reached, stage.started), ended
  end
  return seconds
end

function Recorder:addLatest()
  if not self.latest then return end
  local job = self.latest.job
  for _, stage in ipairs(job.stages) do
    if stage.attempts[1] then self:addStage(stage, self.latest.start) end
  end
  local action = self.actions.byKey[keyOf(job)] or add(self.actions, keyOf(job), { runs = 0, seconds = 0, shown = job })
  action.runs, action.seconds = action.runs + 1, action.seconds + job.seconds
  if job.error or not action.shown.error and job.seconds > action.shown.seconds then action.shown = job end
  self.stageSeconds = self.stageSeconds + covered(job.stages)
  self.jobCount, self.jobSeconds, self.latest = self.jobCount + 1, self.jobSeconds + job.seconds, nil
end

---@param job sparkl.JobReport that has ended
function Recorder:addJob(job)
  if self.latest and self.latest.job.id ~= job.id then self:addLatest() end
  self.latest = { job = job, start = self.host.clock() - self.started - job.seconds }
end

---@param message string
function Recorder:addMessage(message)
  if #self.messages < MAX_MESSAGES then self.messages[#self.messages + 1] = message end
end

---@param failure string? why the script failed
---@return string? problem
function Recorder:save(failure)
  self:addLatest()
  self.failure, self.seconds = failure, self.host.clock() - self.started
  local page = require("sparkl.shell.report.page")(self)
  local file <close>, problem = io.open(self.path, "wb")
  if file then problem = select(2, file:write(page)) or select(2, file:flush()) end
  return problem and "cannot write the report: " .. problem
end

return Recorder
