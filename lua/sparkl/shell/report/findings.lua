--- Why a run took as long as it did: the causes that its figures show, costliest first.
local html = require("sparkl.shell.report.html")
local labels = require("sparkl.shell.report.labels")
local text = require("sparkl.text")

local MAX_FINDINGS = 5
local LEAST_SECONDS, LEAST_SHARE = 0.05, 0.05 -- a smaller cost is not worth a reader's attention

---@class sparkl.shell.Finding
---@field seconds number roughly what it cost; used only for ranking
---@field cause string
---@field advice any markup or text
---@field stage? sparkl.shell.StageTotals

---@alias sparkl.shell.Rule fun(stage: sparkl.shell.StageTotals, recorder: sparkl.shell.Recorder): sparkl.shell.Finding?

---@param stage sparkl.shell.StageTotals
---@param recorder sparkl.shell.Recorder
---@return table? advice
local function whyInterpreted(stage, recorder)
  if recorder.settings.jit == "off" then return { "The compiler is off: drop --jit off." } end
  for i = 1, #stage.rdds + 1 do
    local known = recorder:functionOf(stage.rdds[i] or stage)
    if known and known.verdict ~= "compiles" then
      return { labels.operation(known), " ", (known.verdict:gsub("^interpreted", "does not compile")), "." }
    end
  end
end

---@type sparkl.shell.Rule
local function interpreted(stage, recorder)
  local records = stage.functionRecords - stage.compiledRecords
  if records * 5 <= stage.functionRecords then return nil end
  local advice = whyInterpreted(stage, recorder)
  if not advice and stage.seconds / stage.runs < 0.2 then return nil end -- it ended before compiling could pay
  return {
    seconds = stage.seconds * records / stage.functionRecords,
    cause = labels.percent(records, stage.functionRecords) .. " of its calls ran in the interpreter.",
    advice = advice or "Its functions compile, but declined these records: look for types that vary.",
  }
end

---@type sparkl.shell.Rule
local function idle(stage, recorder)
  local workers = recorder.settings.workers
  local seconds = stage.seconds - stage.busySeconds / workers
  if stage.mostTasks < workers then
    return {
      seconds = seconds,
      cause = ("It had %s for %d workers."):format(labels.counted(stage.mostTasks, "task"), workers),
      advice = "Give it more partitions. A compressed file is read by one task: repartition after reading it.",
    }
  elseif stage.slowestSeconds >= 1.2 * stage.meanSeconds and seconds <= stage.slowestSeconds then
    local skew = stage.slowestSeconds / stage.meanSeconds
    return {
      seconds = seconds,
      cause = ("Its slowest task took %.1f× the mean, while other workers waited."):format(skew),
      advice = "Look for a very common key, or one large file.",
    }
  end
end

---@type sparkl.shell.Rule
local function spilled(stage)
  if stage.spilledBytes == 0 then return nil end
  return {
    seconds = stage.seconds / 2,
    cause = ("It spilled %s to disk."):format(text.bytes(stage.spilledBytes)),
    advice = "Raise --memory, or combine records sooner, as reduceByKey does and groupByKey does not.",
  }
end

---@type sparkl.shell.Rule
local function retried(stage)
  if stage.failed == 0 or stage.finished < stage.mostTasks then return nil end
  return {
    seconds = stage.seconds * stage.failed / (stage.failed + stage.finished),
    cause = labels.counted(stage.failed, "attempt") .. " failed.",
    advice = "Their work was done again.",
  }
end

--- Input that several stages, or several runs of one, read from its files.
---@param recorder sparkl.shell.Recorder
---@param findings sparkl.shell.Finding[]
local function addRereading(recorder, findings)
  for _, source in ipairs(recorder.sources) do
    if source.reads > 1 then
      findings[#findings + 1] = {
        seconds = source.seconds * (source.reads - 1) / source.reads,
        cause = ("The same input was read %d times."):format(source.reads),
        advice = { "Call cache() on what is made from ", labels.operation(source), "." },
      }
    end
  end
end

---@param recorder sparkl.shell.Recorder
---@return sparkl.shell.Finding[]
local function find(recorder)
  local findings = {}
  for _, stage in ipairs(recorder.stages) do
    for _, rule in ipairs({ interpreted, idle, spilled, retried }) do
      local finding = rule(stage, recorder)
      if finding then findings[#findings + 1], finding.stage = finding, stage end
    end
  end
  addRereading(recorder, findings)
  local between = (recorder.interactive and recorder.jobSeconds or recorder.seconds) - recorder.stageSeconds
  findings[#findings + 1] = {
    seconds = between,
    cause = ("No stage was running for %s."):format(text.duration(between)),
    advice = "That is the script's own code, or waiting for checkpoints and saved files to reach the disk.",
  }
  table.sort(findings, function(a, b) return a.seconds > b.seconds end)
  return findings
end

---@param recorder sparkl.shell.Recorder
---@return sparkl.shell.Markup
return function(recorder)
  local least = math.max(LEAST_SECONDS, LEAST_SHARE * recorder.jobSeconds)
  local list = { id = "findings" }
  for i, finding in ipairs(find(recorder)) do
    if i > MAX_FINDINGS or finding.seconds < least then break end
    list[i] = html.li({
      html.div({ finding.stage and labels.stage(finding.stage) or html.b({ "The script" }) }),
      html.div({ html.div({ class = "cause", finding.cause }), " ", finding.advice }),
    })
  end
  if list[1] then return html.ul(list) end
  return html.p({ id = "findings", "Nothing stands out. The stages below show where the time went." })
end
