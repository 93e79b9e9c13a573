--- A job's stages as boxes, each to the right of the stages that it reads.
local html = require("sparkl.shell.report.html")
local labels = require("sparkl.shell.report.labels")
local text = require("sparkl.text")

local BOX_WIDTH, GAP_X, GAP_Y = 196, 35, 14
local HEADER, LINE, PADDING = 26, 17, 10
local MAX_OPERATIONS, MAX_STAGES = 8, 200
local LINE_COLUMNS = 29

---@class sparkl.shell.Box
---@field stage sparkl.StageReport
---@field operations { name: string, site: string, cached: boolean?, checkpointed: boolean? }[]
---@field column integer
---@field x number
---@field y number
---@field height number

--- One for each of the script's calls, however many RDDs it defined, and then the call that ends the stage.
---@param stage sparkl.StageReport
---@return table[]
local function operationsOf(stage)
  local operations = {}
  for i = 1, #stage.rdds + 1 do
    local rdd, last = stage.rdds[i] or stage, operations[#operations]
    if not last or last.name ~= rdd.name or last.site ~= rdd.site then
      last = { name = rdd.name, site = rdd.site }
      operations[#operations + 1] = last
    end
    last.cached, last.checkpointed = last.cached or rdd.cached, last.checkpointed or rdd.checkpointed
  end
  if #operations <= MAX_OPERATIONS then return operations end
  local shown = { operations[1], { name = ("… %d more"):format(#operations - MAX_OPERATIONS + 1), site = "" } }
  return table.move(operations, #operations - MAX_OPERATIONS + 3, #operations, 3, shown)
end

---@param stages sparkl.StageReport[] parents first
---@return sparkl.shell.Box[] boxes
---@return table<integer, sparkl.shell.Box> byId
local function layOut(stages)
  local boxes, byId, bottoms = {}, {}, {}
  for i = math.max(1, #stages - MAX_STAGES + 1), #stages do
    local box = { stage = stages[i], operations = operationsOf(stages[i]), column = 0 }
    for _, id in ipairs(box.stage.parents) do
      if byId[id] then box.column = math.max(box.column, byId[id].column + 1) end
    end
    box.x, box.y = 1 + box.column * (BOX_WIDTH + GAP_X), bottoms[box.column] or 1
    box.height = HEADER + (#box.operations + 1) * LINE + PADDING + 4
    bottoms[box.column] = box.y + box.height + GAP_Y
    boxes[#boxes + 1], byId[box.stage.id] = box, box
  end
  return boxes, byId
end

--- An edge that skips columns runs below their boxes.
---@param from sparkl.shell.Box
---@param to sparkl.shell.Box
---@param below number
---@return sparkl.shell.Markup
local function edge(from, to, below)
  local x, y, endY = from.x + BOX_WIDTH, from.y + from.height / 2, to.y + to.height / 2
  local run = GAP_X - 8
  local function bend(rise) return ("c%g 0 %g %g %g %g"):format(run / 2, run / 2, rise, run, rise) end
  local route = to.column == from.column + 1 and bend(endY - y)
    or bend(below - y) .. ("H%g"):format(to.x - GAP_X) .. bend(endY - below)
  return html.path({ class = "edge", d = ("M%g %g%sh7m-5 -4l5 4l-5 4"):format(x, y, route) })
end

---@param stage sparkl.StageReport
---@return string
local function footer(stage)
  if not stage.attempts[1] then return stage.tasks == 0 and "skipped: done earlier" or "not started" end
  return ("%s · %s records"):format(labels.counted(stage.tasks, "task"), text.count(stage.records))
end

---@param operation table
---@param recorder sparkl.shell.Recorder
---@param x number
---@param y number
---@return table
local function operationLine(operation, recorder, x, y)
  local known = recorder:functionOf(operation)
  local isSlow = known and known.verdict ~= "compiles"
  local name = operation.name .. (operation.checkpointed and " · checkpoint" or operation.cached and " · cached" or "")
  local line = operation.site:match(":%d+$") or ""
  return {
    html.text({
      class = isSlow and "warning", x = x + PADDING, y = y,
      text.cut(text.printable(name), LINE_COLUMNS - #line - 1),
      html.title({ name, " at ", operation.site, known and ": " .. known.verdict or "" }),
    }),
    html.text({ class = "dim end", x = x + BOX_WIDTH - PADDING, y = y, line }),
  }
end

---@param box sparkl.shell.Box
---@param recorder sparkl.shell.Recorder
---@return sparkl.shell.Markup
local function drawBox(box, recorder)
  local stage, x, y = box.stage, box.x, box.y
  local totals, ran = recorder:totalsOf(stage), stage.attempts[1] ~= nil
  local group = {
    class = "stage " .. (ran and totals and labels.colour(totals.number) or "skipped"),
    html.rect({ class = "box", x = x, y = y, width = BOX_WIDTH, height = box.height, rx = 5 }),
    html.rect({ class = "head", x = x, y = y, width = BOX_WIDTH, height = HEADER, rx = 5 }),
    html.text({ class = "strong", x = x + PADDING, y = y + 17, totals and "Stage " .. totals.number or "Stage" }),
    ran and html.text({ class = "strong end", x = x + BOX_WIDTH - PADDING, y = y + 17, text.duration(stage.seconds) }),
    html.text({ class = "dim", x = x + PADDING, y = y + box.height - PADDING + 1, footer(stage) }),
  }
  for i, operation in ipairs(box.operations) do
    group[#group + 1] = operationLine(operation, recorder, x, y + HEADER + i * LINE)
  end
  return html.g(group)
end

---@param job sparkl.JobReport
---@param recorder sparkl.shell.Recorder
---@return table
return function(job, recorder)
  local boxes, byId = layOut(job.stages)
  local svg, width, height = { class = "graph" }, 0, 0
  for _, box in ipairs(boxes) do
    width, height = math.max(width, box.x + BOX_WIDTH), math.max(height, box.y + box.height)
  end
  for _, box in ipairs(boxes) do
    for _, id in ipairs(box.stage.parents) do svg[#svg + 1] = byId[id] and edge(byId[id], box, height + 7) or false end
    svg[#svg + 1] = drawBox(box, recorder)
  end
  svg.width, svg.height = width + 1, height + 10
  local omitted = #job.stages - #boxes
  return {
    omitted > 0 and html.p({ class = "dim", ("The first %s are left out."):format(labels.counted(omitted, "stage")) }),
    html.div({ class = "scroll", html.svg(svg) }),
  }
end
