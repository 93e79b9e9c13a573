--- The report as one HTML page, with no script and nothing to fetch.
local findings = require("sparkl.shell.report.findings")
local graph = require("sparkl.shell.report.graph")
local html = require("sparkl.shell.report.html")
local labels = require("sparkl.shell.report.labels")
local style = require("sparkl.shell.report.style")
local text = require("sparkl.text")

local OPEN_ACTIONS = 3 -- the slowest few are drawn unfolded
local POLICY = "default-src 'none'; style-src 'unsafe-inline'"
local LEGEND = { "Arrows are shuffles. Functions in ", html.span({ class = "warning", "orange" }), " are interpreted." }
local NOTHING = html.span({ class = "dim", "–" })

---@param recorder sparkl.shell.Recorder
---@param field string
---@return number
local function total(recorder, field)
  local sum = 0
  for _, stage in ipairs(recorder.stages) do sum = sum + stage[field] end
  return sum
end

---@param value any
---@param caption string
---@return sparkl.shell.Markup
local function tile(value, caption) return html.div({ html.b({ value }), html.span({ class = "dim", caption }) }) end

---@param recorder sparkl.shell.Recorder
---@return table
local function summary(recorder)
  local settings, calls = recorder.settings, total(recorder, "functionRecords")
  local seconds = recorder.interactive and recorder.jobSeconds or recorder.seconds
  local status = recorder.failure and "failed" or "succeeded"
  return {
    html.header({
      html.h1({ text.cut(text.printable(recorder.title), 200) }),
      html.span({ class = "status " .. status, status }),
    }),
    html.p({
      class = "dim",
      ("sparkl %s · %s · %s of memory · %s"):format(recorder.host.version, labels.counted(settings.workers, "worker"),
        text.bytes(settings.memory), os.date("!%Y-%m-%d %H:%M UTC")),
    }),
    recorder.failure and html.pre({ id = "failure", recorder.failure }) or false,
    html.div({
      class = "tiles",
      tile(text.duration(seconds), recorder.interactive and "in jobs" or "in all"),
      tile(text.count(total(recorder, "finished")), "tasks in " .. labels.counted(recorder.jobCount, "job")),
      tile(text.bytes(total(recorder, "inputBytes")), "read"),
      tile(labels.percent(total(recorder, "busySeconds"), seconds * settings.workers), "of workers' time busy"),
      tile(calls > 0 and labels.percent(total(recorder, "compiledRecords"), calls) or NOTHING, "of calls compiled"),
      tile(text.bytes(total(recorder, "spilledBytes")), "spilled"),
    }),
  }
end

---@param content any
---@param isWarning boolean
---@return sparkl.shell.Markup
local function flagged(content, isWarning) return html.span({ class = isWarning and "warning", content }) end

---@param amount number
---@param format fun(amount: number): string
---@return string|false
local function unlessZero(amount, format) return amount > 0 and format(amount) end

