--- A bar for each running stage, on standard error.
---
--- The cursor waits on an empty line above the bars, and only what is below it is ever erased, so nothing
--- that a script or a task prints is lost.
local draw = require("sparkl.draw")
local text = require("sparkl.text")

local QUIET_SECONDS = 0.5
local MAX_BARS, MAX_BAR_COLUMNS, MIN_BAR_COLUMNS = 6, 24, 8
local ERASE_BELOW = "\27[J"

---@class sparkl.shell.Progress
---@field host sparkl.shell.Host
---@field colored boolean
---@field visible boolean
local Progress = {}
Progress.__index = Progress

---@param host sparkl.shell.Host
---@return sparkl.shell.Progress
function Progress.new(host)
  return setmetatable({ host = host, colored = (os.getenv("NO_COLOR") or "") == "", visible = false }, Progress)
end

---@param stage sparkl.StageReport
---@param fraction number
---@return string
local function figures(stage, fraction)
  local parts = { ("%3d%%"):format(math.floor(fraction * 100)), ("%d/%d tasks"):format(stage.finished, stage.tasks) }
  if stage.records > 0 then parts[#parts + 1] = text.count(stage.records / stage.seconds) .. " records/s" end
  if fraction > 0.01 and fraction < 0.99 then
    parts[#parts + 1] = text.duration(math.max(1, math.ceil(stage.seconds * (1 - fraction) / fraction))):gsub("%.0", "")
      .. " left"
  end
  return table.concat(parts, "  ")
end

---@param stage sparkl.StageReport
---@param width integer
---@return string
function Progress:line(stage, width)
  local fraction = math.min(0.99, (stage.finished + stage.runningProgress) / stage.tasks)
  local label = text.cut(text.printable(stage.site:match("[^/]*$") .. " " .. stage.name), width // 3)
  local room = width - text.width(label) - 2
  local columns = math.min(MAX_BAR_COLUMNS, room - 48)
  if columns < MIN_BAR_COLUMNS then return label .. "  " .. text.cut(figures(stage, fraction), room) end
  local bar = text.pad(draw.bar(fraction, columns), columns)
  if self.colored then bar = "\27[36m" .. bar .. "\27[0m" end
  return ("%s ▕%s▏%s"):format(label, bar, text.cut(figures(stage, fraction), room - columns - 1))
end

---@param job sparkl.JobReport
function Progress:draw(job)
  if job.seconds < QUIET_SECONDS then return end
  local width, lines = (self.host.columns(io.stderr) or 80) - 1, {}
  for _, stage in ipairs(job.stages) do
    if stage.seconds > 0 and stage.finished < stage.tasks and #lines < MAX_BARS then
      lines[#lines + 1] = self:line(stage, width)
    end
  end
  if #lines == 0 then return self:erase() end
  io.stdout:flush()
  -- A full row of spaces wraps only if the cursor is after an unfinished line.
  local freshLine = (" "):rep(width + 1) .. "\r\27[K\n"
  io.stderr:write(freshLine .. table.concat(lines, "\27[K\n") .. ERASE_BELOW .. "\r" .. ("\27[A"):rep(#lines))
  self.visible = true
end

function Progress:erase()
  if self.visible then io.stderr:write(ERASE_BELOW) end
  self.visible = false
end

return Progress
