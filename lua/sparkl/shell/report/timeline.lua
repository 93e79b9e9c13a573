--- What each worker did when. Past a few thousand tasks, neighbours that are too thin to see are merged.
local html = require("sparkl.shell.report.html")
local labels = require("sparkl.shell.report.labels")
local text = require("sparkl.text")

local MAX_SPANS = 4000
local WIDTH, LEFT, AXIS_HEIGHT = 1120, 64, 20

---@class sparkl.shell.Span
---@field stage integer
---@field from number
---@field to number
---@field tasks integer
---@field records integer
---@field partition integer of its first task
---@field failed boolean

---@class sparkl.shell.Timeline
---@field rows table<integer, sparkl.shell.Span[]> by worker
---@field count integer
---@field limit integer
---@field finish number
local Timeline = {}
Timeline.__index = Timeline

---@return sparkl.shell.Timeline
function Timeline.new() return setmetatable({ rows = {}, count = 0, limit = MAX_SPANS, finish = 0 }, Timeline) end

---@param spans sparkl.shell.Span[]
---@param grain number seconds
---@return sparkl.shell.Span[]
local function merged(spans, grain)
  table.sort(spans, function(a, b) return a.from < b.from end)
  local kept = {}
  for _, span in ipairs(spans) do
    local last = kept[#kept]
    if last and span.to - last.from < grain then
      if span.to - span.from > last.to - last.from then last.stage = span.stage end
      last.to, last.failed = math.max(last.to, span.to), last.failed or span.failed
      last.tasks, last.records = last.tasks + span.tasks, last.records + span.records
    else
      kept[#kept + 1] = span
    end
  end
  return kept
end

---@param stage integer
---@param from number
---@param attempt sparkl.AttemptReport
function Timeline:add(stage, from, attempt)
  local row, to = self.rows[attempt.worker] or {}, from + attempt.seconds
  row[#row + 1] = {
    stage = stage, from = from, to = to, tasks = 1,
    records = attempt.records, partition = attempt.partition, failed = attempt.failed,
  }
  self.rows[attempt.worker], self.count, self.finish = row, self.count + 1, math.max(self.finish, to)
  if self.count < self.limit then return end
  self.count = 0
  for worker, spans in pairs(self.rows) do
    self.rows[worker] = merged(spans, 2 * self.finish / WIDTH)
    self.count = self.count + #self.rows[worker]
  end
  self.limit = math.max(MAX_SPANS, 2 * self.count)
end

--- One, two or five times a power of ten, for about eight ticks.
---@param seconds number
---@return number
local function tickStep(seconds)
  local power = 10 ^ math.floor(math.log(seconds / 8, 10))
  for _, factor in ipairs({ 1, 2, 5 }) do
    if seconds / (power * factor) <= 10 then return power * factor end
  end
  return power * 10
end

---@param span sparkl.shell.Span
---@return string
local function tooltip(span)
  return ("stage %d, %s: %s, %s records%s"):format(
    span.stage,
    span.tasks == 1 and "partition " .. span.partition or span.tasks .. " tasks",
    text.duration(span.to - span.from),
    text.count(span.records),
    span.failed and ", failed" or ""
  )
end

---@param span sparkl.shell.Span
---@param scale number pixels for a second
---@param y integer
---@param rowHeight integer
---@return table
local function drawSpan(span, scale, y, rowHeight)
  local x, width = LEFT + span.from * scale, (span.to - span.from) * scale
  local isLabelled = width > 24 and rowHeight > 20
  return {
    html.rect({
      class = span.failed and "task failed" or "task " .. labels.colour(span.stage),
      x = x,
      y = y + 1,
      width = math.max(0.6, width > 4 and width - 1 or width),
      height = rowHeight - 3,
      html.title({ tooltip(span) }),
    }),
    isLabelled and html.text({ class = "number", x = x + 5, y = y + rowHeight // 2 + 4, span.stage }),
  }
end

---@param workers integer
---@param seconds number the length of the axis
---@return sparkl.shell.Markup
function Timeline:draw(workers, seconds)
  local rowHeight = workers <= 8 and 26 or 13
  local height, scale, step = workers * rowHeight, (WIDTH - LEFT) / seconds, tickStep(seconds)
  local svg = { id = "timeline", viewBox = ("0 0 %d %d"):format(WIDTH, height + AXIS_HEIGHT) }
  for tick = 0, seconds * 0.97, step do
    local x = LEFT + tick * scale
    local label = seconds < 1 and ("%g ms"):format(tick * 1000) or ("%g s"):format(tick)
    svg[#svg + 1] = {
      html.line({ class = "grid", x1 = x, x2 = x, y1 = 0, y2 = height + 4 }),
      html.text({ class = "dim middle", x = x, y = height + 16, label }),
    }
  end
  for worker = 1, workers do
    local y = (worker - 1) * rowHeight
    svg[#svg + 1] = html.text({ class = "dim", x = 0, y = y + rowHeight // 2 + 3, "worker " .. worker })
    for _, span in ipairs(self.rows[worker] or {}) do svg[#svg + 1] = drawSpan(span, scale, y, rowHeight) end
  end
  return html.svg(svg)
end

return Timeline