--- Each column's title, its explanation, and its cell for a stage; false leaves the cell empty.
---@type { [1]: string, [2]: string, [3]: fun(stage: sparkl.shell.StageTotals): any }[]
local COLUMNS = {
  { "Runs", "How often this stage of the script ran", function(stage) return stage.runs end },
  { "Tasks", "Finished tasks, and failed attempts", function(stage)
    return { stage.finished, stage.failed > 0 and flagged((" +%d failed"):format(stage.failed), true) }
  end },
  { "Records", "Read from files, shuffles, caches and checkpoints", function(stage)
    local skipped = stage.skippedRecords > 0 and flagged((" +%d bad"):format(stage.skippedRecords), true)
    return { text.count(stage.records), skipped }
  end },
  { "In", "Bytes read", function(stage) return unlessZero(stage.inputBytes, text.bytes) end },
  { "Out", "Bytes written to a shuffle, a result or a file", function(stage)
    return unlessZero(stage.outputBytes, text.bytes)
  end },
  { "Spill", "Bytes that did not fit in memory", function(stage)
    return stage.spilledBytes > 0 and flagged(text.bytes(stage.spilledBytes), true)
  end },
  { "Compiled", "The share of calls that ran as native code", function(stage)
    return stage.functionRecords > 0 and labels.percent(stage.compiledRecords, stage.functionRecords)
  end },
  { "Skew", "The slowest task's time over the mean", function(stage)
    return stage.mostTasks > 1 and stage.meanSeconds > 0 and ("%.1f×"):format(stage.slowestSeconds / stage.meanSeconds)
  end },
  { "Local", "The share of tasks that ran where they preferred", function(stage)
    return stage.preferring > 0 and labels.percent(stage.placed, stage.preferring)
  end },
  { "Cache", "Partitions found in the cache, of those looked for", function(stage)
    local lookups = stage.cacheHits + stage.cacheMisses
    return lookups > 0 and ("%d/%d"):format(stage.cacheHits, lookups)
  end },
  { "Checkpoint", "Partitions read from and written to checkpoints", function(stage)
    local uses = {}
    if stage.checkpointReads > 0 then uses[1] = stage.checkpointReads .. " read" end
    if stage.checkpointWrites > 0 then uses[#uses + 1] = stage.checkpointWrites .. " written" end
    return uses[1] ~= nil and table.concat(uses, ", ")
  end },
}

---@param recorder sparkl.shell.Recorder
---@return sparkl.shell.Markup
local function stageTable(recorder)
  local head = { html.th({ class = "left", "Stage" }), html.th({ class = "left", colspan = 2, "Time" }) }
  for _, column in ipairs(COLUMNS) do head[#head + 1] = html.th({ title = column[2], column[1] }) end
  local rows, longest = { id = "stages", html.tr(head) }, 1e-9
  for _, stage in ipairs(recorder.stages) do longest = math.max(longest, stage.seconds) end
  for _, stage in ipairs(recorder.stages) do
    local width = ("width:%.1f%%"):format(100 * stage.seconds / longest)
    local row = {
      html.td({ class = "left", labels.stage(stage) }),
      html.td({ text.duration(stage.seconds) }),
      html.td({ class = "bar", html.div({ class = labels.colour(stage.number), style = width }) }),
    }
    for _, column in ipairs(COLUMNS) do row[#row + 1] = html.td({ column[3](stage) or NOTHING }) end
    rows[#rows + 1] = html.tr(row)
  end
  return html.div({ class = "scroll", html.table(rows) })
end

---@param recorder sparkl.shell.Recorder
---@return table
local function actions(recorder)
  local slowest = table.move(recorder.actions, 1, #recorder.actions, 1, {})
  table.sort(slowest, function(a, b) return a.seconds > b.seconds end)
  local leastOpen, sections = slowest[math.min(OPEN_ACTIONS, #slowest)].seconds, {}
  for i, action in ipairs(recorder.actions) do
    local job = action.shown
    local runs = action.runs > 1
      and (" in %d runs, of which this %s"):format(action.runs, job.error and "one" or "is the slowest")
    local outcome = job.error and flagged(" failed", true)
    sections[i] = html.details({
      open = (job.error or action.seconds >= leastOpen) and "",
      html.summary({ labels.operation(job), " ", text.duration(action.seconds), runs, outcome }),
      job.error and job.error ~= recorder.failure and html.pre({ job.error }) or false,
      graph(job, recorder),
    })
  end
  return sections
end

---@param recorder sparkl.shell.Recorder
---@return sparkl.shell.Markup
local function functionTable(recorder)
  local rows = { id = "functions" }
  for i, known in ipairs(recorder.functions) do
    rows[i] = html.tr({
      html.td({ class = "left", labels.operation(known) }),
      html.td({ class = "prose", flagged(known.verdict, known.verdict ~= "compiles") }),
    })
  end
  return html.table(rows)
end

---@param title string
---@param content any
---@return sparkl.shell.Markup
local function section(title, content) return html.section({ html.h2({ title }), content }) end

---@param recorder sparkl.shell.Recorder
---@return table
local function body(recorder)
  local notes = recorder.messages[1] and section("Notes", html.pre({ table.concat(recorder.messages, "\n") })) or false
  if recorder.jobCount == 0 then return { summary(recorder), section("Jobs", "The script ran no job."), notes } end
  return {
    summary(recorder),
    section("What slowed it down", findings(recorder)),
    section("Timeline", recorder.timeline:draw(recorder.settings.workers, recorder.seconds)),
    section("Stages", stageTable(recorder)),
    section("Jobs", { actions(recorder), html.p({ class = "dim", LEGEND }) }),
    recorder.functions[1] and section("Functions", functionTable(recorder)) or false,
    notes,
  }
end

---@param recorder sparkl.shell.Recorder
---@return string
return function(recorder)
  local head = html.head({
    html.meta({ charset = "utf-8" }),
    html.meta({ ["http-equiv"] = "Content-Security-Policy", content = POLICY }),
    html.meta({ name = "viewport", content = "width=device-width, initial-scale=1" }),
    html.title({ "sparkl: ", recorder.title }),
    html.style({ html.trusted(style) }),
  })
  return "<!DOCTYPE html>\n" .. html.html({ lang = "en", head, html.body(body(recorder)) }).source .. "\n"
end
