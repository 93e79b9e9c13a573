--- How the report names, colours and counts things.
local html = require("sparkl.shell.report.html")

local labels = {}

local COLOUR_COUNT = 8

--- The class that sets the CSS variable --stage.
---@param number integer a stage's
---@return string
function labels.colour(number) return "c" .. (number - 1) % COLOUR_COUNT end

---@param site string
---@return string # without the script's folder
function labels.site(site) return site:match("[^/]*$") end

---@param item { name: string, site: string }
---@return table
function labels.operation(item)
  return { html.b({ item.name }), " ", html.span({ class = "site", title = item.site, labels.site(item.site) }) }
end

---@param stage sparkl.shell.StageTotals
---@return table
function labels.stage(stage)
  return { html.span({ class = "chip " .. labels.colour(stage.number), stage.number }), labels.operation(stage) }
end

--- Only all is 100%, and only none is 0%.
---@param part number
---@param whole number
---@return string
function labels.percent(part, whole)
  if part <= 0 or part >= whole then return part <= 0 and "0%" or "100%" end
  return ("%.0f%%"):format(math.max(1, math.min(99, 100 * part / whole)))
end

---@param count integer
---@param noun string
---@return string
function labels.counted(count, noun) return ("%d %s%s"):format(count, noun, count == 1 and "" or "s") end

return labels
